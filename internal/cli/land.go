package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/printable"
	"github.com/interlock/interlock/internal/report"
)

func landCommand(connect connector) *cobra.Command {
	var ask api.Land
	var wait, asJSON bool
	cmd := &cobra.Command{
		Use:               "land [REF|PR...]",
		Short:             "Ask the server to land branches or pull requests; by default, the branch that you are on",
		ValidArgsFunction: completeBranches,
		RunE: func(cmd *cobra.Command, refs []string) error {
			ask.Refs = refs
			return land(cmd.Context(), connect(), ask, wait, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&ask.Queue), "queue", "", "the `QUEUE`, if there are several")
	flags.BoolVar(&ask.Stack, "stack", false, "land them together or not at all")
	flags.StringVar((*string)(&ask.Strategy), "strategy", "", "merge, squash or rebase (default: the queue's)")
	flags.StringVar((*string)(&ask.Priority), "priority", "", "low, normal, high or hotfix (default: normal)")
	flags.BoolVar(&wait, "wait", false, "wait until they end; exit 1 unless all landed")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func land(ctx context.Context, service api.Service, ask api.Land, wait, asJSON bool) error {
	localHead := ""
	if len(ask.Refs) == 0 {
		branch, err := git.Run(ctx, "", "branch", "--show-current")
		if err != nil || branch == "" {
			return errors.New("name a branch to land, or run this on one")
		}
		ask.Refs = []string{branch}
		if localHead, err = git.Run(ctx, "", "rev-parse", "HEAD"); err != nil {
			return err
		}
	}
	requests, err := service.Land(ctx, "", ask)
	if err != nil {
		return err
	}
	if head := requests[0].Head; localHead != "" && string(head) != localHead {
		fmt.Fprintf(os.Stderr, "Warning: the request is for %s, which the queue's repository has, not for your HEAD; push, then land again.\n", head.Short())
	}
	return follow(ctx, service, requests, wait, asJSON)
}

// follow prints new requests or, with wait, shows them until they have ended.
func follow(ctx context.Context, service api.Service, requests []report.Request, wait, asJSON bool) error {
	if !wait {
		return printRequests(requests, asJSON)
	}

	out := prose(asJSON)
	w := watch{service: service, requests: requests, progress: newProgress(out, requests, true)}
	err := w.wait(ctx, func() bool { return false })
	if ctx.Err() != nil {
		return notLanded{"stopped waiting; the requests stay queued, and `interlock cancel` takes one out"}
	}
	if err == nil && asJSON {
		if err = w.refresh(ctx, false); err == nil {
			err = writeJSON(os.Stdout, w.requests)
		}
	}
	if err != nil {
		return err
	}
	for _, r := range w.requests {
		if tail := logTail(&r); r.State == report.Rejected && tail != "" {
			fmt.Fprintf(out, "\nThe end of the log of %s; `interlock logs %s` shows it all:\n%s\n", printable.Text(r.Ref), r.ID, indent(tail))
		}
	}
	return verdict(w.requests)
}

// logTail is the lines of a log that follow a request's sentence, if any do.
func logTail(r *report.Request) string { return r.Message[min(len(r.Sentence())+1, len(r.Message)):] }
