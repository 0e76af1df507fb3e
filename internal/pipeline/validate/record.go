package validate

import (
	"fmt"
	"slices"

	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
)

// record stores a finding that was made on the trunk's move seen. It reports
// false if the request must first wait for one that it is stacked on.
func record(d pipeline.Decision, f *finding, seen queue.Seq) (bool, error) {
	r, err := d.Request(f.request.Number)
	if err != nil || r.Phase != queue.Accepted {
		return true, err
	}
	if err := d.SetCommits(r.Number, f.trial.Commits); err != nil {
		return false, err
	}
	below, err := d.Below(&r)
	if err != nil {
		return false, err
	}
	if live := slices.DeleteFunc(slices.Clone(below), func(r queue.Request) bool { return !r.Phase.Live() }); len(live) >= queue.MaxStack {
		f.tooLarge = fmt.Sprintf("it is stacked on %d requests, and a stack can have %d; land it once some of those have", len(live), queue.MaxStack)
	}
	if f.tooLarge != "" {
		return true, d.Drop(queue.Rejected, queue.Outcome{Reason: queue.Unsupported, Message: f.tooLarge}, r.Number)
	}
	var heads []queue.Commit
	for _, parent := range below {
		heads = append(heads, parent.Head)
	}
	if !slices.Equal(heads, r.HeadsBelow) {
		// They bear on how it applies, so it is examined again.
		r.HeadsBelow = heads
		return true, d.PutRequest(&r)
	}
	r.Footprint, r.Analyzed, r.StackedOn, r.Author, r.Lines = f.footprint, seen, nil, f.trial.Author, f.trial.Diff.Lines
	for _, parent := range below {
		switch parent.Phase {
		case queue.Accepted:
			return false, nil
		case queue.Waiting:
			if r.Pull == nil {
				return false, nil
			}
			// That may take days, which it spends where it costs nothing.
			r.Phase = queue.Waiting
			return true, d.PutRequest(&r)
		case queue.Rejected, queue.Cancelled:
			return true, d.Drop(queue.Rejected, pipeline.StackFailed(d.Queue, &parent), r.Number)
		case queue.Validated, queue.Claimed:
			r.StackedOn = append(r.StackedOn, parent.Number)
		}
		// Its diff against the trunk hides whatever it undoes of the request below.
		r.Footprint = r.Footprint.Union(parent.Footprint)
	}

	trunk, err := d.Trunk()
	if err != nil {
		return false, err
	}
	// Otherwise the verdict may not hold, and the request's first build will find out.
	if final := len(r.StackedOn) == 0 && trunk.Tip().Seq == seen; f.verdict != nil && final {
		stack, err := d.Stack(r.Stack)
		switch {
		case err != nil:
			return false, err
		case f.verdict.Reason != queue.AlreadyApplied:
			return true, d.Drop(queue.Rejected, *f.verdict, r.Number)
		case len(stack) == 1 || len(f.trial.Commits) == 0:
			return true, d.Finish(&r, queue.Landed, *f.verdict)
		}
	}

	circular, err := closesCircle(d, &r)
	if err != nil {
		return false, err
	}
	if circular {
		return true, d.Drop(queue.Rejected, queue.Outcome{Reason: queue.Unsupported,
			Message: "its stack would have to land both before and after another request; cancel them, and land them all as one stack"}, r.Number)
	}
	r.Phase = queue.Validated
	return true, d.PutRequest(&r)
}

// closesCircle reports whether a request is stacked on one from another stack
// that must in turn wait for this request's stack.
func closesCircle(d pipeline.Decision, r *queue.Request) (bool, error) {
	visited := map[queue.RequestNumber]bool{}
	var reaches func(from *queue.Request) (bool, error)
	reaches = func(from *queue.Request) (bool, error) {
		parents, err := d.Requests(from.StackedOn)
		if err != nil {
			return false, err
		}
		for _, parent := range parents {
			if !parent.Phase.Live() || parent.Stack == from.Stack || visited[parent.Stack] {
				continue
			}
			if parent.Stack == r.Stack {
				return true, nil
			}
			visited[parent.Stack] = true
			members, err := d.Stack(parent.Stack)
			if err != nil {
				return false, err
			}
			for i := range members {
				if found, err := reaches(&members[i]); found || err != nil {
					return found, err
				}
			}
		}
		return false, nil
	}
	return reaches(r)
}
