package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/demo"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/server"
)

func demoCommand() *cobra.Command {
	var keep, stay bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Make a sample repository, and land its branches before your eyes",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), keep, stay) },
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the sample repository afterwards")
	cmd.Flags().BoolVar(&stay, "stay", isTerminal(os.Stdin) && isTerminal(os.Stdout), "serve the dashboard afterwards, until Enter or Ctrl-C; the default in a terminal")
	return cmd
}

func runDemo(ctx context.Context, keep, stay bool) error {
	if err := git.CheckVersion(ctx); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "interlock-demo-")
	if err != nil {
		return err
	}
	if !keep {
		defer os.RemoveAll(dir)
	}
	repo, err := filepath.Abs(filepath.Join(dir, "shop"))
	if err != nil {
		return err
	}
	if err := demo.Create(ctx, repo); err != nil {
		return err
	}

	p := pile{settings: config.Defaults(), clone: repo, discardLogs: !keep}
	fmt.Println("A small shop, in shell, with these branches waiting to land:")
	for _, b := range demo.Branches {
		fmt.Printf("  %-15s %s\n", b.Name, b.Story)
		p.refs = append(p.refs, b.Name)
	}
	fmt.Println()
	s := &p.settings
	s.Repo, s.Command, s.Rules.Budget, s.Conflicts.By = git.At(repo), demo.Check, config.DefaultBudget, conflict.Directory
	if s.Branch, p.tip, err = s.Repo.Trunk(ctx, ""); err != nil {
		return err
	}
	p.exhibit = func(s *server.Server) (func(), error) { return exhibit(ctx, s, stay) }
	// That some branches do not land is the point.
	if err := p.land(ctx); err != nil && (ctx.Err() != nil && !stay || !errors.As(err, new(notLanded))) {
		return err
	}

	log, err := git.Run(context.WithoutCancel(ctx), repo, "log", "--first-parent", "--no-color", "--no-show-signature", "--format=%h %s", s.Branch)
	if err != nil {
		return err
	}
	fmt.Printf("\n$ git log --oneline --first-parent %s\n%s\n\n", s.Branch, log)
	if keep {
		fmt.Printf("The repository is in %s\n", repo)
	}
	fmt.Println("Now with your own branches: interlock run --check 'make test' BRANCH...")
	return nil
}

// exhibit serves the dashboard on a free port.
func exhibit(ctx context.Context, s *server.Server, stay bool) (finish func(), _ error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	access, err := api.NewAccess(listener.Addr().(*net.TCPAddr), nil)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	_, stop := serveHTTP(ctx, listener, s.Handler(access))
	fmt.Printf("The dashboard is at http://%s\n\n", listener.Addr())
	return func() {
		defer stop()
		if !stay || ctx.Err() != nil {
			return
		}
		fmt.Printf("\nThe dashboard at http://%s has each request's story. Enter or Ctrl-C ends it.\n", listener.Addr())
		entered := make(chan struct{})
		go func() {
			if _, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
				close(entered)
			}
		}()
		select {
		case <-entered:
		case <-ctx.Done():
		}
	}, nil
}
