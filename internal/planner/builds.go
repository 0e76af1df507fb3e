package planner

import (
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// build is a build of the snapshot or a candidate, in terms of the batches in play.
type build struct {
	*queue.Build // nil for a candidate
	members      set
	// last is the member that it ends with, or -1 if that batch is out of play.
	last int
	// stale is the members that it can no longer vouch for.
	stale set
	// lacking is set if the trunk has gained something that a member may need.
	lacking bool
	// tainted is set if it holds a batch that left play without landing, and
	// spoiled if that batch was rejected.
	tainted, spoiled bool
	// sound is the futures in which no member is bad.
	sound futures
}

// arrival is a batch or, with id 0, a direct push that reached the trunk.
type arrival struct {
	seq     queue.Seq
	id      queue.BatchID
	touches set
}

func (p *step) readBuilds() {
	arrivals := p.arrivals()
	for i := range p.Builds {
		from := &p.Builds[i]
		if from.OfTrunk() || from.Void || from.State == queue.BuildStopping || from.State == queue.BuildNoVerdict {
			continue
		}
		b := &build{Build: from, members: p.among(from.Batches), last: -1}
		if last, ok := p.index[from.Batches[len(from.Batches)-1]]; ok {
			b.last = last
		}
		p.noteLosses(b)
		for j := len(arrivals) - 1; j >= 0 && arrivals[j].seq > b.Base; j-- {
			p.noteArrival(b, &arrivals[j])
		}
		if b.State == queue.BuildGreen {
			for m := range b.members.all() {
				p.batches[m].greens++
			}
			p.vouched = p.vouched.or(b.members.without(b.stale))
		}
		p.builds = append(p.builds, b)
	}
}

func (p *step) arrivals() []arrival {
	var arrivals []arrival
	for _, move := range p.Trunk.Moves[1:] {
		if move.Direct() {
			arrivals = append(arrivals, arrival{move.Seq, 0, p.touchedBy(move.Footprint)})
		}
		for _, id := range move.Batches {
			arrivals = append(arrivals, arrival{move.Seq, id, p.touchedBy(p.gate.Batch(id).Footprint)})
		}
	}
	return slices.DeleteFunc(arrivals, func(a arrival) bool { return a.touches.empty() })
}

func (p *step) noteLosses(b *build) {
	if b.members.count() == len(b.Batches) {
		return
	}
	for _, id := range b.Batches {
		if _, inPlay := p.index[id]; inPlay {
			continue
		}
		if other := p.gate.Batch(id); other.State != queue.BatchSucceeded {
			b.tainted, b.spoiled = true, b.spoiled || other.State == queue.BatchFailed
			b.stale = b.stale.or(p.touchedBy(other.Footprint).and(b.members))
		}
	}
}

func (p *step) noteArrival(b *build, a *arrival) {
	if !a.touches.meets(b.members) || b.Holds(a.id) {
		return
	}
	b.stale = b.stale.or(a.touches.and(b.members))
	// A batch cannot need one that came after it, but it can need its companions to be whole.
	b.lacking = b.lacking || b.members.count() > 1 || b.last < 0 || a.id < p.batches[b.last].ID
}

func (b *build) is(state queue.BuildState) bool { return b.Build != nil && b.State == state }
