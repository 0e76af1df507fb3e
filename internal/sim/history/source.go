package history

import (
	"fmt"
	"strings"

	"github.com/interlock/interlock/internal/sim"
)

// Source says which parts of the history's workload are real, and what is assumed of the rest.
func (h *History) Source(a Assumptions) sim.Source {
	origin := sim.Assumed
	if h.Kind == sim.FromRepository {
		origin = sim.Real
	}
	return sim.Source{Kind: h.Kind, Name: h.Name, Inputs: []sim.Input{
		{Name: "arrivals", Origin: origin, Detail: h.describeArrivals(a.SpeedUp)},
		{Name: "authors", Origin: origin, Detail: h.Authors},
		{Name: "footprints", Origin: origin, Detail: h.describeFootprints()},
		{Name: "failures", Origin: sim.Assumed, Detail: fmt.Sprintf("%.4g%% of changes, at random with seed %d", 100*a.FailureRate, a.Seed)},
		{Name: "flakes", Origin: sim.Assumed, Detail: fmt.Sprintf("%.4g%% of builds", 100*a.FlakeRate)},
		{Name: "builds", Origin: sim.Assumed, Detail: fmt.Sprintf("%.4g minutes at the median", a.BuildTime.Minutes())},
	}}
}

func (h *History) describeArrivals(speedUp float64) string {
	parts := []string{h.Arrivals}
	if speedUp != 1 {
		parts = append(parts, fmt.Sprintf("at %g times the speed", speedUp))
	}
	if h.Kind == sim.FromRepository {
		_, r := h.arrivals(speedUp)
		for _, repair := range []struct {
			n    int
			what string
		}{{r.backwards, "out of order"}, {r.equal, "equal to the one before"}, {r.longGaps, "after a gap that was cut to a day"}} {
			if repair.n > 0 {
				parts = append(parts, fmt.Sprint(repair.n, " ", repair.what))
			}
		}
	}
	return strings.Join(parts, "; ")
}

func (h *History) describeFootprints() string {
	text, widest, latest := "the paths and size of each change, with conflicts: "+h.analyzer, 0, ""
	for _, c := range h.Commits {
		if c.Footprint.Everything {
			widest, latest = widest+1, c.Footprint.Cause
		}
	}
	if widest > 0 {
		text += fmt.Sprintf("; %d of %d conflict with everything, the latest because %s", widest, len(h.Commits), latest)
	}
	return text
}
