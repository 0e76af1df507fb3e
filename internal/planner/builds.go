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
	seq queue.Seq
	id  queue.BatchID
}

func (p *step) readBuilds() {
	p.readArrivals()
	var live set
	all := make([]build, 0, len(p.Builds))
	for i := range p.Builds {
		from := &p.Builds[i]
		if from.OfTrunk() || from.Void || from.State == queue.BuildStopping || from.State == queue.BuildNoVerdict {
			continue
		}
		all = append(all, build{Build: from, members: p.among(from.Batches), last: -1})
		b := &all[len(all)-1]
		if last, ok := p.indexOf(from.Batches[len(from.Batches)-1]); ok {
			b.last = last
		}
		if p.noteLosses(b); b.spoiled && b.State == queue.BuildRed {
			continue
		}
		p.noteArrivals(b)
		if b.State != queue.BuildRed {
			for m := range b.members.without(b.stale).without(live).all() {
				p.batches[m].firstLive = b.ID
				live.add(m)
			}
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

// readArrivals gives each batch the arrivals that conflict with it, newest first.
func (p *step) readArrivals() {
	note := func(a arrival, footprint queue.Footprint) {
		for i := range p.touchedBy(footprint).all() {
			p.batches[i].arrivals = append(p.batches[i].arrivals, a)
		}
	}
	for _, move := range slices.Backward(p.Trunk.Moves[1:]) {
		if move.Direct() {
			note(arrival{move.Seq, 0}, move.Footprint)
		}
		for _, id := range move.Batches {
			note(arrival{move.Seq, id}, p.gate.Batch(id).Footprint)
		}
	}
}

func (p *step) noteLosses(b *build) {
	if b.members.count() == len(b.Batches) {
		return
	}
	for _, id := range b.Batches {
		if _, inPlay := p.indexOf(id); inPlay {
			continue
		}
		if other := p.gate.Batch(id); other.State != queue.BatchSucceeded {
			b.tainted, b.spoiled = true, b.spoiled || other.State == queue.BatchFailed
			b.stale = b.stale.or(p.touchedBy(other.Footprint).and(b.members))
		}
	}
}

func (p *step) noteArrivals(b *build) {
	for i := range b.members.all() {
		m := &p.batches[i]
		for _, a := range m.arrivals {
			if a.seq <= b.Base || b.lacking && b.stale.has(i) {
				break
			}
			if !b.Holds(a.id) {
				b.stale.add(i)
				// A batch cannot need one that came after it, but it can need its companions to be whole.
				b.lacking = b.lacking || a.id < m.ID || b.members.count() > 1
			}
		}
	}
}

func (b *build) is(state queue.BuildState) bool { return b.Build != nil && b.State == state }
