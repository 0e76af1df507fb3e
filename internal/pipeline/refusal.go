package pipeline

import (
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// MayGroup reports whether several batches may land in one push. After a refusal
// they go one at a time, to find which one the remote objects to.
func MayGroup(s *queue.Snapshot) bool {
	return s.Rules.Grouping && !slices.ContainsFunc(s.Batches, func(b queue.Batch) bool { return b.State.InFlight() && b.Refusal != nil })
}

// releaseRefused puts the batches that the remote refused back in play, now that
// it has taken a push. If it has taken one that it had refused on its own, it was
// refusing everything, and the refusals say nothing about anyone.
func (d Decision) releaseRefused(s *queue.Snapshot, pushed []*queue.Batch) error {
	outage := slices.ContainsFunc(pushed, func(b *queue.Batch) bool { return b.Refusal != nil && b.Refusal.Count > 0 })
	for _, b := range s.Batches {
		if !b.State.InFlight() || b.Refusal == nil {
			continue
		}
		b, err := d.Batch(b.ID)
		if err != nil {
			return err
		}
		if b.Held = false; outage {
			b.Refusal = nil
		}
		if err := d.PutBatch(&b); err != nil {
			return err
		}
	}
	return nil
}
