package planner

import (
	"math/rand/v2"
	"slices"
)

// burnIn is how many states of the chain are dropped before it is sampled.
const burnIn = 16

// red is a red build as evidence: a member is bad, or else something with the
// chance excuse happened.
type red struct {
	members set
	excuse  float64

	suspects []int
	culprits int // how many members are bad in the chain's present state
	sum      int // of their indexes, which names the culprit when there is one
}

// chain is a Markov chain over which suspects are bad. A red build ties its
// members together, since one bad member clears the rest.
type chain struct {
	odds    []float64
	holding [][]*red
	bad     []bool
	random  rand.PCG
}

// sampleSuspects returns, by index, the futures in which each suspect is bad,
// and the chance of that, which is more exact than their count.
func sampleSuspects(suspects set, odds []float64, reds []red) ([]futures, []float64) {
	c := chain{odds: odds, holding: make([][]*red, len(odds)), bad: make([]bool, len(odds))}
	c.random.Seed(1, 2)
	for r := range reds {
		for i := range reds[r].members.and(suspects).all() {
			reds[r].suspects = append(reds[r].suspects, i)
			c.holding[i] = append(c.holding[i], &reds[r])
		}
	}
	sampled, risks := make([]futures, len(odds)), make([]float64, len(odds))
	list := slices.Collect(suspects.all())
	// Each state fills two futures, which halves the cost of the slowest part of a step.
	for n := -burnIn; n < futureCount; n += 2 {
		for r := range reds {
			c.shiftBlame(&reds[r])
		}
		for _, i := range list {
			c.put(i, false)
			odds := c.oddsOf(i)
			risk := odds / (1 + odds)
			c.put(i, uniform(&c.random) < risk)
			if n < 0 {
				continue
			}
			risks[i] += 2 * risk / futureCount
			if c.bad[i] {
				sampled[i] = sampled[i].or(future(n)).or(future(n + 1))
			}
		}
	}
	return sampled, risks
}

// oddsOf is the odds that a suspect, sound in the present state, is bad given all the others.
func (c *chain) oddsOf(i int) float64 {
	odds := c.odds[i]
	for _, r := range c.holding[i] {
		if r.culprits == 0 {
			odds /= r.excuse
		}
	}
	return min(odds, 1e30)
}

// shiftBlame offers a red build's only culprit's place to another member.
// Without it the chain would stay with whichever culprit it found first.
func (c *chain) shiftBlame(r *red) {
	if r.culprits != 1 || len(r.suspects) < 2 {
		return
	}
	culprit, other := r.sum, r.suspects[c.random.Uint64()%uint64(len(r.suspects))]
	c.put(culprit, false)
	if uniform(&c.random)*c.oddsOf(culprit) < c.oddsOf(other) {
		culprit = other
	}
	c.put(culprit, true)
}

func (c *chain) put(i int, bad bool) {
	if c.bad[i] == bad {
		return
	}
	c.bad[i] = bad
	change := -1
	if bad {
		change = 1
	}
	for _, r := range c.holding[i] {
		r.culprits += change
		r.sum += change * i
	}
}
