package planner

import "github.com/interlock/interlock/internal/queue"

// effect is what a build does for one of its members, future by future.
type effect struct {
	batch   int
	lands   futures // it lands the member
	decides futures // it does, or will once the anchors have landed
	accuses futures // it is a red build of the member's own
	// anchors is the members that this build needs on the trunk first, and cannot land itself.
	anchors set
	// at is how soon the member lands, where the build decides it.
	at float64
}

// effects works out what a build adds to those covered so far, which have right
// of way, and sets b.sound. The result is valid until the next call.
func (p *step) effects(b *build) []effect {
	var once, twice futures // at least one member is bad; at least two are
	var needs set
	for i := range b.members.all() {
		m := &p.batches[i]
		once, twice = once.or(m.bad), twice.or(once.and(m.bad))
		needs = needs.or(m.dependencies)
	}
	b.sound = once.not()
	green := b.sound
	switch {
	case b.is(queue.BuildGreen):
		green, twice = always, always
	case b.is(queue.BuildRed):
		green = futures{}
	}
	blameless := twice.or(p.anySurvives(needs.without(b.members)))
	if b.lacking || b.tainted || b.Build != nil && (b.OnRedTrunk || b.ID < p.Trunk.LastRedTrunk) {
		blameless = always
	}

	remaining := 0.0
	if b.Build == nil {
		remaining = p.runTime(b.members)
	} else if b.State.Pending() {
		_, remaining = p.progress(b)
	}
	p.scratch = p.scratch[:0]
	for left := b.members; !left.empty(); {
		component := p.tiedTo(left.first(), left)
		p.land(b, component, green, remaining)
		left = left.without(component)
	}
	for n := range p.scratch {
		e := &p.scratch[n]
		// A red build accuses one member once the rest have landed. Its last can count
		// on that. Any other must be passed, which takes a flexible order and more builds.
		if e.batch == b.members.last() || !p.Rules.InOrder() && !b.is(queue.BuildRed) {
			e.accuses = p.batches[e.batch].bad.without(blameless)
		}
	}
	return p.scratch
}

// anySurvives is the futures in which one of the batches lands sooner or later.
func (p *step) anySurvives(batches set) (f futures) {
	for i := range batches.all() {
		if f = f.or(p.batches[i].doomed.not()); f == always {
			break
		}
	}
	return f
}

// anyAhead is the futures in which the builds so far put one of the rivals on the trunk ahead of a batch.
func (p *step) anyAhead(m *batch, rivals set) (f futures) {
	for i := range rivals.all() {
		f = f.or(p.ahead(m, i))
	}
	return f
}

// ahead is anyAhead for one rival. One that is built on the batch does not go first by waiting for it.
func (p *step) ahead(m *batch, rival int) futures {
	if m.under.has(rival) {
		return p.batches[rival].lands
	}
	return p.batches[rival].decided
}

// cover adds a build's effects to those of the builds so far.
func (p *step) cover(b *build, effects []effect) {
	var flaky futures
	if !b.is(queue.BuildGreen) && !b.is(queue.BuildRed) {
		flaky = draw(p.learned.flake(), ^uint64(len(p.running)))
		p.running = append(p.running, b)
	}
	var riders set
	for _, e := range effects {
		m := &p.batches[e.batch]
		if gained := e.decides.without(flaky).without(m.decided).chance(); gained > 0 {
			m.eta += (e.at - m.eta) * gained / (gained + m.decided.chance())
			riders.add(e.batch)
			p.lean(&e, gained)
		}
		m.lands, m.decided = m.lands.or(e.lands.without(flaky)), m.decided.or(e.decides.without(flaky))
		if !m.decided.never() {
			p.landing.add(e.batch)
		}
		for n := len(m.accused) - 1; n > 0; n-- {
			m.accused[n] = m.accused[n].or(m.accused[n-1].and(e.accuses))
		}
		m.accused[0] = m.accused[0].or(e.accuses)
	}
	for i := range b.members.all() {
		p.batches[i].under = p.batches[i].under.or(riders)
	}
}

// lean passes a batch's weight on to its anchors, for the share of the futures
// in which a build has just tied it to them.
func (p *step) lean(e *effect, share float64) {
	m, anchors := &p.batches[e.batch], e.anchors
	for a := range e.anchors.all() {
		anchors = anchors.or(p.batches[a].anchors)
	}
	anchors.remove(e.batch)
	each := share * (m.weight + m.burden/float64(max(anchors.count(), 1)))
	for a := range anchors.all() {
		p.batches[a].burden += each
	}
	if share > 0.5 {
		m.anchors = m.anchors.or(anchors)
	}
}

// unblamed is the futures in which the batch is bad, and short of red builds.
func (b *batch) unblamed() futures { return b.bad.without(b.accused[b.redsOwed-1]) }

// open is the futures in which the builds so far leave the batch undecided.
func (b *batch) open() futures { return b.doomed.or(b.decided).not().or(b.unblamed()) }
