package web

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/interlock/interlock/internal/queue"
)

// order is one use of a control.
type order struct {
	place
	actor queue.Actor
	form  url.Values
}

// control carries out an order, and sends the visitor to the page that shows its effect.
func control(do func(context.Context, order) (next string, err error)) handler {
	return func(w http.ResponseWriter, r *http.Request, v visitor) error {
		at, err := placeOf(r)
		if err != nil {
			return err
		}
		next, err := do(r.Context(), order{at, v.Actor, r.PostForm})
		if err == nil {
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
		return err
	}
}

func queuePath(name queue.Name) string      { return "/queues/" + string(name) }
func requestPath(id queue.RequestID) string { return "/requests/" + string(id) }

func (d *dashboard) cancel(ctx context.Context, o order) (string, error) {
	_, err := d.service.Cancel(ctx, o.actor, o.request())
	return requestPath(o.request()), err
}

func (d *dashboard) retry(ctx context.Context, o order) (string, error) {
	again, err := d.service.Retry(ctx, o.actor, o.request())
	if len(again) != 1 {
		return queuePath(o.queue), err // where a whole stack can be seen
	}
	return requestPath(again[0].ID), err
}

func (d *dashboard) prioritize(ctx context.Context, o order) (string, error) {
	_, err := d.service.Prioritize(ctx, o.actor, o.request(), queue.Priority(o.form.Get("priority")))
	return requestPath(o.request()), err
}

func (d *dashboard) pause(ctx context.Context, o order) (string, error) {
	_, err := d.service.Pause(ctx, o.actor, o.queue, strings.TrimSpace(o.form.Get("reason")))
	return queuePath(o.queue), err
}

func (d *dashboard) resume(ctx context.Context, o order) (string, error) {
	_, err := d.service.Resume(ctx, o.actor, o.queue)
	return queuePath(o.queue), err
}

func (d *dashboard) retryMessage(ctx context.Context, o order) (string, error) {
	subject, err := optionalNumber(o.form.Get("subject"))
	if err == nil {
		_, err = d.service.RetryMessage(ctx, o.actor, o.queue, o.form.Get("topic"), subject)
	}
	return queuePath(o.queue), err
}
