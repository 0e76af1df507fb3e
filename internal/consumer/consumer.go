// Package consumer carries messages between the stages, as a thin layer on the
// River job engine.
//
// Delivery is at least once, and partitioned by queue: one queue's messages on a
// topic are handled one at a time, oldest first, while other partitions run
// beside it. River neither orders nor serializes its jobs, so a message is not a
// job but a row, written in the transaction that decided to send it. A job
// drains one partition, and is enqueued by the message that finds it empty.
//
// Each queue has one leader among the replicas, to which its jobs go: that keeps a partition
// to one process, and the queue's mirror and caches warm. The lead moves when its holder hands
// it over with no stage at work, or has been deposed, after which it can write nothing.
package consumer

import (
	"context"
	"time"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// TopicKey names a topic.
type TopicKey = storage.Topic

// Delivery is one message, on its way to a controller. It only says where to
// look: a controller acts on stored state, so a repeat or a late one is harmless.
type Delivery struct {
	Queue queue.Name
	// Subject is the id of a request or a batch, as the topic has it. It is 0 for
	// a signal about the whole queue.
	Subject int64
}

// Controller is one stage.
type Controller interface {
	// Process acks by returning nil. An error is retried with backoff.
	Process(ctx context.Context, delivery Delivery) error
	Name() string
	TopicKey() TopicKey
	ConsumerGroup() string
}

// Abandoner is a Controller whose messages each carry some requests, which would
// be left hanging if one were set aside.
type Abandoner interface {
	// Abandon ends them, in the transaction that sets the message aside.
	Abandon(tx *storage.Tx, delivery Delivery, cause error) error
}

// Subscription gives a Controller its three names.
type Subscription struct {
	Topic TopicKey
	Group string
}

// Name is the stage's name, which is its topic's.
func (s Subscription) Name() string { return string(s.Topic) }

// TopicKey is the topic that the stage consumes.
func (s Subscription) TopicKey() TopicKey { return s.Topic }

// ConsumerGroup names the processes that share the topic's messages.
func (s Subscription) ConsumerGroup() string { return s.Group }

// PermanentError is one that no retry can cure. Its message is set aside at once.
type PermanentError struct{ Cause error }

func (e PermanentError) Error() string { return e.Cause.Error() }
func (e PermanentError) Unwrap() error { return e.Cause }

const (
	// maxFailures is how often a message about one subject may fail before it is
	// set aside. A signal is retried for as long as it takes: nothing waits
	// behind it, and an outage is no reason to give up on a whole queue.
	maxFailures = 30
	firstRetry  = 100 * time.Millisecond
	// slowestRetry is below the 5 s beyond which River hands a job to its scheduler.
	slowestRetry = 4 * time.Second
	// deliveriesPerAck lets a backlog share the cost of a commit.
	deliveriesPerAck = 64
)
