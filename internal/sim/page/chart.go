package page

import (
	"math"
	"slices"
	"strconv"

	"github.com/interlock/interlock/internal/sim/compare"
)

// A chart's plot, in the units of its viewBox.
const chartLeft, chartRight, chartTop, chartBottom = 48, 312, 16, 196

// chart is one figure against the budget.
type chart struct {
	Title, Unit      string
	Budgets, Levels  []tick
	Interlock, Train []point
	Floor            *tick
}

type point struct {
	X, Y   float64
	Budget int
	Value  string
	// LabelY is where its value is written; 0 where there is no room.
	LabelY float64
}

func newCharts(r *compare.Report) (charts []chart) {
	for _, c := range []struct {
		title  string
		floor  *float64
		figure func(*compare.Score) *float64
	}{
		{"p50 wait", r.Floor.P50, func(s *compare.Score) *float64 { return s.P50 }},
		{"p95 wait", r.Floor.P95, func(s *compare.Score) *float64 { return s.P95 }},
		{"CI per change", nil, func(s *compare.Score) *float64 { return s.CIPerChange }},
	} {
		var values []float64
		for _, t := range r.Budgets {
			for _, v := range []*float64{c.figure(&t.Interlock), c.figure(&t.Train), c.floor} {
				if v != nil && *v > 0 {
					values = append(values, *v)
				}
			}
		}
		if len(values) > 0 {
			charts = append(charts, newChart(c.title, newScale(slices.Min(values), slices.Max(values)), r.Budgets, c.figure, c.floor))
		}
	}
	return charts
}

func newChart(title string, s scale, trials []compare.Trial, figure func(*compare.Score) *float64, floor *float64) chart {
	const mostLabelled, mostTicks, above, below = 6, 10, -9, 17
	c := chart{Title: title, Unit: "minutes", Levels: s.ticks()}
	if s.logarithmic {
		c.Unit = "minutes, log scale"
	}
	if floor != nil {
		c.Floor = &tick{s.y(*floor), compare.Figure(floor)}
	}
	for i, t := range trials {
		x := pixel(chartLeft + (chartRight-chartLeft)*(float64(i)+0.5)/float64(len(trials)))
		if i%(1+len(trials)/mostTicks) == 0 {
			c.Budgets = append(c.Budgets, tick{x, strconv.Itoa(t.Budget)})
		}
		plot := func(line []point, v *float64, offset float64) []point {
			if v == nil {
				return line
			}
			p := point{X: x, Y: s.y(*v), Budget: t.Budget, Value: compare.Figure(v)}
			if len(trials) <= mostLabelled {
				p.LabelY = pixel(min(p.Y+offset, chartBottom-2))
			}
			return append(line, p)
		}
		// The higher point is labelled above and the lower below, so that the two never collide.
		ours, theirs := figure(&t.Interlock), figure(&t.Train)
		if ours != nil && theirs != nil && *ours > *theirs {
			c.Interlock, c.Train = plot(c.Interlock, ours, above), plot(c.Train, theirs, below)
		} else {
			c.Interlock, c.Train = plot(c.Interlock, ours, below), plot(c.Train, theirs, above)
		}
	}
	return c
}

// scale runs from zero, unless one overloaded queue would flatten all the rest.
type scale struct {
	logarithmic     bool
	low, high, step float64
}

func newScale(least, most float64) scale {
	const widestLinear, levels = 10, 5
	if most > widestLinear*least {
		// Halving leaves room for a label under the lowest point.
		return scale{true, math.Floor(math.Log10(least / 2)), math.Ceil(math.Log10(most)), 1}
	}
	step := roundStep(most / levels)
	return scale{false, 0, step * math.Ceil(most/step), step}
}

func (s scale) y(value float64) float64 {
	if s.logarithmic {
		value = max(math.Log10(value), s.low)
	}
	return pixel(chartBottom - (chartBottom-chartTop)*(value-s.low)/(s.high-s.low))
}

func (s scale) ticks() (ticks []tick) {
	for n := range 1 + int(math.Round((s.high-s.low)/s.step)) {
		value := s.low + float64(n)*s.step
		if s.logarithmic {
			value = math.Pow(10, value)
		}
		ticks = append(ticks, tick{s.y(value), strconv.FormatFloat(value, 'f', -1, 32)})
	}
	return ticks
}
