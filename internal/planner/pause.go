package planner

import (
	"slices"

	"github.com/interlock/interlock/internal/gate"
	"github.com/interlock/interlock/internal/queue"
)

// awaitsResume reports whether a build could land a paused batch, were the queue resumed.
func (p *step) awaitsResume(b *build) bool {
	return !b.spoiled && slices.ContainsFunc(b.Batches, func(id queue.BatchID) bool {
		batch := p.gate.Batch(id)
		return batch.Paused && !batch.Held && p.resumedGate().CouldLand(b.Build, p.resumedGate().Batch(id))
	})
}

// resumedGate is the gate of the same queue with no pause.
func (p *step) resumedGate() *gate.Gate {
	if p.resumed == nil {
		s := *p.Snapshot
		s.Batches = slices.Clone(s.Batches)
		for i := range s.Batches {
			s.Batches[i].Paused = false
		}
		p.resumed = gate.New(&s)
	}
	return p.resumed
}
