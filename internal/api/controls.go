package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

// Reprioritize is a request's new priority.
type Reprioritize struct {
	Priority queue.Priority `json:"priority" doc:"low, normal, high or hotfix."`
}

// PauseReason is why a queue is paused.
type PauseReason struct {
	Reason string `json:"reason,omitempty" maxLength:"1000"`
}

type priorityInput struct {
	Queue  queue.Name          `path:"queue"`
	Number queue.RequestNumber `path:"number"`
	Body   Reprioritize
}

type pauseInput struct {
	Queue queue.Name `path:"queue"`
	Body  *PauseReason
}

type freezeInput struct {
	Queue queue.Name `path:"queue"`
	Body  Window
}

type freezePath struct {
	Queue  queue.Name     `path:"queue"`
	Freeze queue.FreezeID `path:"freeze"`
}

type messagePath struct {
	Queue   queue.Name `path:"queue"`
	Topic   string     `path:"topic"`
	Subject int64      `path:"subject"`
}

// handleQueue adds a route that reads something of one queue.
func handleQueue[Out any](api huma.API, id, path, summary string, read func(context.Context, queue.Name) (Out, error)) {
	handle(api, route{id, http.MethodGet, "/queues/{queue}" + path, config.Read, summary},
		func(ctx context.Context, _ queue.Actor, in *queuePath) (Out, error) { return read(ctx, in.Queue) })
}

func handleControls(api huma.API, controls Controls) {
	handle(api, route{"retry-request", http.MethodPost, "/requests/{queue}/{number}/retry", config.Land, "Queue a rejected or cancelled request again"},
		func(ctx context.Context, actor queue.Actor, in *requestPath) ([]report.Request, error) {
			return controls.Retry(ctx, actor, in.Queue.ID(in.Number))
		})
	handle(api, route{"prioritize-request", http.MethodPost, "/requests/{queue}/{number}/priority", config.Land, "Change a request's priority"},
		func(ctx context.Context, actor queue.Actor, in *priorityInput) (report.Request, error) {
			return controls.Prioritize(ctx, actor, in.Queue.ID(in.Number), in.Body.Priority)
		})
	handle(api, route{"pause-queue", http.MethodPost, "/queues/{queue}/pause", config.Admin, "Stop all but hotfixes"},
		func(ctx context.Context, actor queue.Actor, in *pauseInput) (report.Queue, error) {
			if in.Body == nil {
				in.Body = new(PauseReason)
			}
			return controls.Pause(ctx, actor, in.Queue, in.Body.Reason)
		})
	handle(api, route{"resume-queue", http.MethodPost, "/queues/{queue}/resume", config.Admin, "End a pause"},
		func(ctx context.Context, actor queue.Actor, in *queuePath) (report.Queue, error) {
			return controls.Resume(ctx, actor, in.Queue)
		})
	handleQueue(api, "list-freezes", "/freezes", "List the freezes that are on or yet to come", controls.Freezes)
	handle(api, route{"add-freeze", http.MethodPost, "/queues/{queue}/freezes", config.Admin, "Add a freeze"},
		func(ctx context.Context, actor queue.Actor, in *freezeInput) ([]report.Freeze, error) {
			return controls.Freeze(ctx, actor, in.Queue, in.Body)
		})
	handle(api, route{"remove-freeze", http.MethodDelete, "/queues/{queue}/freezes/{freeze}", config.Admin, "Remove a freeze"},
		func(ctx context.Context, actor queue.Actor, in *freezePath) ([]report.Freeze, error) {
			return controls.Unfreeze(ctx, actor, in.Queue, in.Freeze)
		})
	handleQueue(api, "list-messages", "/messages", "List the messages that are failing or set aside", controls.Messages)
	handle(api, route{"retry-message", http.MethodPost, "/queues/{queue}/messages/{topic}/{subject}/retry", config.Admin, "Retry a message that was set aside"},
		func(ctx context.Context, actor queue.Actor, in *messagePath) ([]report.Message, error) {
			return controls.RetryMessage(ctx, actor, in.Queue, in.Topic, in.Subject)
		})
	handleQueue(api, "list-actions", "/actions", "List the latest 200 things that people asked, newest first", controls.Actions)
}
