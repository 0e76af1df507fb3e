package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// Requests reports on requests. If brief, it leaves out their dependencies, which
// in a full queue are most of the work.
func (r *Reader) Requests(requests []queue.Request, brief bool) ([]Request, error) {
	var carried, claimed []queue.BatchID
	for i := range requests {
		carried = append(carried, requests[i].Batch)
		if requests[i].Phase == queue.Claimed {
			claimed = append(claimed, requests[i].Batch)
		}
	}
	standings, err := r.tx.Standings(claimed)
	if err != nil {
		return nil, err
	}
	var dependencies map[queue.BatchID][]queue.RequestID
	if !brief {
		if dependencies, err = r.dependencies(carried); err != nil {
			return nil, err
		}
	}
	running := map[queue.BatchID][]queue.BuildID{}
	for _, b := range r.active {
		for _, id := range b.Batches {
			if b.State == queue.BuildRunning {
				running[id] = append(running[id], b.ID)
			}
		}
	}

	reports := make([]Request, len(requests))
	for i, in := range requests {
		out := Request{ID: r.q.Name.ID(in.Number), Queue: r.q.Name, Ref: in.Ref, Head: in.Head, State: State(in.Phase),
			Reason: in.Reason, Message: in.Message, Commit: in.Commit, DependsOn: append([]queue.RequestID{}, dependencies[in.Batch]...),
			Strategy: in.Strategy, Priority: in.Priority, AskedBy: in.Actor, AcceptedAt: in.AcceptedAt, EndedAt: in.EndedAt,
			Build: in.Build, DryRun: in.Phase == queue.Landed && in.Commit == ""}
		if in.Pull != nil {
			out.Pull = &Pull{in.Pull.Number, in.Pull.URL, in.Pull.Title}
		}
		if in.Phase == queue.Waiting {
			r.explainUnready(&out, in.Pull.Waits)
		} else if in.Phase.Live() {
			r.explainWait(&out, in.Phase, standings[in.Batch], running[in.Batch])
		}
		if out.Everything = in.Footprint.Cause; in.Footprint.Failed {
			sentence := out.Sentence()
			out.Message = sentence + "; it was taken to conflict with everything, because " + out.Everything + out.Message[len(sentence):]
		}
		reports[i] = out
	}
	return reports, nil
}

func (r *Reader) explainUnready(out *Request, waits []string) {
	out.State, out.Message = Queued, "being checked against the rules of "+r.q.Branch
	if len(waits) > 0 {
		out.Reason, out.Message = queue.NotReady, "waiting for "+strings.Join(waits, ", and for ")+"; it then joins the queue by itself"
	} else if r.hold != "" {
		out.Message = held + r.hold
	}
}

const held = "the queue is held, and tries again by itself: "

func (r *Reader) explainWait(out *Request, phase queue.Phase, batch storage.Standing, running []queue.BuildID) {
	out.State = Queued
	switch {
	case batch.State == queue.BatchMerging:
		out.State, out.Build = Landing, r.state.Landing.Build
		out.Message = fmt.Sprintf("green in build %d, and being pushed to %s", out.Build, r.q.Branch)
	case batch.Held:
		out.Message = "its push was refused: " + batch.Refusal.Words + "; it is tried again, and rejected only once another push has succeeded"
	case len(running) > 0:
		out.State, out.Build, out.Message = Testing, running[0], "in build "+join(running)
	case r.trunk.Tip().Health == queue.Red:
		out.Reason, out.Build = queue.TrunkRed, r.trunk.LastRedTrunk
		out.Message = "the trunk is red: " + r.redTrunk
	case batch.Built:
		out.State, out.Message = Testing, "between builds, or waiting for a dependency's verdict"
	case phase == queue.Claimed:
		out.Message = "waiting for a build"
	case phase == queue.Validated:
		out.Message = "waiting for room in the queue"
	default:
		out.Message = "being fetched and checked against " + r.q.Branch
	}
	if r.hold != "" {
		out.Message = held + r.hold
	} else if r.warning != "" && out.Reason == "" {
		out.Message += "; " + r.warning
	}
}

// dependencies maps batches to the requests of their dependencies.
func (r *Reader) dependencies(ids []queue.BatchID) (map[queue.BatchID][]queue.RequestID, error) {
	batches, err := r.tx.Batches(ids)
	if err != nil {
		return nil, err
	}
	var named []queue.BatchID
	for i := range batches {
		named = append(named, batches[i].Dependencies...)
	}
	slices.Sort(named)
	members, err := r.tx.Members(slices.Compact(named))
	if err != nil {
		return nil, err
	}
	names := make(map[queue.BatchID][]queue.RequestID, len(members))
	for id, numbers := range members {
		for _, n := range numbers {
			names[id] = append(names[id], r.q.Name.ID(n))
		}
	}
	found := make(map[queue.BatchID][]queue.RequestID, len(batches))
	for i := range batches {
		for _, id := range batches[i].Dependencies {
			found[batches[i].ID] = append(found[batches[i].ID], names[id]...)
		}
	}
	return found, nil
}

// join lists the first few of some things, and counts the rest.
func join[T ~string | ~int64](things []T) string {
	const shown = 6
	var words []string
	for _, thing := range things[:min(len(things), shown)] {
		words = append(words, fmt.Sprint(thing))
	}
	if len(things) > shown {
		words = append(words, fmt.Sprintf("and %d more", len(things)-shown))
	}
	return strings.Join(words, ", ")
}
