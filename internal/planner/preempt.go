package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// preempt cancels the least valuable build for each hotfix that waits for a slot.
// A slot that is being given up anyway will do, so no hotfix costs a second build.
func (p *step) preempt(waiting int) {
	if waiting -= len(p.plan.Cancel); waiting <= 0 {
		return
	}
	var victims []queue.BuildID
	worth := map[queue.BuildID]float64{}
	for i := range p.Builds {
		switch b := &p.Builds[i]; {
		case b.State == queue.BuildStopping:
			waiting--
		case b.State.Pending() && !p.servesHotfix(b.ID) && !slices.Contains(p.plan.Cancel, b.ID):
			victims = append(victims, b.ID)
			if b.OfTrunk() && p.Trunk.Tip().Health == queue.Doubted {
				worth[b.ID] = math.Inf(1) // the whole queue waits for it
			}
		}
	}
	for _, b := range p.builds {
		if b.State.Pending() {
			worth[b.ID] = p.lostWith(b)
		}
	}
	// Of equals, the youngest has done the least work.
	slices.SortFunc(victims, func(a, b queue.BuildID) int { return cmp.Or(cmp.Compare(worth[a], worth[b]), cmp.Compare(b, a)) })
	p.plan.Cancel = append(p.plan.Cancel, victims[:min(max(waiting, 0), len(victims))]...)
}

// lostWith is the weight of the batches that no older build could land, by the chance that this one does, and how soon.
func (p *step) lostWith(b *build) float64 {
	var first set
	sound := 1.0
	for i := range b.members.all() {
		if sound *= 1 - p.batches[i].risk; p.batches[i].firstLive == b.ID {
			first.add(i)
		}
	}
	_, remaining := p.progress(b)
	return sound * p.weightOf(first) * p.pace(remaining)
}
