package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/gate"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// Reader reports on one queue, as it stands in one transaction.
type Reader struct {
	tx            *storage.Tx
	q             *pipeline.Queue
	state         queue.State
	trunk         queue.Trunk
	active        []queue.Build
	hold, warning string
	// independent is the requests of the trunk's Independent, and redTrunk what is said while it is red.
	independent []queue.Request
	redTrunk    string
}

// NewReader reads what every report needs.
func NewReader(tx *storage.Tx, q *pipeline.Queue) (r *Reader, err error) {
	r = &Reader{tx: tx, q: q}
	if r.state, err = tx.State(); err != nil {
		return nil, err
	}
	if r.trunk, err = tx.Trunk(); err != nil {
		return nil, err
	}
	if r.active, err = tx.ActiveBuilds(); err != nil {
		return nil, err
	}
	if r.independent, err = tx.RequestsOf(r.trunk.Independent...); err != nil {
		return nil, err
	}
	if r.trunk.Tip().Health == queue.Red {
		r.redTrunk = r.describeRedTrunk()
	}
	if until := r.state.Clashes.SerialUntil(); time.Now().Before(until) {
		r.warning = fmt.Sprintf("builds run one at a time until %s, because CI keeps cancelling those that run side by side: "+
			"most likely their branches share a concurrency group", until.UTC().Format("15:04 MST"))
	}
	r.hold, err = r.findHold()
	return r, err
}

// Hold is why the queue cannot go on for now; empty if it can.
func (r *Reader) Hold() string { return r.hold }

func (r *Reader) findHold() (string, error) {
	messages, err := r.Messages()
	for _, m := range messages {
		if topic := consumer.TopicKey(m.Topic); !m.SetAside && topic != pipeline.Notify && topic != pipeline.Tell {
			return m.Error, nil
		}
	}
	if faults := r.state.Faults; faults.Holding() {
		return fmt.Sprintf("%d builds in a row gave no verdict: %s", faults.Count, faults.Detail), err
	}
	for _, b := range r.active {
		if result, _ := r.q.Runner.Poll(b.ID); result.State == queue.BuildRunning && result.Detail != "" {
			return result.Detail, err
		}
	}
	return "", err
}

func (r *Reader) describeRedTrunk() string {
	text := fmt.Sprintf("%s fails by itself in build %d, so only a fix can land", r.q.Branch, r.trunk.LastRedTrunk)
	var names []string
	for i := range r.independent {
		names = append(names, pipeline.Describe(r.q.Name, &r.independent[i]))
	}
	if len(names) > 0 {
		text += "; the analyzer had taken these landings for independent, and no build ran them together: " + join(names)
	}
	return text + r.q.LogTail(r.trunk.LastRedTrunk)
}

// Messages lists the messages that are failing or set aside.
func (r *Reader) Messages() ([]Message, error) {
	failing, err := r.tx.Failing()
	messages := make([]Message, len(failing))
	for i, m := range failing {
		messages[i] = Message{Topic: string(m.Topic), Subject: m.Subject, Failures: m.Failures, Error: m.Error, SetAside: m.SetAside}
	}
	return messages, err
}

// Queue reports on the queue as a whole.
func (r *Reader) Queue() (q Queue, err error) {
	tip := r.trunk.Tip()
	q = Queue{Name: r.q.Name, Repo: r.q.Mirror.Remote.String(), Branch: r.q.Branch, Tip: tip.Commit, Health: tip.Health,
		Hold: r.hold, Warning: r.warning, Budget: r.q.Rules.Budget, Running: len(r.active), DryRun: r.q.DryRun}
	q.Untested = r.trunk.Untested(tip.Seq) && tip.Health != queue.Red
	for _, landed := range r.independent {
		q.Independent = append(q.Independent, r.q.Name.ID(landed.Number))
	}
	if q.Builds, err = r.tx.CountBuilds(); err != nil || tip.Health != queue.Red {
		return q, err
	}
	q.Message, q.RedBuild = r.redTrunk, r.trunk.LastRedTrunk
	q.NoFix, err = r.noFix()
	return q, err
}

func (r *Reader) noFix() (bool, error) {
	if untried, err := r.tx.HasRequestIn(queue.Accepted, queue.Validated); err != nil || untried || r.state.Landing != nil {
		return false, err
	}
	s, err := r.tx.Snapshot(r.q.Rules)
	if err != nil {
		return false, err
	}
	g := gate.New(s)
	// A batch is blocked if it cannot land before the one that it is stacked on has.
	blocked, grouping := map[queue.BatchID]bool{}, pipeline.MayGroup(s)
	for i := range s.Batches {
		b := &s.Batches[i]
		if !b.State.InFlight() {
			continue
		}
		blocked[b.ID] = slices.ContainsFunc(b.StackedOn, func(id queue.BatchID) bool {
			parent := g.Batch(id)
			return parent != nil && parent.State.InFlight() && (blocked[id] || !grouping || slices.Contains(b.MergeConflicts, id))
		})
		mayLand := slices.ContainsFunc(g.Holding(b.ID), func(build *queue.Build) bool { return g.CouldLand(build, b) })
		if !blocked[b.ID] && (mayLand || !g.TriedOnRedTrunk(b)) {
			return false, nil
		}
	}
	return true, nil
}
