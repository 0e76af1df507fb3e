package sim

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/interlock/interlock/internal/queue"
)

// Workload is a stream of changes and the CI that builds them.
type Workload struct {
	Name   string `json:"name"`
	Budget int    `json:"budget"`
	// FlakyBuilds numbers the builds, from 1 as they start, that fail whatever they hold.
	FlakyBuilds []int    `json:"flaky_builds"`
	Changes     []Change `json:"changes"`
}

// Change is one request to land. Changes are listed in order of arrival, and
// named by their index.
type Change struct {
	ID       int            `json:"id"`
	Arrive   Seconds        `json:"arrive_s"`
	Keys     []queue.Key    `json:"keys"`
	Author   string         `json:"author"`
	Lines    int            `json:"lines"`
	Expected Seconds        `json:"expected_s"`
	Priority queue.Priority `json:"priority,omitempty"`
	// StackedOn is the earlier changes that its history holds.
	StackedOn []int `json:"stacked_on,omitempty"`

	// The planner never sees the fields below.

	// Build is how long a build that holds it takes, at the least.
	Build  Seconds `json:"build_s"`
	Broken bool    `json:"broken,omitempty"`
	// BreaksWith is the earlier changes that it fails together with.
	BreaksWith []int `json:"breaks_with,omitempty"`
	// Needs is the earlier changes that it fails without.
	Needs []int `json:"needs,omitempty"`
	// MergeConflicts is the earlier changes that git cannot combine it with.
	MergeConflicts []int `json:"merge_conflicts,omitempty"`
	// Fixes is set if it mends a broken trunk.
	Fixes bool `json:"fixes,omitempty"`
}

// Seconds is a length of virtual time, or a moment counted from the start.
type Seconds float64

func (s Seconds) duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// ReadWorkload decodes a workload's JSON.
func ReadWorkload(r io.Reader) (*Workload, error) {
	var w Workload
	if err := json.NewDecoder(r).Decode(&w); err != nil {
		return nil, fmt.Errorf("read the workload: %w", err)
	}
	return &w, w.Validate()
}

// Validate names the first field that makes no sense.
func (w *Workload) Validate() error {
	if w.Budget < 1 {
		return fmt.Errorf("budget is %d: it must be at least 1", w.Budget)
	}
	for i, c := range w.Changes {
		notEarlier := func(other int) bool { return other < 0 || other >= i }
		switch {
		case c.ID != i:
			return fmt.Errorf("changes[%d].id is %d: it must be the change's index", i, c.ID)
		case c.Arrive < 0 || i > 0 && c.Arrive < w.Changes[i-1].Arrive:
			return fmt.Errorf("changes[%d].arrive_s is %v: changes must be in order of arrival, from 0", i, c.Arrive)
		case c.Build <= 0:
			return fmt.Errorf("changes[%d].build_s is %v: it must be positive", i, c.Build)
		case slices.ContainsFunc(slices.Concat(c.StackedOn, c.BreaksWith, c.Needs, c.MergeConflicts), notEarlier):
			return fmt.Errorf("changes[%d]: stacked_on, breaks_with, needs and merge_conflicts must name earlier changes", i)
		}
	}
	return nil
}

// trunkTime is how long a build of the trunk alone takes: the median of the
// changes that are not broken.
func (w *Workload) trunkTime() Seconds {
	var times []Seconds
	for _, c := range w.Changes {
		if !c.Broken {
			times = append(times, c.Build)
		}
	}
	if len(times) == 0 {
		for _, c := range w.Changes {
			times = append(times, c.Build)
		}
	}
	if len(times) == 0 {
		return 1
	}
	slices.Sort(times)
	return times[(len(times)-1)/2]
}
