package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/gate"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// candidate is a landing, with what composing it needs.
type candidate struct {
	state    queue.State
	tip      queue.Move
	built    queue.Commit
	requests []queue.Request
}

func readCandidate(tx *storage.Tx) (c candidate, err error) {
	if c.state, err = tx.State(); err != nil || c.state.Landing == nil {
		return c, err
	}
	trunk, err := tx.Trunk()
	if err != nil {
		return c, err
	}
	build, err := tx.Build(c.state.Landing.Build)
	if err != nil {
		return c, err
	}
	c.tip, c.built = *trunk.Tip(), build.Commit
	c.requests, err = tx.RequestsOf(c.state.Landing.Group...)
	return c, err
}

// intend turns the queue's landing into an intent, or calls it off.
func intend(ctx context.Context, q *pipeline.Queue) error {
	c, err := storage.Read(ctx, q.Store, readCandidate)
	if err != nil || c.state.Landing == nil || c.state.Intent != nil {
		return err
	}
	intent, asBuilt, err := c.compose(ctx, q)
	if err == nil && asBuilt {
		asBuilt, err = c.examine(ctx, q, intent)
	}
	var footprints map[queue.BatchID]queue.Footprint
	if err == nil && !asBuilt {
		footprints, err = c.freshFootprints(ctx, q)
	}
	if err != nil {
		return err
	}

	return q.Decide(ctx, func(d pipeline.Decision) error {
		state, err := d.State()
		if err != nil || state.Landing == nil {
			return err
		}
		s, err := d.Snapshot(q.Rules)
		if err != nil {
			return err
		}
		g, landing := gate.New(s), state.Landing
		switch {
		case s.Trunk.Tip().Seq != c.tip.Seq || landing.Build != c.state.Landing.Build || !slices.Equal(landing.Group, c.state.Landing.Group):
			return d.Signal(pipeline.Merge)
		case g.MayLand(*landing) != nil || s.Stale():
			return d.CallOff(&state)
		case !asBuilt:
			q.Logger.Info("a green build is void, since landing would give other files than it tested", "build", landing.Build)
			return errors.Join(void(d, s, g.Build(landing.Build), footprints), d.CallOff(&state))
		}
		state.Intent = intent
		if q.DryRun || intent.Commit == intent.Onto {
			return q.Settle(d, &state)
		}
		return d.PutState(&state)
	})
}

// compose puts the group on the tip, and reports whether git could. Where the tip
// plus the group is what was built, these are the very commits of the build.
func (c *candidate) compose(ctx context.Context, q *pipeline.Queue) (*queue.Intent, bool, error) {
	composition, err := q.Mirror.Compose(ctx, c.tip.Commit, c.requests)
	if err != nil {
		return nil, false, err
	}
	intent := &queue.Intent{Onto: c.tip.Commit, Commit: c.tip.Commit}
	for i := range c.requests {
		composition, err = composition.Apply(ctx, &c.requests[i])
		if errors.As(err, new(*git.ApplyError)) {
			return nil, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		intent.Placed = append(intent.Placed, queue.Placement{Request: c.requests[i].Number, Commit: composition.Commit(), Empty: composition.Commit() == intent.Commit})
		intent.Commit = composition.Commit()
	}
	return intent, true, nil
}

// examine fills in what an intent does to the trunk, and reports whether its commit differs
// from the built one only in ways that do not conflict with the group. So all that the group
// affects is as it was tested, and all else as it is on the tip. Both are worked out on the
// commit's own graph, so this holds even where a stored footprint is out of date.
func (c *candidate) examine(ctx context.Context, q *pipeline.Queue, intent *queue.Intent) (bool, error) {
	var untested, touched conflict.Effect
	if intent.Commit != c.built {
		diff, err := q.Mirror.Diff(ctx, c.built, intent.Commit)
		if err != nil {
			return false, err
		}
		intent.Combined = len(diff.Paths) > 0
		if untested, err = q.Analyze(ctx, diff); err != nil {
			return false, err
		}
	}
	if intent.Combined || q.Analyzer.ReadsGraph() {
		var err error
		if touched, err = q.AnalyzeBetween(ctx, c.tip.Commit, intent.Commit); err != nil {
			return false, err
		}
	}
	intent.Reshapes = touched.Reshapes
	conflicts := func(r queue.Request) bool { return untested.Affected.Conflicts(r.Footprint) }
	return !intent.Combined || !untested.Affected.Conflicts(touched.Affected) && !slices.ContainsFunc(c.requests, conflicts), nil
}

// freshFootprints is what each batch of the group affects on the present tip.
func (c *candidate) freshFootprints(ctx context.Context, q *pipeline.Queue) (map[queue.BatchID]queue.Footprint, error) {
	fresh, err := q.Footprints(ctx, c.tip.Commit, c.requests)
	if err != nil {
		return nil, err
	}
	footprints := map[queue.BatchID]queue.Footprint{}
	for i, r := range c.requests {
		footprints[r.Batch] = footprints[r.Batch].Union(fresh[i])
	}
	return footprints, nil
}

// void retires a build that tested other files than its group would land. The
// group's footprints were wrong, or this could not have happened: each grows by
// what it now affects, and gains the dependencies that follow. If none has grown,
// nothing explains it, and they conflict with everything so that it cannot recur.
func void(d pipeline.Decision, s *queue.Snapshot, build *queue.Build, fresh map[queue.BatchID]queue.Footprint) error {
	build.Void = true
	if err := d.PutBuild(build); err != nil {
		return err
	}
	grown := false
	for i := range s.Batches {
		if footprint, ok := fresh[s.Batches[i].ID]; ok {
			b := &s.Batches[i]
			union := b.Footprint.Union(footprint)
			grown = grown || union.Exceeds(b.Footprint)
			b.Footprint = union
		}
	}
	for i := range s.Batches {
		if _, ok := fresh[s.Batches[i].ID]; ok && !grown {
			s.Batches[i].Footprint = s.Batches[i].Footprint.Union(queue.Everything("a build of it differed from what would have landed"))
		}
	}
	return d.Rewire(s.Batches)
}

// restore makes sure that the mirror has an intent's commit, and keeps it. A mirror
// that was lost composes the same commit again.
func restore(ctx context.Context, q *pipeline.Queue, intent *queue.Intent) error {
	if q.Mirror.Keep(ctx, intent.Commit) == nil {
		return nil
	}
	c, err := storage.Read(ctx, q.Store, readCandidate)
	if err == nil {
		_, _, err = c.compose(ctx, q)
	}
	if err == nil {
		err = q.Mirror.Keep(ctx, intent.Commit)
	}
	if err != nil {
		return fmt.Errorf("compose %s again: %w", intent.Commit.Short(), err)
	}
	return nil
}
