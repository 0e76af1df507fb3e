package report

import (
	"fmt"
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// Request reports on one request, with its history and those that it blocks.
func (r *Reader) Request(n queue.RequestNumber) (Request, error) {
	stored, err := r.tx.Requests([]queue.RequestNumber{n})
	if err != nil {
		return Request{}, err
	}
	reports, err := r.Requests(stored, false)
	if err != nil {
		return Request{}, err
	}
	in, out := &stored[0], reports[0]

	dependents, err := r.tx.Dependents(in.Batch)
	if err != nil {
		return out, err
	}
	blocked, err := r.tx.RequestsOf(dependents...)
	if err != nil {
		return out, err
	}
	for _, other := range blocked {
		if other.Phase.Live() {
			out.Blocks = append(out.Blocks, r.q.Name.ID(other.Number))
		}
	}

	actions, err := r.tx.Actions(n)
	if err != nil {
		return out, err
	}
	for _, a := range actions {
		out.History = append(out.History, Event{At: a.At, Actor: a.Actor, Text: fmt.Sprintf("%s asked to %s it", a.Actor, a.Verb)})
	}
	builds, err := r.tx.BuildsHolding(in.Batch)
	if err != nil {
		return out, err
	}
	for i := range builds {
		event, err := r.buildEvent(&builds[i], n)
		if err != nil {
			return out, err
		}
		out.History = append(out.History, event)
	}
	slices.SortStableFunc(out.History, func(a, b Event) int { return a.At.Compare(b.At) })
	if out.State.Ended() {
		out.History = append(out.History, Event{At: out.EndedAt, Text: out.Sentence()})
	}
	return out, nil
}

func (r *Reader) buildEvent(b *queue.Build, subject queue.RequestNumber) (Event, error) {
	held, err := r.tx.RequestsOf(b.Batches...)
	var others []string
	for _, other := range held {
		if other.Number != subject {
			others = append(others, other.Ref)
		}
	}
	company := "by itself"
	if len(others) > 0 {
		company = "with " + join(others)
	}
	result := string(b.State)
	switch b.State {
	case queue.BuildRed:
		result = "red: " + b.Detail
	case queue.BuildNoVerdict:
		result = "no verdict: " + b.Detail
	}
	return Event{At: b.StartedAt, Build: b.ID, Result: b.State, URL: b.URL, Text: fmt.Sprintf("build %d, %s: %s", b.ID, company, result)}, err
}
