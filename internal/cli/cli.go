// Package cli is the interlock command, with a file for each subcommand.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"os/user"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/printable"
)

// The exit statuses beside 0.
const (
	exitNotLanded = 1
	exitError     = 2
)

// notLanded ends a command that worked, but not as was hoped. It may have a message.
type notLanded struct{ message string }

func (e notLanded) Error() string { return e.message }

// Main runs the command line, and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	root := &cobra.Command{
		Use:   "interlock",
		Short: "A merge queue: it builds branches speculatively in parallel, and lands those that keep the trunk green",
		Long: "Interlock is a merge queue. It builds branches speculatively in parallel, and lands those that keep the trunk green.\n\n" +
			"Exit status: 0 for success; 1 if something did not land; 2 for wrong usage, config or connection.",
		SilenceUsage: true, SilenceErrors: true, Version: describeVersion(),
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	var server string
	root.PersistentFlags().StringVar(&server, "server", "", "the server's `URL` (default $INTERLOCK_SERVER, or http://"+config.DefaultListen+")")
	connect := func() api.Service {
		address := cmp.Or(server, os.Getenv("INTERLOCK_SERVER"), config.DefaultListen)
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		return api.Client{URL: address, Token: strings.TrimSpace(os.Getenv("INTERLOCK_TOKEN")), User: username()}
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Getting started", []*cobra.Command{demoCommand(), runCommand(), initCommand(), doctorCommand(), serveCommand()}},
		{"Requests", []*cobra.Command{landCommand(connect), listCommand(connect), watchCommand(connect), statusCommand(connect), whyCommand(connect),
			logsCommand(connect), cancelCommand(connect), retryCommand(connect), priorityCommand(connect)}},
		{"Operating a queue", []*cobra.Command{pauseCommand(connect), resumeCommand(connect), freezeCommand(connect), unfreezeCommand(connect),
			actionsCommand(connect), messagesCommand(connect), dbCommand()}},
		{"Looking ahead", []*cobra.Command{conflictsCommand(), simulateCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(versionCommand())
	addCompletions(root, connect)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = notLanded{"interrupted"}
	}
	if err.Error() != "" {
		fmt.Fprintln(os.Stderr, "interlock:", printable.Text(err.Error()))
	}
	if errors.As(err, new(notLanded)) {
		return exitNotLanded
	}
	return exitError
}

// connector gives the server that the flags and the environment name.
type connector func() api.Service

func username() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}

// oneID is the arguments of a command about one request.
func oneID(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one request id, such as main/12; `interlock list --all` shows them", cmd.Name())
	}
	return nil
}

func addJSONFlag(cmd *cobra.Command, target *bool) {
	cmd.Flags().BoolVar(target, "json", false, "print one JSON array of requests on stdout, and nothing else")
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// prose is where text for people goes: stdout, unless JSON has that.
func prose(asJSON bool) *os.File {
	if asJSON {
		return os.Stderr
	}
	return os.Stdout
}
