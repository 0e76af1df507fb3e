package pulls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/pipeline/accept"
	"github.com/interlock/interlock/internal/queue"
)

const (
	// commandLife is how long a comment stays a command, for a queue that was not running.
	commandLife = 24 * time.Hour
	// recordLag is how long the forge's record of pushes is given to catch up.
	recordLag = 15 * time.Second
)

// errNotYet leaves a command for the next look.
var errNotYet = errors.New("not yet")

// order is a command, and the event that gave it.
type order struct {
	command
	forge.Event
	// standing marks a bot's label, which asks for each head that the bot pushes.
	standing bool
}

func (k *Desk) isLabel(label forge.Label) bool {
	return strings.EqualFold(string(label), string(k.Label))
}

func (k *Desk) labelled(p *forge.Pull) bool { return slices.ContainsFunc(p.Labels, k.isLabel) }

func (k *Desk) isBot(u forge.User) bool {
	return slices.ContainsFunc(k.Bots, func(login string) bool { return strings.EqualFold(login, u.Login) })
}

// hear carries out a pull request's new commands, in order, and reports whether none is left.
func (k *Desk) hear(ctx context.Context, listed *forge.Pull, noticed time.Time) (bool, error) {
	events, err := k.Forge.Events(ctx, listed)
	if err != nil {
		return false, err
	}
	c, err := k.conversation(ctx, listed.Number)
	if err != nil {
		return false, err
	}
	orders, void := k.newOrders(&c, listed, events)
	if len(orders) > 0 {
		// The events were judged against the listed head.
		p, err := k.Forge.Pull(ctx, listed.Number)
		if err != nil || p.Head != listed.Head || p.Base != listed.Base || p.State != forge.Open {
			return false, err
		}
		for _, o := range orders {
			if o.Sight == forge.Unsure && c.Head == p.Head && c.Base == p.Base {
				o.Sight = forge.Current // the queue itself saw it so, before the event
			}
			if err := k.obey(ctx, &p, o, time.Since(noticed) < recordLag); err != nil {
				return false, ignoring(err, errNotYet)
			}
		}
	}
	if len(void) == 0 && c.Head == listed.Head && c.Base == listed.Base {
		return true, nil
	}
	return true, k.editThread(ctx, listed.Number, func(t *queue.Thread) {
		t.Heard, t.Head, t.Base = append(t.Heard, void...), listed.Head, listed.Base
	})
}

