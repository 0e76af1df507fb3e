// Package gate decides what a queue may do. The planner only proposes; every
// landing, rejection and build passes through here, so that no bug in the
// planner can break the trunk or blame a sound change.
//
// The gate is pure: it reads a snapshot, and has no I/O, clock or randomness.
package gate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// Gate answers questions about one snapshot, which it never changes.
type Gate struct {
	snapshot *queue.Snapshot
	batches  map[queue.BatchID]*queue.Batch
	builds   map[queue.BuildID]*queue.Build
	holding  map[queue.BatchID][]*queue.Build
	landedAt map[queue.BatchID]queue.Seq
	// arrivals is all that the trunk's moves brought, oldest first.
	arrivals []arrival
}

// New indexes a snapshot.
func New(s *queue.Snapshot) *Gate {
	g := &Gate{
		snapshot: s,
		batches:  make(map[queue.BatchID]*queue.Batch, len(s.Batches)),
		builds:   make(map[queue.BuildID]*queue.Build, len(s.Builds)),
		holding:  make(map[queue.BatchID][]*queue.Build, len(s.Batches)),
		landedAt: make(map[queue.BatchID]queue.Seq, len(s.Trunk.Moves)),
	}
	for i := range s.Batches {
		g.batches[s.Batches[i].ID] = &s.Batches[i]
	}
	for i := range s.Builds {
		b := &s.Builds[i]
		g.builds[b.ID] = b
		for _, id := range b.Batches {
			g.holding[id] = append(g.holding[id], b)
		}
	}
	for i := range s.Trunk.Moves {
		move := &s.Trunk.Moves[i]
		if move.Direct() {
			g.arrivals = append(g.arrivals, arrival{move: move})
		}
		for _, id := range move.Batches {
			g.landedAt[id] = move.Seq
			g.arrivals = append(g.arrivals, arrival{move, g.batches[id]})
		}
	}
	return g
}

// Batch finds a batch of the snapshot; nil if there is none.
func (g *Gate) Batch(id queue.BatchID) *queue.Batch { return g.batches[id] }

// Build finds a build of the snapshot; nil if there is none.
func (g *Gate) Build(id queue.BuildID) *queue.Build { return g.builds[id] }

// Holding lists the snapshot's builds that hold a batch, oldest first.
func (g *Gate) Holding(id queue.BatchID) []*queue.Build { return g.holding[id] }

func (g *Gate) inFlight(id queue.BatchID) bool {
	b := g.batches[id]
	return b != nil && b.State.InFlight()
}

func (g *Gate) landed(id queue.BatchID) bool {
	b := g.batches[id]
	return b != nil && b.State == queue.BatchSucceeded
}

// conflict reports whether two different batches share a key, or are stacked.
func conflict(a, b *queue.Batch) bool {
	return a != b && (a.Footprint.Conflicts(b.Footprint) ||
		slices.Contains(a.StackedOn, b.ID) || slices.Contains(b.StackedOn, a.ID))
}

// Admit returns the part of a proposal that is allowed, and why the rest is not.
func Admit(s queue.Snapshot, proposal queue.Plan) (queue.Plan, error) {
	s.Builds = slices.Clone(s.Builds)
	g := New(&s)
	plan := queue.Plan{Wake: proposal.Wake}
	var refused []error
	allow := func(err error) bool {
		refused = append(refused, err)
		return err == nil
	}

	for _, id := range proposal.Cancel {
		if allow(g.mayCancel(id)) {
			g.builds[id].State = queue.BuildStopping
			plan.Cancel = append(plan.Cancel, id)
		}
	}
	switch {
	case proposal.Land != nil && allow(g.MayLand(*proposal.Land)):
		plan.Land = proposal.Land
	case proposal.Reject != nil && allow(g.MayReject(*proposal.Reject)):
		plan.Reject = proposal.Reject
	default:
		for _, batches := range proposal.Start {
			if allow(g.mayStart(batches, len(plan.Start))) {
				plan.Start = append(plan.Start, batches)
			}
		}
	}
	return plan, errors.Join(refused...)
}

func (g *Gate) mayCancel(id queue.BuildID) error {
	if b := g.builds[id]; b == nil || !b.State.Pending() {
		return fmt.Errorf("cancel build %d: it is not running", id)
	}
	return nil
}
