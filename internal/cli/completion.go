package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/report"
)

// completionTime keeps a server that does not answer from freezing the shell.
const completionTime = 2 * time.Second

// choices is the values of the flags that have few.
var choices = map[string][]cobra.Completion{
	"strategy":   {"merge", "squash", "rebase"},
	"priority":   {"low", "normal", "high", "hotfix"},
	"conflicts":  {"all", "file", "directory", "go"},
	"order":      {"flexible", "strict"},
	"forge":      {"github", "gitlab", "gitea", "forgejo", "none"},
	"log-format": {"text", "json"},
}

// addCompletions has the shell complete each command's flags. The commands complete their own arguments.
func addCompletions(root *cobra.Command, connect connector) {
	for _, cmd := range root.Commands() {
		// Registering fails only for a flag that the command does not have.
		for flag, values := range choices {
			_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
		}
		_ = cmd.RegisterFlagCompletionFunc("branch", completeBranches)
		if cmd.Flag("config") == nil {
			_ = cmd.RegisterFlagCompletionFunc("queue", connect.completeQueues)
		}
		if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

func completeBranches(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	branches, _ := git.Run(cmd.Context(), "", "for-each-ref", "--format=%(refname:lstrip=2)", git.BranchPrefix)
	return strings.Fields(branches), cobra.ShellCompDirectiveNoFileComp
}

func (connect connector) completeQueues(cmd *cobra.Command, _ []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
	defer cancel()
	queues, _ := connect().Queues(ctx)
	for _, q := range queues {
		names = append(names, string(q.Name))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func anyRequest(*report.Request) bool    { return true }
func liveRequest(r *report.Request) bool { return !r.State.Ended() }

// completeIDs offers those of the latest requests that a command could be about.
func (connect connector) completeIDs(fits func(*report.Request) bool) cobra.CompletionFunc {
	const latest = 500
	return func(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		requests, _ := connect().Requests(ctx, api.Filter{All: true, Limit: latest, Brief: true})
		for i := range requests {
			if r := &requests[i]; len(args) == 0 && fits(r) {
				ids = append(ids, cobra.CompletionWithDesc(string(r.ID), title(r)))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
