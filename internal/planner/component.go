package planner

import "github.com/interlock/interlock/internal/queue"

// rebuildDelay is how many typical builds a batch loses if one of its anchors has
// to be built again: the red build, the next, and those of the anchors behind it.
const rebuildDelay = 2.5

// tiedTo is one of the members, and all that conflicts tie to it.
func (p *step) tiedTo(member int, members set) set {
	found := only(member)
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

// land appends the effects for members that must land together or in order, if
// the build is green, which is known at the time at.
func (p *step) land(b *build, component set, green futures, at float64) {
	from := len(p.scratch)
	var awaited, anchors set
	var stuck futures
	var last rivalry
	for i := range component.all() {
		m := &p.batches[i]
		last = p.rivalry(b, m, last)
		if awaited = awaited.or(last.yields); p.Rules.InOrder() && m.Priority != queue.Hotfix {
			awaited = awaited.or(m.dependencies.without(b.members))
		}
		e := effect{batch: i, decides: green.without(last.overtaken)}
		if b.stale.has(i) || !p.active.has(i) || !p.Rules.Grouping && i != b.last {
			e.decides = futures{}
		}
		if rest := green.without(e.decides); rest.mostOf(green) {
			anchors.add(i)
			if m.decided.mostOf(rest) {
				at = max(at, m.eta)
			} else {
				at = max(at, m.runTime)
			}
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
		e.lands, e.at, e.anchors = e.decides.without(stuck), at, anchors
		if !e.decides.never() {
			e.at += rebuildDelay * p.typical * (1 - e.lands.chance()/e.decides.chance())
		}
		if !green.without(e.decides.or(m.lands)).never() {
			waiting.add(e.batch)
		}
	}
}

// rivalry is the conflicting batches that a build lacks, for one of its members.
type rivalry struct {
	yields, rivals, riders set
	// overtaken is the futures in which one of them reaches the trunk first.
	overtaken futures
}

// rivalry reuses the previous member's answer if it can: neighbours mostly lack the same batches.
func (p *step) rivalry(b *build, m *batch, previous rivalry) rivalry {
	r := rivalry{yields: m.bound, rivals: m.conflicts.and(p.landing).without(b.members), overtaken: previous.overtaken}
	if b.Build == nil {
		r.yields = m.yields
	}
	if r.yields, r.riders = r.yields.without(b.members), r.rivals.and(m.under); r != previous {
		r.overtaken = p.anySurvives(r.yields).or(p.anyAhead(m, r.rivals))
	}
	return r
}
