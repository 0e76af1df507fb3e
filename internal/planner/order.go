package planner

import "github.com/interlock/interlock/internal/queue"

// passRatio is how many times longer than a batch's own build a dependency must
// need, before the batch is planned ahead of it.
const passRatio = 1.25

// orderBatches settles whom each batch waits for. Unless the order is strict,
// a batch may pass those of a lower priority, and suspects that failed without
// it. If two have only failed together, the earlier keeps its place.
func (p *step) orderBatches() {
	var outranked [queue.Ranks]set
	for i := range p.active.all() {
		for rank := p.batches[i].rank + 1; rank < queue.Ranks; rank++ {
			outranked[rank].add(i)
		}
	}
	for i := range p.active.all() {
		b := &p.batches[i]
		b.yields = b.dependencies.and(p.active)
		if b.bound = b.yields; p.Rules.InOrder() && b.Priority != queue.Hotfix {
			continue
		}
		b.yields = b.yields.without(p.suspects.and(b.failedWithout)).without(outranked[b.rank]).or(b.stack)
		b.bound = b.yields.and(b.failedWith).or(b.stack)
	}
}

// watchClock puts short batches ahead of slow dependencies, and rests those that
// would gain by waiting. With nothing known of a batch's own run time, it does neither.
func (p *step) watchClock() {
	for i := range p.active.all() {
		b := &p.batches[i]
		switch {
		case !b.open().mostOf(always):
			b.soonest = b.eta
		case b.Expected == 0 || b.Priority == queue.Hotfix:
			b.soonest = b.runTime
		default:
			p.rideOrRest(b)
		}
		if b.Expected == 0 {
			continue
		}
		for j := range b.yields.without(b.bound).all() {
			if p.batches[j].soonest > passRatio*b.runTime {
				b.yields.remove(j)
			}
		}
	}
}

// rideOrRest compares two ways past the batches that will land ahead. A build on
// top of them takes as long as the slowest. If that one is nearly done, it is
// quicker, and cheaper, to let it land and then run a shorter build.
func (p *step) rideOrRest(b *batch) {
	var ahead []*batch
	riding := b.runTime
	for j := range b.conflicts.and(p.landing).all() {
		if p.ahead(b, j).mostOf(always) {
			ahead, riding = append(ahead, &p.batches[j]), max(riding, p.batches[j].runTime)
		}
	}
	b.soonest = riding
	// Waiting gains nothing until all that take so long have landed.
	for then := riding; then > b.runTime; {
		wait, shorter := 0.0, b.runTime
		for _, other := range ahead {
			if other.runTime >= then {
				wait = max(wait, other.eta)
			} else {
				shorter = max(shorter, other.runTime)
			}
		}
		if wait+b.runTime >= b.soonest {
			return
		}
		if then = shorter; wait+then < b.soonest {
			b.soonest, b.resting = wait+then, true
		}
	}
}
