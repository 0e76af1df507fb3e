package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

// Queues implements Service.
func (c Client) Queues(ctx context.Context) ([]report.Queue, error) {
	return call[[]report.Queue](ctx, c, http.MethodGet, "/queues", nil)
}

// Land implements Service.
func (c Client) Land(ctx context.Context, _ queue.Actor, ask Land) ([]report.Request, error) {
	return call[[]report.Request](ctx, c, http.MethodPost, "/requests", encode(ask))
}

// Requests implements Service.
func (c Client) Requests(ctx context.Context, f Filter) ([]report.Request, error) {
	numbers := make([]string, len(f.Numbers))
	for i, n := range f.Numbers {
		numbers[i] = strconv.FormatInt(n, 10)
	}
	query := url.Values{"queue": {string(f.Queue)}, "all": {strconv.FormatBool(f.All)}, "brief": {strconv.FormatBool(f.Brief)},
		"limit": {strconv.Itoa(f.Limit)}, "numbers": {strings.Join(numbers, ",")}}
	return call[[]report.Request](ctx, c, http.MethodGet, "/requests?"+query.Encode(), nil)
}

// Request implements Service.
func (c Client) Request(ctx context.Context, id queue.RequestID) (report.Request, error) {
	return onRequest[report.Request](ctx, c, http.MethodGet, id, "", nil)
}

// Cancel implements Service.
func (c Client) Cancel(ctx context.Context, _ queue.Actor, id queue.RequestID) (report.Request, error) {
	return onRequest[report.Request](ctx, c, http.MethodPost, id, "/cancel", nil)
}

// Log implements Service.
func (c Client) Log(ctx context.Context, w io.Writer, name queue.Name, build queue.BuildID, follow bool) error {
	answer, err := c.send(ctx, http.MethodGet, fmt.Sprintf("/queues/%s/builds/%d/log?follow=%t", url.PathEscape(string(name)), build, follow), nil)
	if err != nil {
		return err
	}
	defer answer.Close()
	_, err = io.Copy(w, answer)
	return err
}

// Why implements Service.
func (c Client) Why(ctx context.Context, id queue.RequestID) (report.Why, error) {
	return onRequest[report.Why](ctx, c, http.MethodGet, id, "/why", nil)
}

// Trace implements Service.
func (c Client) Trace(ctx context.Context, commit queue.Commit) (report.Why, error) {
	return call[report.Why](ctx, c, http.MethodGet, "/commits/"+url.PathEscape(string(commit))+"/why", nil)
}

// Overview implements Service.
func (c Client) Overview(ctx context.Context, name queue.Name) (report.Overview, error) {
	return onQueue[report.Overview](ctx, c, http.MethodGet, name, "/overview", nil)
}

// Insights implements Service.
func (c Client) Insights(ctx context.Context, name queue.Name) (report.Insights, error) {
	return onQueue[report.Insights](ctx, c, http.MethodGet, name, "/insights", nil)
}

// Retry implements Controls.
func (c Client) Retry(ctx context.Context, _ queue.Actor, id queue.RequestID) ([]report.Request, error) {
	return onRequest[[]report.Request](ctx, c, http.MethodPost, id, "/retry", nil)
}

// Prioritize implements Controls.
func (c Client) Prioritize(ctx context.Context, _ queue.Actor, id queue.RequestID, priority queue.Priority) (report.Request, error) {
	return onRequest[report.Request](ctx, c, http.MethodPost, id, "/priority", encode(Reprioritize{priority}))
}

// Pause implements Controls.
func (c Client) Pause(ctx context.Context, _ queue.Actor, name queue.Name, reason string) (report.Queue, error) {
	return onQueue[report.Queue](ctx, c, http.MethodPost, name, "/pause", encode(PauseReason{reason}))
}

// Resume implements Controls.
func (c Client) Resume(ctx context.Context, _ queue.Actor, name queue.Name) (report.Queue, error) {
	return onQueue[report.Queue](ctx, c, http.MethodPost, name, "/resume", nil)
}

// Freezes implements Controls.
func (c Client) Freezes(ctx context.Context, name queue.Name) ([]report.Freeze, error) {
	return onQueue[[]report.Freeze](ctx, c, http.MethodGet, name, "/freezes", nil)
}

// Freeze implements Controls.
func (c Client) Freeze(ctx context.Context, _ queue.Actor, name queue.Name, window Window) ([]report.Freeze, error) {
	return onQueue[[]report.Freeze](ctx, c, http.MethodPost, name, "/freezes", encode(window))
}

// Unfreeze implements Controls.
func (c Client) Unfreeze(ctx context.Context, _ queue.Actor, name queue.Name, id queue.FreezeID) ([]report.Freeze, error) {
	return onQueue[[]report.Freeze](ctx, c, http.MethodDelete, name, fmt.Sprint("/freezes/", id), nil)
}

// Messages implements Controls.
func (c Client) Messages(ctx context.Context, name queue.Name) ([]report.Message, error) {
	return onQueue[[]report.Message](ctx, c, http.MethodGet, name, "/messages", nil)
}

// RetryMessage implements Controls.
func (c Client) RetryMessage(ctx context.Context, _ queue.Actor, name queue.Name, topic string, subject int64) ([]report.Message, error) {
	return onQueue[[]report.Message](ctx, c, http.MethodPost, name, fmt.Sprintf("/messages/%s/%d/retry", url.PathEscape(topic), subject), nil)
}

// Actions implements Controls.
func (c Client) Actions(ctx context.Context, name queue.Name) ([]report.Action, error) {
	return onQueue[[]report.Action](ctx, c, http.MethodGet, name, "/actions", nil)
}
