package planner

import (
	"time"

	"github.com/interlock/interlock/internal/queue"
)

const (
	// ageWeight is what a batch gains for each typical build (or its own, if longer) that it has waited,
	// and passWeight for each time it was passed. Both keep the unlucky from starving.
	ageWeight  = 0.5
	passWeight = 0.2
	// oldest caps the age, in typical builds, so that priorities still count in a long backlog.
	oldest = 8.0
	// overrun is how much longer a build that is overdue is taken to need, as a share of its time so far.
	overrun = 0.1
)

// priorityWeight makes a hotfix outweigh any group of other batches.
func priorityWeight(priority queue.Priority) float64 {
	switch priority {
	case queue.Low:
		return 0.5
	case queue.High:
		return 8
	case queue.Hotfix:
		return 100 * queue.MaxInFlight
	default:
		return 1
	}
}

// weigh gives each batch its weight and its run time. All times are used as
// ratios to the typical build, so checks may take milliseconds or hours.
func (p *step) weigh(typical time.Duration) {
	p.typical, p.timed = typical.Seconds(), typical > 0
	if !p.timed {
		p.typical = 1
	}
	for i := range p.batches {
		b := &p.batches[i]
		b.runTime, b.weight = p.typical, 1+passWeight*float64(b.Passed)
		if b.Expected > 0 {
			b.runTime = b.Expected.Seconds()
		}
		if p.timed {
			b.weight += ageWeight * min(max(p.Now.Sub(b.ArrivedAt).Seconds(), 0)/max(p.typical, b.runTime), oldest)
		}
		p.meanWeight += b.weight / float64(len(p.batches))
		b.urgency, b.rank = priorityWeight(b.Priority), max(b.Priority.Rank(), 0)
	}
}

// weighQueues has each batch share its weight among those that it waits for.
// In strict order nothing behind a batch lands until it is decided, however
// green, and builds of the batches behind would otherwise crowd out its own.
func (p *step) weighQueues() {
	for i := len(p.batches) - 1; i >= 0; i-- {
		b := &p.batches[i]
		share := b.weight * min(b.urgency, priorityWeight(queue.High)) / float64(max(b.yields.count(), 1))
		for d := range b.yields.all() {
			p.batches[d].weight += share
		}
	}
}

// typicalTime is how long a build takes, by the best evidence; 0 if there is none.
func (p *step) typicalTime() time.Duration {
	if p.learned.BuildTime > 0 {
		return p.learned.BuildTime
	}
	var sum, n time.Duration
	for _, b := range p.builds {
		if !b.State.Pending() {
			sum, n = sum+b.EndedAt.Sub(b.StartedAt), n+1
		}
	}
	for i := range p.batches {
		if expected := p.batches[i].Expected; expected > 0 {
			sum, n = sum+expected, n+1
		}
	}
	return sum / max(n, 1)
}

func (p *step) weightOf(members set) (sum float64) {
	for i := range members.all() {
		sum += p.batches[i].weight * p.batches[i].urgency
	}
	return sum
}

// runTime is how long a build of the members should take: as long as the slowest.
func (p *step) runTime(members set) (longest float64) {
	for i := range members.all() {
		longest = max(longest, p.batches[i].runTime)
	}
	return longest
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// progress is how long a pending build has run, and how much longer it should.
func (p *step) progress(b *build) (elapsed, remaining float64) {
	if p.timed && !b.StartedAt.IsZero() {
		elapsed = max(p.Now.Sub(b.StartedAt).Seconds(), 0)
	}
	return elapsed, max(p.runTime(b.members)-elapsed, overrun*elapsed)
}
