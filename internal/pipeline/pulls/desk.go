// Package pulls is a queue's dealings with pull requests, in two stages.
//
// Intake reads the forge: commands become requests, a request that waits joins the
// queue once the forge's rules are met, and one that no longer meets them leaves.
// Tell writes to it: the comment, the status, and what is left to do after an end.
// They are apart so that a forge that will not be told holds nothing up.
//
// Both work from what is stored and what the forge shows now, never from the content
// of a webhook. So a forged, lost, late or repeated one changes only how soon they look.
package pulls

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// Desk is one queue's place on its forge.
type Desk struct {
	forge.Policy
	Forge forge.Forge
	Queue *pipeline.Queue
	// Trunks is the branches of all the queues for this repository. The queue of
	// the first answers the commands that are for none of them.
	Trunks []string
	Poll   time.Duration

	// Each stage has a memory of its own, which only saves calls.
	intake  intakeMemory
	writes  allowance
	landing landingMemory

	pace pace

	mu    sync.Mutex
	hints []forge.Hint
	bell  chan struct{}
}

// Desks finds a queue's desk; nil if it has no forge.
type Desks map[queue.Name]*Desk

// Controller is one of the two stages.
type Controller struct {
	consumer.Subscription
	desks   Desks
	process func(*Desk, context.Context) error
}

// NewIntake makes the stage that reads the forge.
func NewIntake(desks Desks) *Controller {
	return &Controller{pipeline.Subscribe(pipeline.Intake), desks, (*Desk).takeIn}
}

// NewTell makes the stage that writes to it.
func NewTell(desks Desks) *Controller {
	return &Controller{pipeline.Subscribe(pipeline.Tell), desks, (*Desk).tellAll}
}

// Process implements consumer.Controller.
func (c *Controller) Process(ctx context.Context, delivery consumer.Delivery) error {
	if desk := c.desks[delivery.Queue]; desk != nil {
		return c.process(desk, ctx)
	}
	return nil
}

func (k *Desk) rung() chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.bell == nil {
		k.bell = make(chan struct{}, 1)
	}
	return k.bell
}

// Hint has the forge looked at soon, and what the hint names read again.
func (k *Desk) Hint(hint forge.Hint) {
	const most = 1000
	k.mu.Lock()
	if len(k.hints) < most && !slices.Contains(k.hints, hint) {
		k.hints = append(k.hints, hint)
	}
	k.mu.Unlock()
	select {
	case k.rung() <- struct{}{}:
	default:
	}
}

func (k *Desk) takeHints() (hints []forge.Hint) {
	k.mu.Lock()
	defer k.mu.Unlock()
	hints, k.hints = k.hints, nil
	return hints
}

// Run signals intake at each poll, and for hints, until ctx ends. A burst of hints is one look.
func (k *Desk) Run(ctx context.Context) {
	polls := time.NewTicker(k.Poll)
	defer polls.Stop()
	for hinted := false; ; {
		if hinted || k.Queue.Topics.Leads(k.Queue.Name) {
			k.Queue.Wake(ctx, pipeline.Intake)
		}
		if pause(ctx, min(k.Poll/2, time.Second)) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-polls.C:
			hinted = false
			k.pace.due.Store(true)
		case <-k.rung():
			hinted = true
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// conversation is a thread with its requests, oldest first.
type conversation struct {
	queue.Thread
	requests []queue.Request
	// known is unset until the thread has been stored.
	known bool
}

func readConversation(tx *storage.Tx, n queue.PullNumber) (c conversation, err error) {
	if c.Thread, c.known, err = tx.Thread(n); err == nil {
		c.requests, err = tx.Requests(c.Requests)
	}
	return c, err
}

func (k *Desk) conversation(ctx context.Context, n queue.PullNumber) (conversation, error) {
	return storage.Read(ctx, k.Queue.Store, func(tx *storage.Tx) (conversation, error) { return readConversation(tx, n) })
}

// live is the request that has not ended; nil if there is none.
func (c *conversation) live() *queue.Request {
	if i := slices.IndexFunc(c.requests, func(r queue.Request) bool { return r.Phase.Live() }); i >= 0 {
		return &c.requests[i]
	}
	return nil
}

func editThread(d pipeline.Decision, n queue.PullNumber, edit func(*queue.Thread)) error {
	t, _, err := d.Thread(n)
	if err != nil {
		return err
	}
	edit(&t)
	return d.PutThread(&t)
}

func (k *Desk) editThread(ctx context.Context, n queue.PullNumber, edit func(*queue.Thread)) error {
	return k.Queue.Decide(ctx, func(d pipeline.Decision) error { return editThread(d, n, edit) })
}

// longLived reports whether a branch outlives its pull requests, as develop does. It is never
// rewritten or deleted, and what is for it is no stack.
func (k *Desk) longLived(ctx context.Context, branch string) (bool, error) {
	if slices.Contains(k.Trunks, branch) {
		return true, nil
	}
	return k.Forge.Protected(ctx, branch)
}
