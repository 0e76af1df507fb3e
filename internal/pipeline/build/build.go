// Package build carries out the builds that speculate has recorded: it composes
// each one's commit, and starts, watches and cancels its check.
//
// It is its own stage because composing takes git, which must not run under the
// queue's lock. It never waits for CI. It makes what is running agree with what is
// stored, and returns; a check that ends signals it again. So a result for a build
// that is no longer wanted changes nothing, and a build that a crash lost is
// noticed like any other.
package build

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/interlock/interlock/internal/ci"
	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// Controller is the build stage.
type Controller struct {
	consumer.Subscription
	queues pipeline.Queues
}

// NewController makes the stage.
func NewController(queues pipeline.Queues) *Controller {
	return &Controller{pipeline.Subscribe(pipeline.Build), queues}
}

// Process records the checks that have ended and stops those that are cancelled.
// It then starts one build, and comes back for the next, so that results do not
// wait behind a long row of compositions.
func (c *Controller) Process(ctx context.Context, delivery consumer.Delivery) error {
	q := c.queues[delivery.Queue]
	active, err := storage.Read(ctx, q.Store, (*storage.Tx).ActiveBuilds)
	if err != nil {
		return err
	}
	var starting []queue.BuildID
	var endings []ending
	for _, b := range active {
		result, known := q.Runner.Poll(b.ID)
		switch {
		case b.State == queue.BuildStarting:
			starting = append(starting, b.ID)
		case !known && b.Commit != "" && q.Runner.Resumes():
			if err := resume(ctx, q, &b); err != nil {
				return err
			}
		case !known:
			endings = append(endings, ending{build: b.ID, Result: noVerdict("it was lost when the server stopped")})
		case result.State != queue.BuildRunning:
			endings = append(endings, ending{build: b.ID, Result: result, fault: result.State == queue.BuildNoVerdict})
		case b.State == queue.BuildStopping:
			q.Runner.Cancel(b.ID)
		}
	}
	if err := finish(ctx, q, endings); err != nil || len(starting) == 0 {
		return err
	}
	err = start(ctx, q, starting[0])
	if err == nil || ctx.Err() != nil || errors.As(err, new(*git.UnreachableError)) {
		return err
	}
	return finish(ctx, q, []ending{{build: starting[0], Result: noVerdict("it could not be composed: " + err.Error()), fault: true}})
}

// ending is how a build ended.
type ending struct {
	build queue.BuildID
	ci.Result
	// fault is set if it has no verdict, and the next may well fare no better.
	fault bool
}

func noVerdict(why string) ci.Result {
	return ci.Result{State: queue.BuildNoVerdict, Detail: why}
}

func finish(ctx context.Context, q *pipeline.Queue, endings []ending) error {
	if len(endings) == 0 {
		return nil
	}
	for _, e := range endings {
		if e.State != queue.BuildRed {
			continue
		}
		// Nobody may be blamed on a trunk, or for a head, that has moved meanwhile.
		if err := q.Observe(ctx); err != nil {
			return err
		}
		break
	}
	err := q.Decide(ctx, func(d pipeline.Decision) error {
		for _, e := range endings {
			if err := record(d, q, e); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range endings {
		q.Runner.Forget(e.build)
	}
	return nil
}

func record(d pipeline.Decision, q *pipeline.Queue, e ending) error {
	b, err := d.Build(e.build)
	if err != nil || !b.State.HoldsSlot() {
		return err
	}
	if b.State == queue.BuildStopping {
		e = ending{Result: noVerdict("it was cancelled, since it was no longer needed")}
	}
	b.State, b.TimedOut, b.Detail, b.URL, b.EndedAt = e.State, e.TimedOut, e.Detail, e.URL, time.Now()
	if err := d.PutBuild(&b); err != nil {
		return err
	}
	d.AfterCommit(func() { q.Metrics.BuildEnded(q.Name, &b) })
	state, err := d.State()
	if err != nil {
		return err
	}
	if e.fault {
		state.Faults = queue.Faults{Count: state.Faults.Count + 1, Detail: b.Detail, At: b.EndedAt}
	}
	if e.Cancelled && !b.Alone {
		state.Clashes.Add(b.EndedAt)
	}
	if b.State != queue.BuildNoVerdict {
		state.Faults = queue.Faults{}
		trunk, err := d.TrunkSince(b.Base)
		if err != nil {
			return err
		}
		wasRed := trunk.Tip().Health == queue.Red
		if trunk.Record(&b, q.Rules); trunk.Tip().Health == queue.Red && !wasRed {
			if err := warnOfRedTrunk(d, q, &trunk); err != nil {
				return err
			}
		}
		if err := d.PutTrunk(&trunk, trunk.At(b.Base), trunk.Tip()); err != nil {
			return err
		}
	}
	if err := d.PutState(&state); err != nil {
		return err
	}
	return d.Signal(pipeline.Speculate, pipeline.Build)
}

func warnOfRedTrunk(d pipeline.Decision, q *pipeline.Queue, trunk *queue.Trunk) error {
	text, err := q.RedTrunk(d.Tx, trunk)
	if err != nil {
		return err
	}
	q.Logger.Warn("the trunk is red", "commit", trunk.Tip().Commit, "build", trunk.LastRedTrunk, "message", text)
	return q.Announce(d, queue.Event{ID: fmt.Sprint(q.Name, "/build/", trunk.LastRedTrunk), Kind: queue.EventTrunkRed, At: time.Now(),
		Commit: trunk.Tip().Commit, Text: "The trunk is red: " + text})
}
