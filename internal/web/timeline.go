package web

import (
	"slices"
	"time"

	"github.com/interlock/interlock/internal/report"
)

// buildsAcross is about how many builds of the usual length fit on a lane.
const buildsAcross = 8

// timeline is the latest builds, on one lane for each slot. The browser places the bars, as they grow with time.
type timeline struct {
	Lanes    [][]*report.Build
	From, To time.Time
	// Running is set if it goes on past To, until now.
	Running bool
}

// newTimeline takes builds oldest first.
func newTimeline(builds []report.Build, budget int) timeline {
	// Lanes that a large budget has never used would only push the rest off the screen.
	const mostIdleLanes = 8
	if len(builds) == 0 {
		return timeline{}
	}
	t := timeline{Lanes: make([][]*report.Build, min(budget, mostIdleLanes))}
	t.frame(builds)
	for i := range builds {
		b := &builds[i]
		lane := slices.IndexFunc(t.Lanes, func(lane []*report.Build) bool {
			return len(lane) == 0 || endedBy(lane[len(lane)-1], b.StartedAt)
		})
		if lane < 0 {
			lane, t.Lanes = len(t.Lanes), append(t.Lanes, nil)
		}
		t.Lanes[lane] = append(t.Lanes[lane], b)
	}
	for i, lane := range t.Lanes {
		t.Lanes[i] = slices.DeleteFunc(lane, func(b *report.Build) bool { return b.StartedAt.Before(t.From) && endedBy(b, t.From) })
	}
	return t
}

func endedBy(b *report.Build, t time.Time) bool { return !b.Result.HoldsSlot() && !b.EndedAt.After(t) }

// frame picks the time to show, so that a quiet night does not squeeze today's builds into slivers.
func (t *timeline) frame(builds []report.Build) {
	var lengths []time.Duration
	times := make([]time.Time, 0, 2*len(builds))
	for _, b := range builds {
		times = append(times, b.StartedAt, b.EndedAt)
		if !b.Result.HoldsSlot() {
			lengths = append(lengths, b.EndedAt.Sub(b.StartedAt))
		}
	}
	t.To = slices.MaxFunc(times, time.Time.Compare)
	earliest := t.To
	if len(lengths) > 0 {
		slices.Sort(lengths)
		earliest = t.To.Add(-buildsAcross * lengths[len(lengths)*3/4])
	}
	t.Running = len(lengths) < len(builds)
	first := slices.IndexFunc(builds, func(b report.Build) bool { return b.Result.HoldsSlot() || !b.EndedAt.Before(earliest) })
	t.From = builds[max(first, 0)].StartedAt
}
