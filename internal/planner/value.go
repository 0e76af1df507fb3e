package planner

import "math"

const (
	// bitWorth is what one bit of information is worth, in average batches decided,
	// for each batch per slot in the backlog. deepest caps that backlog.
	bitWorth = 0.3
	deepest  = 7.0
	// burdenShare is how much an anchor gains of the weight that waits for it.
	burdenShare = 0.2
	// haste is how much more than in proportion a quick build is preferred to a slow one.
	haste = 0.3
)

// value is the weight of the batches that a build newly decides, on average, plus
// the information in its result, each per the time that it takes to come.
func (p *step) value(b *build, effects []effect, runTime float64) float64 {
	var lands, tells float64
	for n := range effects {
		e := &effects[n]
		if m := &p.batches[e.batch]; p.active.has(e.batch) {
			lands += m.stake() * e.decides.without(m.decided).chance() * p.pace(e.at)
			tells += m.weight * e.accuses.and(m.unblamed()).chance() / float64(m.redsOwed)
		}
	}
	// Information is slow to work out, and a running build that lands a batch is kept without it.
	if backlog := p.backlog(); backlog > 0 && !b.tainted && !b.members.without(p.vouched).empty() && (b.Build == nil || lands < 1) {
		tells += bitWorth * p.meanWeight * backlog * p.information(b)
	}
	return lands + tells*p.pace(runTime)
}

// backlog is the batches per slot, beyond the one that a slot can build. In order
// it counts as none: what is learned of the back of the queue cannot be acted on.
func (p *step) backlog() float64 {
	if p.Rules.InOrder() {
		return 0
	}
	return min(max(float64(p.active.count())/float64(p.budget())-1, 0), deepest)
}

// stake is what landing the batch is worth.
func (b *batch) stake() float64 { return b.weight*b.urgency + burdenShare*b.burden }

// pace turns worth into value: worth per time spent. It is 1 for a typical build,
// and bounded, since even an instant build takes a slot and a step.
func (p *step) pace(runTime float64) float64 {
	speed := 2 * p.typical / (p.typical + runTime)
	return speed * (1 + haste*(speed-1))
}

// information is the entropy of a build's result, in bits, given the results of
// the running builds that share a batch with it.
func (p *step) information(b *build) (entropy float64) {
	// A cell is futures that those builds cannot tell apart, and this one can.
	cells, next := make([]futures, 0, 16), make([]futures, 0, 16)
	keep := func(list []futures, cell futures) []futures {
		if cell.and(b.sound).never() || cell.without(b.sound).never() {
			return list
		}
		return append(list, cell)
	}
	cells = keep(cells, always)
	for _, other := range p.running {
		if len(cells) == 0 {
			break
		}
		if other.members.meets(b.members) {
			for _, cell := range cells {
				next = keep(keep(next, cell.and(other.sound)), cell.without(other.sound))
			}
			cells, next = next, cells[:0]
		}
	}
	for _, cell := range cells {
		green, all := cell.and(b.sound).chance(), cell.chance()
		entropy -= green*math.Log2(green/all) + (all-green)*math.Log2(1-green/all)
	}
	return entropy
}
