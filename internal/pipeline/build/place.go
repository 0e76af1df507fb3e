package build

import (
	"slices"

	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
)

// placement is where a check is to run.
type placement struct {
	// replica is empty if none has room.
	replica queue.ReplicaID
	// yields is another queue, for whose older build a free slot was left.
	yields queue.Name
}

// place picks the replica with most room for a check. One that is not portable, since no
// other replica could get its commit, can go only to the leader.
func place(d pipeline.Decision, q *pipeline.Queue, b *queue.Build, portable bool) (best placement, _ error) {
	if q.Runner.Resumes() {
		return placement{replica: d.Leader}, nil // a forge's CI takes no room
	}
	replicas, err := d.Replicas()
	if err != nil {
		return best, err
	}
	state, err := d.State()
	if err != nil {
		return best, err
	}
	// Without this, a busy queue would take each slot that it frees, for ever.
	older, err := d.WaitingBefore(b.StartedAt, pipeline.Build)
	if err != nil {
		return best, err
	}
	const shunned = 1 << 20
	fewest := 0
	for _, r := range replicas {
		if !slices.Contains(r.Queues, q.Name) || !portable && r.ID != d.Leader {
			continue
		}
		busy, err := d.BuildsOn(r.ID, r.Slots > 0)
		if err != nil {
			return best, err
		}
		ahead := slices.DeleteFunc(slices.Clone(older), func(name queue.Name) bool { return !slices.Contains(r.Queues, name) })
		if r.Slots > 0 && busy+len(ahead) >= r.Slots {
			if busy < r.Slots {
				best.yields = ahead[0]
			}
			continue
		}
		// One replica with a full disk must not be given every retry.
		if r.ID == state.Faults.Replica {
			busy += shunned
		}
		if best.replica == "" || busy < fewest || busy == fewest && r.ID == d.Leader {
			best.replica, fewest = r.ID, busy
		}
	}
	return best, nil
}