func ignoring(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// newOrders picks the commands that have not been dealt with, and those of them that no longer count.
func (k *Desk) newOrders(c *conversation, p *forge.Pull, events []forge.Event) (orders []order, void []string) {
	for i, e := range events {
		o, later := order{Event: e}, events[i+1:]
		var isCommand, counts bool
		if e.Label != "" {
			o.verb, isCommand = queue.AskLand, k.isLabel(e.Label)
			counts = k.labelled(p) && !slices.ContainsFunc(later, func(e forge.Event) bool { return k.isLabel(e.Label) })
			o.standing = k.isBot(e.User) && k.isBot(p.Author) && !p.Fork
		} else if !isOurs(e) {
			o.command, isCommand = parseCommand(e.Text)
			// With no thread, as after the data was lost, what the queue has answered is over.
			counts = time.Since(e.At) < commandLife && (c.known || !slices.ContainsFunc(later, isOurs))
		}
		heard := slices.Contains(c.Heard, string(e.ID))
		switch {
		case !isCommand:
		case counts && (!heard || o.standing && !slices.Contains(c.Spent, p.Head)):
			orders = append(orders, o)
		case !heard && e.Label == "":
			void = append(void, string(e.ID))
		}
	}
	return orders, void
}

// obey deals with one command, once.
func (k *Desk) obey(ctx context.Context, p *forge.Pull, o order, patient bool) error {
	stack, trunk, err := k.stackOf(ctx, p)
	if err != nil {
		return err
	}
	c, err := k.conversation(ctx, p.Number)
	if err != nil {
		return err
	}
	answers := trunk == k.Queue.Branch || !slices.Contains(k.Trunks, trunk) && k.Trunks[0] == k.Queue.Branch
	if !answers && (o.verb != queue.AskCancel || c.live() == nil) {
		return k.answer(ctx, p, o, "")
	}
	if !o.standing {
		allowed, err := k.Forge.CanWrite(ctx, o.User)
		if err != nil {
			return err
		}
		if !allowed {
			return k.turnAway(ctx, p, o, &c)
		}
	}
	if o.verb == queue.AskCancel {
		return k.cancel(ctx, p, o, c.live())
	}
	saw := o.standing || o.Sight == forge.Current && o.head == "" || o.head != "" && strings.HasPrefix(string(p.Head), o.head)
	switch {
	case o.problem != "":
		return k.answer(ctx, p, o, o.problem)
	case trunk != k.Queue.Branch:
		return k.answer(ctx, p, o, fmt.Sprintf("there is no queue for %s; there is one for %s", trunk, strings.Join(k.Trunks, ", ")))
	case !saw && o.Sight == forge.Unsure && o.head == "" && patient:
		return errNotYet
	case !saw && o.Sight == forge.Unsure && o.head == "":
		return k.answer(ctx, p, o, fmt.Sprintf("the queue cannot tell whether %s was pushed before or after that command; look at it, and ask again", p.Head.Short()))
	case !saw:
		return k.answer(ctx, p, o, fmt.Sprintf("the pull request has changed since the head that the command was for; look at %s, and ask again", p.Head.Short()))
	}
	ask := accept.Ask{Strategy: o.strategy, Priority: o.priority, Actor: queue.Actor(o.User.Login), Stack: true}
	_, err = k.ask(ctx, ask, [][]forge.Pull{stack}, &o)
	if refusal, refused := errors.AsType[accept.RefusedError](err); refused && !errors.Is(err, errNotYet) {
		return k.answer(ctx, p, o, refusal.Error())
	}
	return err
}

// turnAway answers someone with no write access, once, so that they cannot spend the queue's quota.
func (k *Desk) turnAway(ctx context.Context, p *forge.Pull, o order, c *conversation) error {
	const told = "turned away"
	if slices.Contains(c.Heard, told) {
		return k.answer(ctx, p, o, "")
	}
	return k.answer(ctx, p, o, "that takes write access to the repository, which "+o.User.Login+" does not have", told)
}

func (k *Desk) cancel(ctx context.Context, p *forge.Pull, o order, r *queue.Request) error {
	if r == nil {
		return k.answer(ctx, p, o, "there is nothing to cancel: it is not in the queue")
	}
	err := accept.Cancel(ctx, k.Queue, r.Number, queue.Actor(o.User.Login))
	if refusal, refused := errors.AsType[accept.RefusedError](err); refused {
		return k.answer(ctx, p, o, refusal.Error())
	}
	if err != nil {
		return err
	}
	return k.answer(ctx, p, o, "")
}

// answer marks a command as dealt with, and has a reply posted if there is one.
func (k *Desk) answer(ctx context.Context, p *forge.Pull, o order, reply string, marks ...string) error {
	return k.Queue.Decide(ctx, func(d pipeline.Decision) error {
		return editThread(d, p.Number, func(t *queue.Thread) {
			if o.markHeard(t, p.Head); reply != "" {
				t.Replies = append(t.Replies, queue.Reply{To: string(o.ID), Text: reply, Unlabel: o.Label != "" && !o.standing})
			}
			t.Heard = append(t.Heard, marks...)
		})
	})
}

func (o *order) markHeard(t *queue.Thread, head queue.Commit) {
	if !slices.Contains(t.Heard, string(o.ID)) {
		t.Heard = append(t.Heard, string(o.ID))
	}
	if o.standing {
		spend(t, head)
	}
}

func spend(t *queue.Thread, head queue.Commit) {
	const most = 20
	if !slices.Contains(t.Spent, head) {
		t.Spent = append(t.Spent[max(len(t.Spent)-most, 0):], head)
	}
}
