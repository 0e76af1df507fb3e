package planner

const (
	// mostPassengers is how many other batches one may bring along into a union.
	mostPassengers = 5
	// band is the least ratio between the run times in a union, so that short
	// batches do not wait for long ones.
	band = 0.7
	// A batch joins a union only if a part of what it adds is clear gain: joinShare,
	// and up to spareShare more if it could have a slot to itself instead.
	joinShare  = 0.15
	spareShare = 0.5
)

// caution pulls a suspect's risk in the target futures towards its risk in all:
// the first counts for the target's share of the futures, and the second for
// this. Among many suspects and few futures, some would otherwise look sound by luck.
const caution = 0.5

// grow adds batches to a candidate, in order of arrival, while each adds more
// than it puts at risk. It estimates as it goes, and values the result in full.
func (p *step) grow(c candidate) candidate {
	if !p.Rules.Grouping || c.value == 0 || c.target.never() {
		return c
	}
	seed := c.members
	target := c.target
	for i := range seed.all() {
		target = target.without(p.batches[i].bad)
	}
	// A hedge bets against some dependencies, and so does all that joins it.
	betAgainst := p.batches[c.seed].yields.without(seed)
	runTime := p.runTime(seed)
	seedTime, margin := runTime, joinShare+spareShare*p.spare
	worth := c.value / p.pace(runTime)
	reach := target.chance()
	p.effort += p.active.count()
	for i := range p.active.without(seed).without(betAgainst).all() {
		b := &p.batches[i]
		useful := target.without(b.decided)
		if c.members.has(i) || useful.never() || b.resting || b.runTime*band > seedTime {
			continue
		}
		// Most fail even on their own risk and run time, which are cheap to check.
		atBest := (worth + b.stake()*reach*useful.chance()/target.chance()) * p.survivalOf(i, target)
		if atBest*p.pace(max(runTime, b.runTime)) <= worth*p.pace(runTime) {
			continue
		}
		joining := b.yields.without(c.members).without(betAgainst)
		for j := range b.conflicts.and(p.landing).without(c.members).without(joining).all() {
			if first := p.ahead(b, j); first.mostOf(useful) && !betAgainst.has(j) {
				joining.add(j)
			} else {
				useful = useful.without(first)
			}
		}
		if joining.count() > mostPassengers {
			continue
		}
		joining = p.withStacks(joining.or(only(i))).without(c.members)
		members := c.members.or(joining)
		if own := p.runTime(joining.or(b.conflicts.and(members))); own < band*runTime || own*band > seedTime {
			continue
		}
		useful = useful.without(p.anyAhead(b, b.conflicts.and(p.landing).without(members)))
		survival, left := p.survival(joining, target)
		gain := b.stake() * reach * useful.chance() / target.chance()
		longer := max(runTime, p.runTime(joining))
		if grown := (worth + gain) * survival; (grown-margin*gain)*p.pace(longer) > worth*p.pace(runTime) && !left.never() {
			c.members, worth, runTime, target, reach = members, grown, longer, left, reach*survival
		}
	}
	if c.members == seed {
		return c
	}
	return p.valued(c)
}

// survival is the chance that the batches are sound in the target futures, and
// the futures in which they are.
func (p *step) survival(batches set, target futures) (float64, futures) {
	chance := 1.0
	for i := range batches.all() {
		chance *= p.survivalOf(i, target)
		target = target.without(p.batches[i].bad)
	}
	return chance, target
}

// survivalOf depends on the target only for a suspect. For the rest the exact
// risk is used, so that sampling noise does not pick among equals.
func (p *step) survivalOf(i int, target futures) float64 {
	b := &p.batches[i]
	if !p.suspects.has(i) {
		return 1 - b.risk
	}
	return (target.without(b.bad).chance() + caution*(1-b.risk)) / (target.chance() + caution)
}

func (p *step) withStacks(batches set) set {
	for i := range batches.all() {
		batches = batches.or(p.batches[i].stack)
	}
	return batches
}
