package web

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/report"
)

type insightsPage struct {
	report.Insights
	Landings, Waits chart
	// Worst is the batches of the worst bottleneck.
	Worst int
}

func (p *insightsPage) heading() heading {
	return heading{Template: "insights", Title: fmt.Sprintf("Insights of %s", p.Queue), Queue: p.Queue, Live: true}
}

// NewestFirst is the days, for a table.
func (p *insightsPage) NewestFirst() []report.Day {
	days := slices.Clone(p.Days)
	slices.Reverse(days)
	return days
}

// chart has a column for each day, with a solid bar before a striped one.
type chart struct {
	Top, Middle string
	First, Last string
	Columns     []column
}

// column is measured in percent of its chart.
type column struct {
	Title          string
	X, Width       float64
	Solid, Striped float64
}

func (d *dashboard) insightsPage(ctx context.Context, at place) (page, error) {
	in, err := d.service.Insights(ctx, at.queue)
	p := &insightsPage{Insights: in}
	for _, b := range in.Bottlenecks {
		p.Worst = max(p.Worst, b.Batches)
	}
	p.Landings = newChart(in.Days, func(n float64) string { return strconv.Itoa(int(n)) },
		func(d report.Day) (float64, float64, string) {
			return float64(d.Landed), float64(d.Landed + d.Rejected), fmt.Sprintf("%d landed, %d rejected", d.Landed, d.Rejected)
		})
	p.Waits = newChart(in.Days, roundSpan, func(d report.Day) (float64, float64, string) {
		return d.WaitP50, d.WaitP95, fmt.Sprintf("p50 %s, p95 %s", span(d.WaitP50), span(d.WaitP95))
	})
	return p, err
}

func newChart(days []report.Day, label func(float64) string, measure func(report.Day) (solid, striped float64, text string)) chart {
	most := 1.0
	for _, day := range days {
		_, striped, _ := measure(day)
		most = max(most, striped)
	}
	top := 2 * roundUp(most/2)
	c := chart{Top: label(top), Middle: label(top / 2)}
	const fill, widest = 0.72, 8
	step := 100 / float64(len(days))
	width := min(fill*step, widest)
	for i, day := range days {
		solid, striped, text := measure(day)
		c.Last = day.Date.UTC().Format("2 Jan")
		c.First = cmp.Or(c.First, c.Last)
		c.Columns = append(c.Columns, column{Title: c.Last + ": " + text,
			X: step*float64(i) + (step-width)/2, Width: width, Solid: 100 * solid / top, Striped: 100 * striped / top})
	}
	return c
}

func roundSpan(seconds float64) string {
	return strings.NewReplacer(" 00s", "", " 00m", "").Replace(span(seconds))
}

// roundUp gives a number that is round both as a count and as seconds.
func roundUp(n float64) float64 {
	for _, step := range []float64{1, 5, 10, 60, 300, 1800} {
		if n <= 6*step {
			return step * math.Ceil(n/step)
		}
	}
	return 3600 * math.Ceil(n/3600)
}
