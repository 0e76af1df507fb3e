package server

import (
	"fmt"
	"slices"

	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
)

// adopt brings a queue's stored state in line with its settings.
func adopt(d pipeline.Decision, settings config.Queue, found trunk) error {
	state, err := d.State()
	if err != nil {
		return err
	}
	live, err := d.LiveRequests()
	if err != nil {
		return err
	}
	if state.Branch == "" {
		first := queue.Trunk{Moves: []queue.Move{{Seq: 1, Commit: found.tip, Health: queue.Unseen, Footprint: queue.Footprint{Everything: true}}}}
		if err := d.PutTrunk(&first, first.Tip()); err != nil {
			return err
		}
		state.RemoteTip = found.tip
	} else if state.Branch != found.branch && len(live) > 0 {
		return fmt.Errorf("its trunk has changed from %s to %s, but %d requests for %[1]s are still live: change it back until they end, or give the new queue another name",
			state.Branch, found.branch, len(live))
	}
	if i := slices.IndexFunc(live, func(r queue.Request) bool { return r.Pull != nil }); i >= 0 && settings.Forge == nil {
		return fmt.Errorf("it no longer has a forge, but the pull request %s is still queued: put the key forge back until that ends", live[i].Ref)
	}
	state.Repo, state.Branch = settings.Repo.String(), found.branch
	return d.PutState(&state)
}

// adoptAnalyzer is for a queue's new leader. All that another analyzer has seen is made to conflict
// with everything, since its keys cannot be compared with this one's.
func adoptAnalyzer(d pipeline.Decision, q *pipeline.Queue) error {
	state, err := d.State()
	if err != nil || state.Analyzer == q.Analyzer.Fingerprint() {
		return err
	}
	live, err := d.LiveRequests()
	if state.Analyzer = q.Analyzer.Fingerprint(); err != nil {
		return err
	}
	if err := d.PutState(&state); err != nil {
		return err
	}
	unknown := queue.Everything("the analyzer's settings changed while it was queued")
	for _, r := range live {
		if r.Phase == queue.Waiting || r.Phase == queue.Accepted {
			continue
		}
		r.Footprint = r.Footprint.Union(unknown)
		if err := d.PutRequest(&r); err != nil {
			return err
		}
	}
	batches, err := d.BatchesInFlight()
	if err != nil {
		return err
	}
	for i := range batches {
		batches[i].Footprint = batches[i].Footprint.Union(unknown)
	}
	return d.Rewire(batches)
}
