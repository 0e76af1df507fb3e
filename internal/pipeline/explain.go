package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/buildlog"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// Inapplicable is the outcome of a request that cannot be put on the trunk. For
// a merge conflict it names the landed requests that changed the same files.
func (q *Queue) Inapplicable(ctx context.Context, r *queue.Request, failure *git.ApplyError) (queue.Outcome, error) {
	outcome := queue.Outcome{Reason: failure.Reason, Message: failure.Error()}
	if failure.Reason != queue.MergeConflict {
		return outcome, nil
	}
	const lookBack, mostNamed = 1000, 3
	landed, err := storage.Read(ctx, q.Store, func(tx *storage.Tx) ([]queue.Request, error) { return tx.RecentlyLanded(lookBack) })
	if err != nil {
		return outcome, err
	}
	slices.SortFunc(landed, func(a, b queue.Request) int { return b.EndedAt.Compare(a.EndedAt) })
	var names []string
	for _, other := range landed {
		if !other.Footprint.HasAnyPath(failure.Paths) {
			continue
		}
		older := false
		if other.Commit != "" {
			if older, err = q.Mirror.Contains(ctx, r.Head, other.Commit); err != nil {
				return outcome, err
			}
		}
		if older || len(names) == mostNamed {
			break
		}
		names = append(names, Describe(q.Name, &other))
	}
	outcome.Message += " against " + q.Branch
	if len(names) > 0 {
		outcome.Message += ", where " + strings.Join(names, " and ") + " landed first"
	}
	outcome.Message += fmt.Sprintf("; merge %s into it or rebase it, then land it again", q.Branch)
	return outcome, nil
}

// RedTrunk is the sentence for a trunk that is red.
func (q *Queue) RedTrunk(tx *storage.Tx, trunk *queue.Trunk) (string, error) {
	const mostNamed = 10
	text := fmt.Sprintf("%s fails by itself in build %d, so only a fix can land", q.Branch, trunk.LastRedTrunk)
	independent, err := tx.RequestsOf(trunk.Independent...)
	var names []string
	for i := range independent[:min(len(independent), mostNamed)] {
		names = append(names, Describe(q.Name, &independent[i]))
	}
	if len(independent) > mostNamed {
		names = append(names, fmt.Sprintf("and %d more", len(independent)-mostNamed))
	}
	if len(names) > 0 {
		text += "; the analyzer had taken these landings for independent, and no build ran them together: " + strings.Join(names, ", ")
	}
	return text, err
}

// LogTail is the end of a build's log, to follow a sentence; empty if there is none.
func LogTail(tx *storage.Tx, id queue.BuildID) (string, error) {
	const lines = 20
	end, err := tx.LogEnd(id, buildlog.TailBytes)
	if tail := buildlog.LastLines(end, lines); tail != "" {
		return "\n" + tail, err
	}
	return "", err
}
