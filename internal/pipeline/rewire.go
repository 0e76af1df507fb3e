package pipeline

import (
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// Rewire stores batches in flight whose footprints have grown, each with the
// further dependencies that follow. The batches must be by ascending id, and
// include all that are in flight.
func (d Decision) Rewire(batches []queue.Batch) error {
	batches = slices.DeleteFunc(slices.Clone(batches), func(b queue.Batch) bool { return !b.State.InFlight() })
	for i := range batches {
		b := &batches[i]
		var added []queue.BatchID
		for _, earlier := range batches[:i] {
			if _, has := slices.BinarySearch(b.Dependencies, earlier.ID); !has && b.Footprint.Conflicts(earlier.Footprint) {
				added = append(added, earlier.ID)
			}
		}
		b.Dependencies = slices.Sorted(slices.Values(slices.Concat(b.Dependencies, added)))
		if err := d.PutBatch(b); err != nil {
			return err
		}
		if err := d.IndexDependencies(b.ID, added); err != nil {
			return err
		}
	}
	return nil
}
