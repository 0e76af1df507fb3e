package planner

import "github.com/interlock/interlock/internal/queue"

// effect is what a build does for one of its members, future by future.
type effect struct {
	batch   int
	lands   futures // it lands the member
	decides futures // it does, or will once the member's dependencies have landed
	accuses futures // it is a red build of the member's own
}

// orderBatches settles whom each batch waits for. Unless the order is strict,
// a batch may pass those of a lower priority, and suspects that failed without
// it. If two have only failed together, the earlier keeps its place.
func (p *step) orderBatches() {
	atLeast := map[queue.Priority]set{}
	for i := range p.active.all() {
		b := &p.batches[i]
		peers, known := atLeast[b.Priority]
		if !known {
			for j := range p.active.all() {
				if p.batches[j].Priority.Rank() >= b.Priority.Rank() {
					peers.add(j)
				}
			}
			atLeast[b.Priority] = peers
		}
		if p.Rules.InOrder() && b.Priority != queue.Hotfix {
			b.yields = b.dependencies.and(p.active)
		} else {
			b.yields = b.dependencies.and(peers).without(p.suspects.and(b.failedWithout)).or(b.stack)
		}
	}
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

	p.scratch = p.scratch[:0]
	for left := b.members; !left.empty(); {
		component := p.component(left)
		p.land(b, component, green)
		left = left.without(component)
	}
	for n := range p.scratch {
		e := &p.scratch[n]
		e.accuses = p.batches[e.batch].bad.without(blameless)
	}
	return p.scratch
}

// component is the first of the members, and all that conflicts tie to it.
func (p *step) component(members set) (found set) {
	for first := range members.all() {
		found.add(first)
		break
	}
	for fresh := found; !fresh.empty() && found != members; {
		var reached set
		for i := range fresh.all() {
			reached = reached.or(p.batches[i].conflicts)
		}
		fresh = reached.and(members).without(found)
		found = found.or(fresh)
	}
	return found
}

// land appends the effects for members that must land together or in order.
func (p *step) land(b *build, component set, green futures) {
	from := len(p.scratch)
	var yields, rivals, awaited set
	var overtaken, stuck futures
	for i := range component.all() {
		m := &p.batches[i]
		// Neighbours mostly lack the same batches, so the last answer is kept.
		if y, r := m.yields.without(b.members), m.conflicts.and(p.landing).without(b.members); y != yields || r != rivals {
			yields, rivals, overtaken = y, r, p.anySurvives(y).or(p.anyLands(r))
		}
		if awaited = awaited.or(yields); p.Rules.InOrder() && m.Priority != queue.Hotfix {
			awaited = awaited.or(m.dependencies.without(b.members))
		}
		e := effect{batch: i, decides: green.without(overtaken)}
		if b.stale.has(i) || !p.active.has(i) || !p.Rules.Grouping && i != b.last {
			e.decides = futures{}
		}
		stuck = stuck.or(e.decides.or(m.lands).not())
		p.scratch = append(p.scratch, e)
	}
	// A member may wait for an earlier batch to be decided by another build, but
	// not for a later one: two batches could then wait for each other.
	effects, lastAwaited := p.scratch[from:], awaited.last()
	var waiting set
	for n := len(effects) - 1; n >= 0; n-- {
		e := &effects[n]
		m := &p.batches[e.batch]
		switch {
		case e.batch < lastAwaited:
			e.decides = futures{}
		case m.conflicts.meets(waiting) || !m.dependencies.and(component).without(p.active).empty():
			e.decides = e.decides.without(stuck)
		}
		e.lands = e.decides.without(stuck)
		if !green.without(e.decides.or(m.lands)).never() {
			waiting.add(e.batch)
		}
	}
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

// anyLands is the futures in which the builds so far land one of the batches.
func (p *step) anyLands(batches set) (f futures) {
	for i := range batches.all() {
		f = f.or(p.batches[i].lands)
	}
	return f
}

// cover adds a build's effects to those of the builds so far.
func (p *step) cover(b *build, effects []effect) {
	var flaky futures
	if !b.is(queue.BuildGreen) && !b.is(queue.BuildRed) {
		flaky = draw(p.learned.flake(), ^uint64(len(p.running)))
		p.running = append(p.running, b)
	}
	for _, e := range effects {
		m := &p.batches[e.batch]
		m.lands, m.decided = m.lands.or(e.lands.without(flaky)), m.decided.or(e.decides.without(flaky))
		if !m.lands.never() {
			p.landing.add(e.batch)
		}
		for n := len(m.accused) - 1; n > 0; n-- {
			m.accused[n] = m.accused[n].or(m.accused[n-1].and(e.accuses))
		}
		m.accused[0] = m.accused[0].or(e.accuses)
	}
}

// unblamed is the futures in which the batch is bad, and short of red builds.
func (b *batch) unblamed() futures { return b.bad.without(b.accused[b.redsOwed-1]) }

// open is the futures in which the builds so far leave the batch undecided.
func (b *batch) open() futures { return b.doomed.or(b.decided).not().or(b.unblamed()) }
