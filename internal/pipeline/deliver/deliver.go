// Package deliver sends events to the outgoing webhooks, at least once, and to each in order.
//
// It is its own stage because the other side may be down for days. An event is a row
// for each webhook until that one has taken it, so none waits for another, and no
// other stage waits for any.
package deliver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// patience is how long an event is tried. One that is always refused must not block the rest for ever.
const patience = 72 * time.Hour

// Controller is the deliver stage of one webhook.
type Controller struct {
	consumer.Subscription
	queues pipeline.Queues
	lines  map[queue.Name]*line
}

// line is one queue's way to one webhook.
type line struct {
	*Endpoint
	failures int
	failure  error
	retryAt  time.Time
}

// NewController makes the stage.
func NewController(queues pipeline.Queues, endpoint *Endpoint) *Controller {
	c := &Controller{pipeline.Subscribe(pipeline.Deliver(endpoint.name)), queues, map[queue.Name]*line{}}
	for name := range queues {
		c.lines[name] = &line{Endpoint: endpoint}
	}
	return c
}

// Process sends all that is waiting. It fails while the webhook does, and leaves it alone for longer each time.
func (c *Controller) Process(ctx context.Context, delivery consumer.Delivery) error {
	l := c.lines[delivery.Queue]
	if time.Now().Before(l.retryAt) {
		return l.failure
	}
	if l.failure = l.drain(ctx, c.queues[delivery.Queue]); l.failure != nil {
		l.retryAt = time.Now().Add(queue.Backoff(l.failures, 100*time.Millisecond, 5*time.Minute))
		l.failures++
	}
	return l.failure
}

// Adopt is for a queue's new leader, whose config may have other webhooks than the last one's.
func Adopt(d pipeline.Decision, q *pipeline.Queue) error {
	err := d.DropMessages(pipeline.DeliverPrefix)
	for _, s := range q.Subscribers {
		err = errors.Join(err, d.Signal(pipeline.Deliver(s.Name)))
	}
	return err
}

func (l *line) drain(ctx context.Context, q *pipeline.Queue) error {
	const atATime = 50
	for {
		waiting, err := storage.Read(ctx, q.Store, func(tx *storage.Tx) ([]queue.Delivery, error) { return tx.Deliveries(l.name, atATime) })
		if err != nil || len(waiting) == 0 {
			return err
		}
		for _, d := range waiting {
			if err := l.send(ctx, q, &d.Event); err != nil {
				if ctx.Err() != nil || time.Since(d.Event.At) < patience {
					return fmt.Errorf("the webhook %s: %w", l.name, err)
				}
				q.Logger.Error("an event was given up on", "webhook", l.name, "event", d.Event.ID, "error", err)
			}
			l.failures = 0
			if err := q.Store.Update(ctx, func(tx *storage.Tx) error { return tx.DropDelivery(d.ID) }); err != nil {
				return err
			}
		}
	}
}
