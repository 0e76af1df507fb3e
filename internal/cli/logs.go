package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

func logsCommand(connect connector) *cobra.Command {
	var follow bool
	var build queue.BuildID
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the log that explains a request: of the build that decided it or is running it, or of the red trunk",
		Args:  oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return logs(cmd.Context(), connect(), queue.RequestID(args[0]), build, follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the build ends; if there is none yet, wait for one")
	cmd.Flags().Int64Var((*int64)(&build), "build", 0, "print the log of build `N` instead")
	return cmd
}

func logs(ctx context.Context, service api.Service, id queue.RequestID, build queue.BuildID, follow bool) error {
	for {
		r, err := service.Request(ctx, id)
		if err != nil {
			return err
		}
		if build == 0 {
			build = explaining(&r)
		}
		if build != 0 {
			return service.Log(ctx, os.Stdout, r.Queue, build, follow)
		}
		if !follow || r.State.Ended() {
			fmt.Fprintf(os.Stderr, "%s has no log, since no check has run on it: %s\n", r.ID, printable(r.Sentence()))
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(slowestLook):
		}
	}
}

// explaining is the request's own choice of build, or else its latest with a verdict.
func explaining(r *report.Request) queue.BuildID {
	for _, event := range slices.Backward(r.History) {
		if r.Build == 0 && (event.Result == queue.BuildGreen || event.Result == queue.BuildRed) {
			return event.Build
		}
	}
	return r.Build
}
