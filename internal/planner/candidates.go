package planner

import (
	"cmp"
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

const (
	// seedsGrown is how many of the best seeds are grown into unions for each of
	// the last fewSlots free slots. Before those, one is: the next will have its turn.
	fewSlots   = 8
	seedsGrown = 3
	// seedSpacing thins out the seeds in a long line of conflicting batches, where
	// neighbours give much the same build: one more is skipped per this many dependencies.
	seedSpacing = 24
	// seedShare is the part of the price that a batch must be worth by itself to get a seed.
	seedShare = 0.2
)

// candidate is a build that might be started.
type candidate struct {
	members set
	// seed is the batch that it was made for, and target the futures that it aims at.
	seed   int
	target futures
	value  float64
	// round is how many builds were running when it was valued.
	round int
}

// seeds makes one candidate for each batch that some future leaves undecided.
func (p *step) seeds() []candidate {
	var seeds []candidate
	var unbuilt set
	skipped, least := 0, seedShare*p.price(p.busy())
	for i := range p.active.all() {
		b := &p.batches[i]
		open := b.open()
		if open.mostOf(always) {
			unbuilt.add(i)
		}
		switch {
		case open.never() || b.resting:
		case !p.Rules.Grouping:
			// Each batch needs a build of its own, so those ahead of it go first.
			if !b.yields.meets(unbuilt) {
				seeds = append(seeds, p.seed(i))
			}
		case !p.suspects.has(i) && b.stake()*open.chance()*p.pace(b.runTime) < least:
		case len(seeds) > 0 && b.urgency <= 1 && skipped < max(b.yields.without(p.landing).count(), b.dependencies.count()/2)/seedSpacing:
			skipped++
		default:
			seeds, skipped = append(seeds, p.seed(i)), 0
		}
	}
	return seeds
}

// seed is the best build for one batch: on all its likely dependencies, on only
// those that it will not pass, or by itself.
func (p *step) seed(i int) candidate {
	b := &p.batches[i]
	best := p.valued(p.onTopOf(i, b.dependencies.and(p.active)))
	consider := func(c candidate) {
		if c.members != best.members {
			if c = p.valued(c); c.value > best.value {
				best = c
			}
		}
	}
	if b.dependencies.and(p.active) != b.yields {
		consider(p.onTopOf(i, b.yields))
	}
	if p.Rules.Grouping {
		consider(candidate{members: b.stack.or(only(i)), seed: i, target: b.open()})
	}
	return best
}

// onTopOf puts a batch on each conflicting batch that gets to the trunk first
// in most of the futures that leave it undecided. Once the likeliest of those
// are covered, what remains gives a hedge.
func (p *step) onTopOf(i int, awaited set) candidate {
	b := &p.batches[i]
	c := candidate{members: b.stack.or(only(i)), seed: i, target: b.open()}
	ahead := b.conflicts.and(p.landing).or(awaited)
	if !p.Rules.Grouping {
		// The build has to end with this batch.
		ahead = ahead.and(b.dependencies)
	}
	for j := range ahead.without(c.members).all() {
		other := &p.batches[j]
		first := p.ahead(b, j)
		if awaited.has(j) {
			first = other.doomed.not()
		}
		if with := c.target.and(first); 2*with.chance() >= c.target.chance() {
			c.members, c.target = c.members.or(other.stack), with
			c.members.add(j)
		} else {
			c.target = c.target.without(first)
		}
	}
	return c
}

func (p *step) valued(c candidate) candidate {
	if p.passed(c.members, c.seed) {
		c.value, c.round = 0, len(p.running)
		return c
	}
	b := build{members: c.members, last: c.seed}
	p.effort += c.members.count()
	c.value, c.round = p.value(&b, p.effects(&b), p.runTime(c.members)), len(p.running)
	return c
}

// passed reports whether a green build already says all that this one could.
func (p *step) passed(members set, last int) bool {
	return members.without(p.vouched).empty() && slices.ContainsFunc(p.builds, func(b *build) bool {
		return b.State == queue.BuildGreen && b.members == members && b.stale.empty() && (p.Rules.Grouping || b.last == last)
	})
}

// best is the most valuable candidate. Starting a build seldom makes another
// worth more, so only the seeds that come out on top are valued again.
func (p *step) best(seeds []candidate, free int) (best candidate) {
	grown := 1
	if free <= fewSlots {
		grown = seedsGrown
	}
	slices.SortStableFunc(seeds, func(a, b candidate) int { return cmp.Compare(b.value, a.value) })
	for n := 0; n < min(grown, len(seeds)); n++ {
		for seeds[n].round != len(p.running) {
			seeds[n] = p.seed(seeds[n].seed)
			for at := n; at+1 < len(seeds) && seeds[at].value < seeds[at+1].value; at++ {
				seeds[at], seeds[at+1] = seeds[at+1], seeds[at]
			}
		}
		for _, c := range []candidate{seeds[n], p.grow(seeds[n])} {
			if c.value > best.value {
				best = c
			}
		}
	}
	if c := p.screen(); c.value > best.value {
		best = c
	}
	return best
}
