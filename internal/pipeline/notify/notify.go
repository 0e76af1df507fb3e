// Package notify tells the world that a request has ended, in the server's log and
// metrics, and by the outgoing webhooks.
//
// It is its own stage so that telling is never part of deciding. The transaction
// that ends a request only publishes its number here, and however slow or broken
// the telling is, no other stage waits for it.
package notify

import (
	"context"
	"fmt"
	"strings"

	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// Controller is the notify stage.
type Controller struct {
	consumer.Subscription
	queues pipeline.Queues
}

// NewController makes the stage.
func NewController(queues pipeline.Queues) *Controller {
	return &Controller{pipeline.Subscribe(pipeline.Notify), queues}
}

// Process reports one request.
func (c *Controller) Process(ctx context.Context, delivery consumer.Delivery) error {
	q := c.queues[delivery.Queue]
	r, err := storage.Read(ctx, q.Store, func(tx *storage.Tx) (queue.Request, error) { return tx.Request(queue.RequestNumber(delivery.Subject)) })
	if err != nil {
		return err
	}
	sentence, _, _ := strings.Cut(r.Message, "\n")
	q.Logger.Info("request "+string(r.Phase), "request", q.Name.ID(r.Number), "ref", r.Ref, "reason", r.Reason,
		"commit", r.Commit, "asked_by", r.Actor, "message", sentence)
	if kind := queue.EventKind(r.Phase); r.Phase != queue.Cancelled && len(q.Subscribers) > 0 && !q.DryRun {
		// A number is given out again after a restore, so it is not enough.
		id := fmt.Sprint(q.Name.ID(r.Number), "/", kind, "/", r.EndedAt.UnixMilli())
		event := queue.Event{ID: id, Kind: kind, At: r.EndedAt, Request: r.Number, Commit: r.Commit, Text: describe(q, &r, sentence)}
		if err := q.Decide(ctx, func(d pipeline.Decision) error { return q.Announce(d, event) }); err != nil {
			return err
		}
	}
	q.Metrics.RequestEnded(q.Name, &r)
	return nil
}

func describe(q *pipeline.Queue, r *queue.Request, sentence string) string {
	name := pipeline.Describe(q.Name, r)
	if r.Pull != nil {
		name += ", " + r.Pull.Title + ","
	}
	if r.Phase == queue.Rejected {
		return name + " was rejected: " + sentence
	}
	if r.Reason == queue.AlreadyApplied {
		return name + " had nothing new: " + sentence
	}
	return name + " " + sentence
}
