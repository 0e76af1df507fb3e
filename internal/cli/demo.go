package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/demo"
	"github.com/interlock/interlock/internal/git"
)

func demoCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Make a sample repository, and land its branches before your eyes",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), keep) },
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the sample repository afterwards")
	return cmd
}

func runDemo(ctx context.Context, keep bool) error {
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
	// That some branches do not land is the point.
	if err := p.land(ctx); err != nil && (ctx.Err() != nil || !errors.As(err, new(notLanded))) {
		return err
	}

	log, err := git.Run(ctx, repo, "log", "--first-parent", "--no-color", "--no-show-signature", "--format=%h %s", s.Branch)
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
