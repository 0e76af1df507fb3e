// Package web is the dashboard. The server renders every page whole, from what api.Service says. A
// browser then keeps one stream open, on which it is sent the page again whenever it differs.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/queue"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxFormBytes = 64 << 10
)

type dashboard struct {
	service api.Service
	access  api.Access
	hub     *hub
}

// NewHandler serves the dashboard. It is to be mounted at the root.
func NewHandler(service api.Service, access api.Access) http.Handler {
	d := &dashboard{service: service, access: access, hub: newHub()}
	mux := http.NewServeMux()
	route := func(pattern string, needs config.Role, h handler) { mux.Handle(pattern, d.guard(needs, h)) }

	route("GET /{$}", config.Read, d.home)
	route("GET /queues/{queue}", config.Read, d.page(d.queuePage))
	route("GET /queues/{queue}/insights", config.Read, d.page(d.insightsPage))
	route("GET /queues/{queue}/builds/{build}", config.Read, d.page(d.buildPage))
	route("GET /queues/{queue}/builds/{build}/log", config.Read, d.wholeLog)
	route("GET /requests/{queue}/{number}", config.Read, d.page(d.requestPage))

	route("POST /requests/{queue}/{number}/cancel", config.Land, control(d.cancel))
	route("POST /requests/{queue}/{number}/retry", config.Land, control(d.retry))
	route("POST /requests/{queue}/{number}/priority", config.Land, control(d.prioritize))
	route("POST /queues/{queue}/pause", config.Admin, control(d.pause))
	route("POST /queues/{queue}/resume", config.Admin, control(d.resume))
	route("POST /queues/{queue}/messages/retry", config.Admin, control(d.retryMessage))

	route("POST /sign-in", anyone, d.signIn)
	route("POST /sign-out", anyone, signOut)
	route("GET /static/{file}", anyone, serveStatic)
	route("/", anyone, func(http.ResponseWriter, *http.Request, visitor) error {
		return &api.Error{Status: http.StatusNotFound, Message: "there is no such page"}
	})
	return mux
}

// A handler's error is shown to the visitor, so it must not have begun its answer.
type handler func(http.ResponseWriter, *http.Request, visitor) error

// guard lets only those with the role reach a handler, and puts any refusal in words.
func (d *dashboard) guard(needs config.Role, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)

		v, err := d.identify(r)
		switch {
		case err != nil:
		case needs != anyone && v.Role == anyone:
			askToSignIn(w, r)
		case !v.Role.Allows(needs):
			err = &api.Error{Status: http.StatusForbidden, Message: fmt.Sprintf("the token of %s has the role %s, and this needs %s", v.Actor, v.Role, needs)}
		case r.ParseForm() != nil:
			err = &api.Error{Status: http.StatusBadRequest, Message: "the form is malformed, or too long"}
		default:
			err = h(w, r, v)
		}
		if err != nil {
			status := http.StatusInternalServerError
			if refusal, ok := errors.AsType[*api.Error](err); ok {
				status = refusal.Status
			}
			show(w, status, v, problemPage{status, err.Error()})
		}
	}
}

// page serves what a loader reads: once or, with ?live, as a stream.
func (d *dashboard) page(load loader) handler {
	return func(w http.ResponseWriter, r *http.Request, v visitor) error {
		at, err := placeOf(r)
		if err != nil {
			return err
		}
		if wantsStream(r) {
			d.hub.stream(w, r, at, load, v.Role)
			return nil
		}
		p, err := load(r.Context(), at)
		if err == nil {
			show(w, http.StatusOK, v, p)
		}
		return err
	}
}

// place is all that a URL says of what to show. Viewers of one place share its reading.
type place struct {
	route  string
	queue  queue.Name
	number queue.RequestNumber
	build  queue.BuildID
}

func (p place) request() queue.RequestID { return p.queue.ID(p.number) }

func placeOf(r *http.Request) (place, error) {
	number, badNumber := optionalNumber(r.PathValue("number"))
	build, badBuild := optionalNumber(cmp.Or(r.PathValue("build"), r.Form.Get("build")))
	return place{r.Pattern, queue.Name(r.PathValue("queue")), queue.RequestNumber(number), queue.BuildID(build)}, errors.Join(badNumber, badBuild)
}

func optionalNumber(text string) (int64, error) {
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil && text != "" {
		return 0, &api.Error{Status: http.StatusNotFound, Message: fmt.Sprintf("%q is not a number", text)}
	}
	return int64(number), nil
}
