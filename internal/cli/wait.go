package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/report"
)

const (
	// patience is how long a command goes on without its server, or run without its remote.
	patience = time.Minute
	// A look at the queue comes soon at first, and less often as the wait grows.
	fastestLook, slowestLook = 15 * time.Millisecond, 250 * time.Millisecond
)

// watch follows some requests of one queue.
type watch struct {
	service  api.Service
	requests []report.Request
	queue    report.Queue
	progress *progress
	// thorough also waits for the verdict on a trunk that is an untested combination.
	thorough, saidSo bool
	// amend, if set, corrects each report with what only the caller knows.
	amend func(*report.Request)
}

// wait returns once every request has ended, or enough says to stop. It outlasts a server's restart.
func (w *watch) wait(ctx context.Context, enough func() bool) error {
	defer w.progress.close()
	started, answered := time.Now(), time.Now()
	for {
		asked := time.Now()
		switch err := w.refresh(ctx, true); {
		case err == nil:
			answered = time.Now()
			w.progress.show(&w.queue, w.requests)
			if w.done() || enough() {
				return nil
			}
		case !errors.As(err, new(*api.NoAnswerError)) || time.Since(answered) > patience:
			return err
		case ctx.Err() == nil:
			w.progress.notify(fmt.Sprintf("The server does not answer; waiting up to %s for it to come back.", patience))
		}
		// Watching may take a twentieth of the time, and add a twentieth to the wait.
		const share = 20
		pause := min(max(time.Since(started)/share, fastestLook), slowestLook)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(pause, min(share*time.Since(asked), time.Second))):
		}
	}
}

func (w *watch) done() bool {
	if slices.ContainsFunc(w.requests, func(r report.Request) bool { return !r.State.Ended() }) {
		return false
	}
	waits := w.thorough && w.queue.Untested
	if waits && !w.saidSo {
		w.saidSo = true
		w.progress.notify("No build has run this combination of landings; building the trunk to be sure.")
	}
	return !waits
}

// refresh reads the queue, and the live requests in brief or else all of them in full.
func (w *watch) refresh(ctx context.Context, brief bool) error {
	filter := api.Filter{Queue: w.requests[0].Queue, Brief: brief}
	var places []int
	for i := range w.requests {
		if brief && w.requests[i].State.Ended() {
			continue
		}
		_, number, err := w.requests[i].ID.Split()
		if err != nil {
			return err
		}
		places, filter.Numbers = append(places, i), append(filter.Numbers, int64(number))
	}
	if len(places) > 0 {
		fresh, err := w.service.Requests(ctx, filter)
		if err != nil {
			return err
		}
		for i, place := range places {
			w.requests[place] = fresh[i]
			if w.amend != nil {
				w.amend(&w.requests[place])
			}
		}
	}
	queues, err := w.service.Queues(ctx)
	for _, q := range queues {
		if q.Name == filter.Queue {
			w.queue = q
		}
	}
	return err
}

// verdict is the error that gives the exit status for how the requests stand.
func verdict(requests []report.Request) error {
	if slices.ContainsFunc(requests, func(r report.Request) bool { return r.State != report.Landed }) {
		return notLanded{}
	}
	return nil
}
