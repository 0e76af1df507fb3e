package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/interlock/interlock/internal/queue"
)

// patience is how many times its expected run time a build may take before
// green builds stop waiting for it.
const patience = 1.5

// landing is a group that the gate allows, on one green build.
type landing struct {
	*queue.Landing
	group  set
	weight float64
}

// timelyLanding is the heaviest group that may land, and has no reason to wait.
func (p *step) timelyLanding() *queue.Landing {
	failing := p.Trunk.Tip().Health.Failing()
	for _, l := range p.landings(!failing) {
		if p.yieldsToHotfix(l) {
			continue
		}
		if failing || !slices.ContainsFunc(p.builds, func(b *build) bool { return p.waitsFor(l, b) }) {
			return l.Landing
		}
	}
	return nil
}

// landings lists each green build's largest group, heaviest first. With inTurn,
// batches also wait where the planner means them to, though the gate would let them go.
func (p *step) landings(inTurn bool) []landing {
	var found []landing
	for _, b := range p.builds {
		if b.State != queue.BuildGreen {
			continue
		}
		eligible := b.members
		for i := range b.members.all() {
			if inTurn && (p.parked.has(i) || p.batches[i].bound.without(b.members).meets(p.vouched)) {
				eligible.remove(i)
			}
		}
		if group := p.largestGroup(b, eligible, inTurn); !group.empty() {
			ids := slices.DeleteFunc(slices.Clone(b.Batches), func(id queue.BatchID) bool {
				i, inPlay := p.indexOf(id)
				return !inPlay || !group.has(i)
			})
			if l := (queue.Landing{Build: b.ID, Group: ids}); p.gate.MayLand(l) == nil {
				found = append(found, landing{&l, group, p.weightOf(group)})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b landing) int { return cmp.Compare(b.weight, a.weight) })
	return found
}

// largestGroup drops members that cannot land, and those that they hold back, until none is left to drop.
func (p *step) largestGroup(b *build, eligible set, inTurn bool) set {
	group := eligible.without(b.stale)
	if !p.Rules.Grouping {
		if b.last < 0 {
			return set{}
		}
		group = group.and(only(b.last))
	}
	// A dependency in the build need not be asked about: it conflicts, so it lands too or holds this one back.
	mayPass := func(m *batch, id queue.BatchID) bool {
		// The commonest no, without the cost of asking the gate.
		if j, ok := p.indexOf(id); ok && m.Priority != queue.Hotfix && inTurn {
			if d := &p.batches[j]; d.failures == 0 && d.firstLive != 0 && d.firstLive < b.ID {
				return false
			}
		}
		d := p.gate.Batch(id)
		return d == nil || !d.State.InFlight() || p.gate.MayPass(m.Batch, d, b.Build)
	}
	group = p.closed(group, b.members)
	for i := range group.all() {
		m := &p.batches[i]
		if !group.has(i) || p.among(m.Dependencies).and(b.members).count() == len(m.Dependencies) {
			continue
		}
		for _, id := range m.Dependencies {
			if d, inPlay := p.indexOf(id); (!inPlay || !b.members.has(d)) && !mayPass(m, id) {
				group = p.closed(group.without(only(i)), b.members)
				break
			}
		}
	}
	return group
}

// closed drops from a group those that conflict with a member of the build that is not in it.
func (p *step) closed(group, members set) set {
	for dropped := members.without(group); !dropped.empty(); {
		var heldBack set
		for i := range dropped.all() {
			heldBack = heldBack.or(p.batches[i].conflicts)
		}
		dropped, group = group.and(heldBack), group.without(heldBack)
	}
	return group
}

// waitsFor reports whether a landing would void more work in an older running
// build than waiting for that build would cost. If so, it asks for a wake-up
// in case the build hangs.
func (p *step) waitsFor(l landing, b *build) bool {
	if !b.State.Pending() || b.ID > l.Build || b.spoiled {
		return false
	}
	sound := always
	for i := range b.members.all() {
		sound = sound.without(p.batches[i].bad)
	}
	elapsed, remaining := p.progress(b)
	deadline := b.StartedAt.Add(seconds(patience * p.runTime(b.members)))
	lostByLanding := sound.chance() * p.weightOf(p.voidedBy(l, b)) * elapsed
	lostByWaiting := l.weight * (remaining + sound.chance()*p.runTime(l.group))
	if lostByLanding <= lostByWaiting || !p.Now.Before(deadline) {
		return false
	}
	p.wakeAt(deadline)
	return true
}

// voidedBy is the members that a build could no longer vouch for after a landing.
func (p *step) voidedBy(l landing, b *build) (voided set) {
	for i := range l.group.without(b.members).all() {
		voided = voided.or(p.batches[i].conflicts)
	}
	return voided.and(b.members).without(b.stale).without(l.group)
}

func (p *step) wakeAt(t time.Time) {
	if p.plan.Wake.IsZero() || t.Before(p.plan.Wake) {
		p.plan.Wake = t
	}
}
