package planner

import "math"

const (
	// bitWorth is what one bit of information is worth, in batches decided, for
	// each batch in play per slot. So spare slots screen suspects when the
	// backlog outgrows the budget.
	bitWorth = 0.6
	// deepest caps the batches per slot that count towards that.
	deepest = 8.0
)

// worth is the weight of the batches that a build newly decides, on average,
// plus the information in its result.
func (p *step) worth(b *build, effects []effect) float64 {
	var decided float64
	for _, e := range effects {
		if m := &p.batches[e.batch]; p.active.has(e.batch) {
			decided += m.weight*m.urgency*e.decides.without(m.decided).chance() +
				m.weight*e.accuses.and(m.unblamed()).chance()/float64(m.redsOwed)
		}
	}
	if b.tainted || b.members.without(p.vouched).empty() {
		return decided
	}
	return decided + bitWorth*min(float64(p.active.count())/float64(p.budget()), deepest)*p.information(b)
}

// pace turns worth into value: worth per time spent. It is 1 for a typical
// build, and at most 2, since even an instant build takes a slot and a step.
func (p *step) pace(runTime float64) float64 {
	return 2 * p.typical / (p.typical + runTime)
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
