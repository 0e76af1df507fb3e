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
	"sync"
	"time"

	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// patience is how long an event is tried. One that is always refused must not block the rest for ever.
const patience = 72 * time.Hour

// Controller is the deliver stage.
type Controller struct {
	consumer.Subscription
	queues pipeline.Queues
	lines  map[queue.Name][]*line
}

// line is one queue's way to one webhook.
type line struct {
	*Endpoint
	failures int
	failure  error
	retryAt  time.Time
}

// NewController makes the stage. There must be an endpoint for each of the queues' subscribers.
func NewController(queues pipeline.Queues, endpoints map[queue.WebhookName]*Endpoint) *Controller {
	c := &Controller{pipeline.Subscribe(pipeline.Deliver), queues, map[queue.Name][]*line{}}
	for name, q := range queues {
		for _, s := range q.Subscribers {
			c.lines[name] = append(c.lines[name], &line{Endpoint: endpoints[s.Name]})
		}
	}
	return c
}

// Process sends all that is waiting. It fails while any webhook does, and so is retried.
func (c *Controller) Process(ctx context.Context, delivery consumer.Delivery) error {
	q, lines := c.queues[delivery.Queue], c.lines[delivery.Queue]
	var senders sync.WaitGroup
	for _, l := range lines {
		if time.Now().Before(l.retryAt) {
			continue
		}
		senders.Go(func() {
			if l.failure = l.drain(ctx, q); l.failure != nil {
				l.retryAt = time.Now().Add(queue.Backoff(l.failures, 100*time.Millisecond, 5*time.Minute))
				l.failures++
			}
		})
	}
	senders.Wait()
	var failures []error
	for _, l := range lines {
		failures = append(failures, l.failure)
	}
	return errors.Join(failures...)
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
