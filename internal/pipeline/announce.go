package pipeline

import (
	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/queue"
)

// DeliverPrefix starts the topic of each webhook.
const DeliverPrefix = "deliver-"

// Deliver is the topic of one webhook, which has its own so that it waits for no other.
func Deliver(name queue.WebhookName) consumer.TopicKey {
	return consumer.TopicKey(DeliverPrefix + name)
}

// Announce has an event delivered to the webhooks that want it, if the decision commits.
func (q *Queue) Announce(d Decision, e queue.Event) error {
	for _, s := range q.Subscribers {
		if !s.Wants(&e) {
			continue
		}
		if err := d.AddDelivery(queue.Delivery{Webhook: s.Name, Event: e}); err != nil {
			return err
		}
		if err := d.Signal(Deliver(s.Name)); err != nil {
			return err
		}
	}
	return nil
}

// Page is the address of a request on the dashboard or, for 0, of the queue. It is empty if the server has none.
func (q *Queue) Page(n queue.RequestNumber) string {
	switch {
	case q.PublicURL == "":
		return ""
	case n == 0:
		return q.PublicURL + "/queues/" + string(q.Name)
	}
	return q.PublicURL + "/requests/" + string(q.Name.ID(n))
}
