package sweep

import (
	"context"
	"fmt"
	"time"

	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

// watchForStall announces each stall once.
func watchForStall(ctx context.Context, q *pipeline.Queue) error {
	return q.Decide(ctx, func(d pipeline.Decision) error {
		state, err := d.State()
		if err != nil {
			return err
		}
		load, err := d.Load()
		if err != nil {
			return err
		}
		now, controls := time.Now(), &state.Controls
		stopped, _ := q.Stopped(&state, now)
		if stopped {
			controls.StoppedAt = now
		}
		// It is another stall only if something has happened since the last was announced.
		fresh := q.Stalled(&state, &load, now) && controls.StalledAt.Before(pipeline.FreeSince(&state, &load))
		if fresh {
			controls.StalledAt = now
		} else if !stopped {
			return nil
		}
		if err := d.PutState(&state); err != nil || !fresh {
			return err
		}
		reader, err := report.NewReader(d.Tx, q)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("The queue %s has stalled: nothing has landed or been rejected for %s, with %d in it", q.Name, report.Span(q.StallAfter), load.Joined)
		if cause := reader.Obstacle(); cause != "" {
			text += "; " + cause
		}
		q.Logger.Warn("the queue has stalled", "message", text)
		return q.Announce(d, queue.Event{ID: fmt.Sprint(q.Name, "/stall/", now.UnixMilli()), Kind: queue.EventStalled, At: now, Text: text})
	})
}
