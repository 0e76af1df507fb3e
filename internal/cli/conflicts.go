package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/printable"
	"github.com/interlock/interlock/internal/queue"
)

// analyzedRef is one entry of the JSON of conflicts.
type analyzedRef struct {
	Ref           string      `json:"ref"`
	Keys          []queue.Key `json:"keys"`
	ConflictsWith []string    `json:"conflicts_with"`
	// Everything says why it conflicts with everything, if it does.
	Everything string `json:"everything,omitempty"`
	// Why has a sentence for each of ConflictsWith, in which this ref is "one".
	Why map[string]string `json:"why,omitempty"`
	// Unfit says why it cannot be put on the trunk as it is, if so.
	Unfit string `json:"unfit,omitempty"`

	effect  conflict.Effect
	head    queue.Commit
	commits []queue.Commit
}

func conflictsCommand() *cobra.Command {
	f := runFlags{settings: config.Defaults()}
	f.settings.Rules.Budget = 1
	cmd := &cobra.Command{
		Use:   "conflicts REF...",
		Short: "Show what each branch affects, which of them conflict, and why",
		Example: `  interlock conflicts --conflicts go fix-login new-search
  interlock conflicts --conflicts '{by: command, command: ./affected.sh}' --json fix-login new-search`,
		ValidArgsFunction: completeBranches,
		RunE: func(cmd *cobra.Command, refs []string) error {
			if len(refs) == 0 {
				return errors.New("name the branches to compare")
			}
			p, err := f.target(cmd.Context())
			if err != nil {
				return err
			}
			analyzed, err := analyzeRefs(cmd.Context(), p, refs)
			if err != nil {
				return err
			}
			if f.asJSON {
				return writeJSON(os.Stdout, analyzed)
			}
			_, err = os.Stdout.WriteString(printable.Text(describeConflicts(p, analyzed)))
			return err
		},
	}
	f.FlagSet = cmd.Flags()
	f.SortFlags = false
	f.StringVar(&f.repo, "repo", "", "the repository's `PATH|URL` (default: the one that you are in)")
	f.StringVar(&f.settings.Branch, "branch", "", "the trunk's `NAME` (default: the repository's default branch)")
	addConflictsFlag(f.FlagSet, &f.settings.Conflicts)
	f.addConfigFlags()
	f.BoolVar(&f.asJSON, "json", false, "print one JSON array on stdout, and nothing else")
	return cmd
}

func analyzeRefs(ctx context.Context, p *pile, refs []string) ([]analyzedRef, error) {
	pins, err := p.settings.Repo.Resolve(ctx, refs)
	if err != nil {
		return nil, err
	}
	var requests []queue.Request
	for i, pin := range pins {
		if slices.Index(pins, pin) == i {
			requests = append(requests, queue.Request{Ref: pin.Ref, FullRef: pin.FullRef, Head: pin.Head, Strategy: queue.Merge})
		}
	}
	analyzed := make([]analyzedRef, len(requests))
	err = withAnalyzer(ctx, p.settings.Conflicts, p.settings.Repo, []queue.Commit{p.tip}, p.file.SecretVariables(), func(mirror *git.Mirror, analyzer *conflict.Analyzer) error {
		trunk, err := mirror.Compose(ctx, p.tip, requests)
		for i := 0; err == nil && i < len(requests); i++ {
			analyzed[i], err = analyzeRef(ctx, trunk, analyzer, &requests[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range analyzed {
		for j := range analyzed {
			if one, other := &analyzed[i], &analyzed[j]; i != j {
				if why := one.conflictWith(other); why != "" {
					one.ConflictsWith, one.Why[other.Ref] = append(one.ConflictsWith, other.Ref), why
				}
			}
		}
	}
	return analyzed, nil
}

func analyzeRef(ctx context.Context, trunk git.Composition, analyzer *conflict.Analyzer, r *queue.Request) (analyzedRef, error) {
	a := analyzedRef{Ref: r.Ref, ConflictsWith: []string{}, Why: map[string]string{}, head: r.Head}
	trial, err := trunk.Try(ctx, r)
	if err != nil {
		return a, err
	}
	if a.commits = trial.Commits; trial.Failure != nil {
		a.Unfit = trial.Failure.Error()
	}
	a.effect, err = analyzer.Analyze(ctx, trial.Diff)
	footprint := a.effect.Footprint()
	a.Keys, a.Everything = append([]queue.Key{}, footprint.Keys...), footprint.Cause
	return a, err
}

// conflictWith says why two refs conflict; it is empty if they do not.
func (a *analyzedRef) conflictWith(other *analyzedRef) string {
	switch {
	case a.head == other.head:
	case slices.Contains(a.commits, other.head):
		return "one is stacked on the other"
	case slices.Contains(other.commits, a.head):
		return "the other is stacked on it"
	}
	return conflict.Explain(&a.effect, &other.effect)
}

func describeConflicts(p *pile, analyzed []analyzedRef) string {
	var text, pairs strings.Builder
	fmt.Fprintf(&text, "Against %s (%s), with conflicts: %s\n", p.settings.Branch, p.tip.Short(), p.settings.Conflicts)
	for i, a := range analyzed {
		fmt.Fprintf(&text, "\n%s\n%s", a.Ref, a.describeFootprint())
		for _, other := range analyzed[i+1:] {
			if why := a.Why[other.Ref]; why != "" {
				fmt.Fprintf(&pairs, "  %s and %s: %s\n", a.Ref, other.Ref, why)
			}
		}
	}
	if pairs.Len() > 0 {
		text.WriteString("\nConflicts\n" + pairs.String())
	} else if len(analyzed) > 1 {
		text.WriteString("\nNo two of them conflict.\n")
	}
	return text.String()
}

func (a *analyzedRef) describeFootprint() string {
	const mostShown = 20
	var text strings.Builder
	if a.Unfit != "" {
		fmt.Fprintf(&text, "  cannot land as it is: %s\n", a.Unfit)
	} else if len(a.Keys) == 0 {
		text.WriteString("  changes nothing\n")
	}
	if a.Everything != "" {
		fmt.Fprintf(&text, "  everything, because %s\n", a.Everything)
	}
	// A long list of files must not crowd out what the analyzer adds.
	added := slices.DeleteFunc(slices.Clone(a.Keys), queue.Key.IsPath)
	paths := slices.DeleteFunc(slices.Clone(a.Keys), func(key queue.Key) bool { return !key.IsPath() })
	for _, keys := range [][]queue.Key{paths, added} {
		for _, key := range keys[:min(len(keys), mostShown)] {
			fmt.Fprintf(&text, "  %s\n", key)
		}
		if len(keys) > mostShown {
			fmt.Fprintf(&text, "  and %d more; --json lists them all\n", len(keys)-mostShown)
		}
	}
	return text.String()
}
