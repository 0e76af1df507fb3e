package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/queue"
)

// ApplyError says why a request cannot be put on a commit.
type ApplyError struct {
	// Reason is MergeConflict or Unsupported.
	Reason queue.Reason
	// Paths is the files of a merge conflict.
	Paths []string
	// Detail explains what is unsupported.
	Detail string
}

func (e *ApplyError) Error() string {
	if e.Reason != queue.MergeConflict {
		return e.Detail
	}
	const shown = 10
	text := "merge conflict in " + strings.Join(e.Paths[:min(len(e.Paths), shown)], ", ")
	if len(e.Paths) > shown {
		text += fmt.Sprintf(" and %d more files", len(e.Paths)-shown)
	}
	return text
}

// snapshot is a commit and its tree.
type snapshot struct{ commit, tree queue.Commit }

// application is all that decides the commits that a request becomes.
type application struct {
	onto, head queue.Commit
	strategy   queue.Strategy
	ref, below string
	message    string
	accepted   int64
}

// Composition is a trunk commit with some requests applied. It is a value:
// applying one more gives a new Composition.
//
// Composing is deterministic. The same requests on the same commit give the same
// ids, so builds share their prefixes, and the commits that land are the ones
// that were built. With a key whose signatures vary, that holds within one process.
type Composition struct {
	mirror  *Mirror
	history *history
	at      snapshot
	// had is the branches' commits that have been taken in so far.
	had map[queue.Commit]bool
}

// Compose starts on a trunk commit, ready to apply any of the requests.
func (m *Mirror) Compose(ctx context.Context, tip queue.Commit, requests []queue.Request) (Composition, error) {
	heads := make([]queue.Commit, len(requests))
	for i := range requests {
		heads[i] = requests[i].Head
	}
	if err := m.Fetch(ctx, append(heads, tip)...); err != nil {
		return Composition{}, err
	}
	tree, err := m.run(ctx, "", "rev-parse", "--verify", string(tip)+"^{tree}")
	if err != nil {
		return Composition{}, err
	}
	h, err := m.survey(ctx, tip, heads)
	if err == nil && m.partial {
		// Merging reads the files of each commit, and of those that it starts from.
		var read []queue.Commit
		for _, own := range h.own {
			read = append(append(read, own.id), own.parents...)
		}
		err = m.Fetch(ctx, read...)
	}
	return Composition{mirror: m, history: h, at: snapshot{tip, queue.Commit(tree)}, had: map[queue.Commit]bool{}}, err
}

// Commit is the composition's tip.
func (c Composition) Commit() queue.Commit { return c.at.commit }

// Apply puts a request on top, by its strategy. One that would change no file
// adds no commit. If it cannot be applied, the error is an *ApplyError.
func (c Composition) Apply(ctx context.Context, r *queue.Request) (Composition, error) {
	key := application{c.at.commit, r.Head, r.Strategy, r.Ref, lines(r.HeadsBelow), r.CommitMessage, r.AcceptedAt.Unix()}
	at, ok := c.mirror.applied.get(key)
	if !ok {
		drafts, _, err := c.draft(ctx, r)
		if err != nil {
			return c, err
		}
		if at, err = c.commit(ctx, drafts, r.AcceptedAt); err != nil {
			return c, err
		}
		c.mirror.applied.put(key, at)
	}
	if at == c.at {
		return c, nil
	}
	next := c
	next.at, next.had = at, maps.Clone(c.had)
	next.had[r.Head] = true
	if r.Strategy == queue.Merge {
		fresh, _ := c.history.walk(r.Head, c.had)
		for _, taken := range fresh {
			next.had[taken.id] = true
			for _, head := range taken.landedHeads() {
				next.had[head] = true
			}
		}
	}
	return next, nil
}

func (c Composition) commit(ctx context.Context, drafts []draft, when time.Time) (snapshot, error) {
	at, committer := c.at, c.mirror.committerAt(when)
	for _, d := range drafts {
		parents := []queue.Commit{at.commit}
		if d.merges != "" {
			parents, d.author = append(parents, d.merges), committer
		}
		id, err := c.mirror.publishable(ctx, commitText(d.tree, parents, d.author, committer, d.message))
		if err != nil {
			return at, err
		}
		at = snapshot{id, d.tree}
	}
	return at, nil
}

// Trial is what applying a request would do.
type Trial struct {
	// Commits is those that the request would bring, oldest first.
	Commits []queue.Commit
	// Author is the head's, as "Name <email>".
	Author string
	// Rewritten is set if the head itself was squashed or rebased onto the trunk.
	Rewritten bool
	// Diff is what would change. With a merge conflict, it includes those files.
	Diff Diff
	// Failure is why it cannot be applied; nil if it can.
	Failure *ApplyError
}

// Try finds what applying a request would do.
func (c Composition) Try(ctx context.Context, r *queue.Request) (Trial, error) {
	trial := Trial{Rewritten: c.history.landed[r.Head]}
	fresh, _ := c.history.walk(r.Head, c.had)
	for _, own := range fresh {
		trial.Commits, trial.Author = append(trial.Commits, own.id), own.author
	}
	_, tree, err := c.draft(ctx, r)
	if err != nil && !errors.As(err, &trial.Failure) {
		return trial, err
	}
	if trial.Diff, err = c.mirror.Diff(ctx, c.at.commit, tree); err == nil && trial.Failure != nil {
		trial.Diff.Paths = append(trial.Diff.Paths, trial.Failure.Paths...)
	}
	return trial, err
}
