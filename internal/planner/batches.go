package planner

import (
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// batch is a batch in play, and what a step works out about it.
type batch struct {
	*queue.Batch
	conflicts    set
	dependencies set // the earlier of conflicts
	stack        set // all that it is stacked on, at any depth

	weight  float64 // what deciding it is worth
	urgency float64 // what its priority multiplies that by, for a landing
	runTime float64 // in seconds

	greens   int            // how many green builds hold it
	reds     []*queue.Build // the red builds that accuse it
	redsOwed int            // how many more it takes to convict it

	risk   float64 // the chance that it is bad
	bad    futures
	doomed futures // it is bad, or stacked on a bad batch
	// failedWithout is the batches of the red builds that did not hold it.
	failedWithout set
	yields        set // the dependencies that it does not plan to pass

	lands   futures // the builds so far land it
	decided futures // they land it, or will once its dependencies are rebuilt
	// accused[n] is the futures in which they give it more than n further reds of its own.
	accused [mostReds]futures
}

// readBatches finds the batches in play, and how they bear on each other.
func (p *step) readBatches() {
	p.index = make(map[queue.BatchID]int, len(p.Batches))
	p.byKey = map[queue.Key]*set{}
	playable := p.playable()
	p.batches = make([]batch, 0, len(playable))
	for _, b := range playable {
		stack, ok := p.stackOf(b)
		if !ok {
			continue
		}
		i := len(p.batches)
		p.batches = append(p.batches, batch{Batch: b, stack: stack})
		p.index[b.ID] = i
		p.inPlay.add(i)
		if b.Footprint.Everything {
			p.universal.add(i)
		}
		for _, key := range b.Footprint.Keys {
			if p.byKey[key] == nil {
				p.byKey[key] = new(set)
			}
			p.byKey[key].add(i)
		}
	}
	var earlier set
	for i := range p.batches {
		b := &p.batches[i]
		b.conflicts = p.touchedBy(b.Footprint).without(only(i))
		// A stored dependency binds the order, even if the footprints have since changed.
		unshared := b.stack.or(p.among(b.Dependencies)).and(earlier).without(b.conflicts)
		for d := range unshared.all() {
			p.batches[d].conflicts.add(i)
		}
		b.conflicts = b.conflicts.or(unshared)
		b.dependencies = b.conflicts.and(earlier)
		earlier.add(i)
	}
}

// playable lists the batches that may be built. If there are more than a set
// holds, the latest wait, unless they are hotfixes.
func (p *step) playable() []*queue.Batch {
	var list []*queue.Batch
	for i := range p.Batches {
		if b := &p.Batches[i]; b.State == queue.BatchSpeculating && !b.Held {
			list = append(list, b)
		}
	}
	for i := len(list) - 1; i >= 0 && len(list) > maxBatches; i-- {
		if list[i].Priority != queue.Hotfix {
			list = slices.Delete(list, i, i+1)
		}
	}
	return list[:min(len(list), maxBatches)]
}

// stackOf reports false if the batch is stacked on one that is neither in play nor landed.
func (p *step) stackOf(b *queue.Batch) (stack set, ok bool) {
	for _, id := range b.StackedOn {
		if i, inPlay := p.index[id]; inPlay {
			stack = stack.or(p.batches[i].stack).or(only(i))
		} else if parent := p.gate.Batch(id); parent != nil && parent.State != queue.BatchSucceeded {
			return stack, false
		}
	}
	return stack, true
}

// touchedBy is the batches in play that conflict with a footprint.
func (p *step) touchedBy(f queue.Footprint) set {
	if f.Everything {
		return p.inPlay
	}
	touched := p.universal
	for _, key := range f.Keys {
		if holders := p.byKey[key]; holders != nil {
			touched = touched.or(*holders)
		}
	}
	return touched
}

// among is those of the ids that are in play.
func (p *step) among(ids []queue.BatchID) (found set) {
	next := 0
	for _, id := range ids {
		// Long lists are mostly runs of neighbours, which need no lookup.
		i, ok := next, next < len(p.batches) && p.batches[next].ID == id
		if !ok {
			i, ok = p.index[id]
		}
		if ok {
			found.add(i)
			next = i + 1
		}
	}
	return found
}
