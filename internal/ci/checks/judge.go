package checks

import (
	"fmt"
	"slices"
	"time"

	"github.com/interlock/interlock/internal/ci"
	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// clock counts only the time between two successful looks in a row, so that no
// outage, of the forge or of the server, brings a deadline nearer.
type clock struct {
	// watched is all such time, and quiet the part since anything was last under way.
	watched, quiet time.Duration
	last           time.Time
}

func (c *clock) tick(now time.Time, active bool) {
	if !c.last.IsZero() {
		c.watched, c.quiet = c.watched+now.Sub(c.last), c.quiet+now.Sub(c.last)
	}
	if c.last = now; active {
		c.quiet = 0
	}
}

func (c *clock) stop() { c.last = time.Time{} }

func noVerdict(format string, args ...any) ci.Result {
	return ci.Result{State: queue.BuildNoVerdict, Detail: oneLine(fmt.Sprintf(format, args...))}
}

func red(run forge.Run, what string) ci.Result {
	return ci.Result{State: queue.BuildRed, Detail: oneLine(fmt.Sprintf("the check %q %s", run.Name, what)), URL: run.URL}
}

// judge reads one look at a commit's runs.
func (b *build) judge(runs []forge.Run, c clock) ci.Result {
	unpassed := forge.Unpassed(b.Checks, runs)
	if len(unpassed) == 0 {
		result := ci.Result{State: queue.BuildGreen}
		for _, run := range runs {
			if run.URL != "" && b.names(run) && (result.URL == "" || run.URL < result.URL) {
				result.URL = run.URL
			}
		}
		return result
	}
	worst, mildest := unpassed[0], unpassed[len(unpassed)-1]
	late := b.Timeout > 0 && c.watched >= b.Timeout
	var result ci.Result
	switch {
	case worst.Conclusion == forge.Cancelled:
		result = noVerdict("the check %q was cancelled on CI's side; if that keeps happening, "+
			"look for a concurrency group or an auto-cancel setting that the queue's branches share", worst.Name)
		result.Cancelled, result.URL = true, worst.URL
	case worst.Conclusion == forge.TimedOut:
		result = red(worst, "timed out")
		result.TimedOut = true
	case worst.Conclusion == forge.Skipped || worst.Conclusion == forge.Neutral:
		result = red(worst, fmt.Sprintf("was %s, which ci.checks does not allow for it", worst.Conclusion))
	case worst.Conclusion.Ended():
		result = red(worst, "failed")
	case late && worst.Conclusion == forge.Pending:
		result = red(worst, fmt.Sprintf("was still running after %s", b.Timeout))
		result.TimedOut = true
	case late && worst.Conclusion == forge.Queued:
		result = noVerdict("the check %q was still waiting to start after %s", worst.Name, b.Timeout)
		result.URL = worst.URL
	case mildest.Conclusion == forge.Missing && (late || b.StartTimeout > 0 && c.quiet >= b.StartTimeout):
		result = noVerdict("the check %q never started on the branch %s; %s", mildest.Name, b.branch, reporters(runs))
	default:
		result = running
	}
	return result
}

func (b *build) names(run forge.Run) bool {
	return slices.ContainsFunc(b.Checks, func(c forge.Check) bool { return c.Matches(run.Name) })
}

// reporters shows a misspelt name for what it is.
func reporters(runs []forge.Run) string {
	if len(runs) == 0 {
		return "no check reported there, so see that CI runs on pushes to interlock/**"
	}
	names := make([]string, len(runs))
	for i, run := range runs {
		names[i] = fmt.Sprintf("%q", run.Name)
	}
	slices.Sort(names)
	return "those that reported are " + someOf(slices.Compact(names))
}
