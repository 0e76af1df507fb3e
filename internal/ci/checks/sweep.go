package checks

import (
	"context"
	"maps"
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// pollsPerSweep spaces the deletions, since GitHub advises at most 6 pushes a minute in all.
const pollsPerSweep = 6

// keepTidy sweeps whenever a build has ended, until that has worked. Otherwise it calls nothing.
func (r *Runner) keepTidy() {
	failing := false
	for {
		select {
		case <-r.life.Done():
			return
		case <-r.untidy:
		}
		err := r.sweep(r.life)
		if err != nil && !failing && r.life.Err() == nil {
			r.options.Logger.Warn("cannot delete the branches of builds that have ended; trying again", "error", err)
		}
		if failing = err != nil; failing {
			r.untidy.raise()
		}
		if !pause(r.life, pollsPerSweep*r.options.Poll, nil) {
			return
		}
	}
}

// sweep deletes, in one push, the branches of the builds that have ended here, and any leftovers.
func (r *Runner) sweep(ctx context.Context) error {
	o := &r.options
	r.mu.Lock()
	due := slices.Collect(maps.Keys(r.spent))
	r.mu.Unlock()
	// A build is active before it is pushed, so listing first cannot take a new one for a leftover.
	branches, err := o.Mirror.Remote.Branches(ctx, queuePrefix(o.Queue))
	if err != nil {
		return err
	}
	var active []queue.BuildID
	if o.Active != nil && len(branches) > 0 {
		if active, err = o.Active(ctx); err != nil {
			return err
		}
	}
	for branch, tip := range branches {
		id, isBuild := buildOf(o.Queue, branch)
		if !isBuild || !r.condemn(id, o.Active != nil && !slices.Contains(active, id)) {
			delete(branches, branch)
			continue
		}
		due = append(due, id)
		r.stopStray(ctx, id, branch, tip)
	}
	if err := o.Mirror.DeleteBranches(ctx, branches); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range due {
		delete(r.spent, id)
	}
	return nil
}

// condemn reports whether a build's branch is to go, and counts a leftover as spent.
func (r *Runner) condemn(id queue.BuildID, inactive bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.builds[id]; e != nil && e.result.State == queue.BuildRunning {
		return false
	}
	_, spent := r.spent[id]
	if !spent && inactive {
		r.spent[id] = true
	}
	return spent || inactive
}

// stopStray cancels runs that nothing has stopped yet. The branch goes even if that
// fails, since the token may lack the right for good.
func (r *Runner) stopStray(ctx context.Context, id queue.BuildID, branch string, tip queue.Commit) {
	r.mu.Lock()
	mayRun := r.spent[id]
	r.spent[id] = false
	r.mu.Unlock()
	if !mayRun {
		return
	}
	attempt, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	if err := r.options.Forge.CancelRuns(attempt, branch, tip); err != nil && ctx.Err() == nil {
		r.options.Logger.Warn("cannot cancel the runs of a build that has ended", "branch", branch, "error", err)
	}
}
