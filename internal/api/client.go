package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

// Client is the Service of a server elsewhere. The server decides who the actor
// is: the token's holder, or else User.
type Client struct {
	URL, Token, User string
}

// NoAnswerError is a call that got no answer from the server.
type NoAnswerError struct {
	URL   string
	Cause error
}

func (e *NoAnswerError) Error() string {
	return fmt.Sprintf("cannot reach the server at %s: %v; start it with `interlock serve`, or name it with --server or INTERLOCK_SERVER", e.URL, e.Cause)
}

func (e *NoAnswerError) Unwrap() error { return e.Cause }

func (c Client) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+prefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the server's address is not a URL: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(userHeader, url.QueryEscape(c.User))
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, &NoAnswerError{c.URL, errors.Unwrap(err)}
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var problem huma.ErrorModel
	if json.NewDecoder(response.Body).Decode(&problem) != nil || problem.Detail == "" {
		return nil, &NoAnswerError{c.URL, fmt.Errorf("something else answered, with %s", response.Status)}
	}
	if response.StatusCode == http.StatusServiceUnavailable {
		return nil, &NoAnswerError{c.URL, errors.New("it is stopping")}
	}
	for _, detail := range problem.Errors {
		problem.Detail += "; " + detail.Error()
	}
	return nil, &Error{response.StatusCode, problem.Detail}
}

func call[Out any](ctx context.Context, c Client, method, path string, body []byte) (out Out, _ error) {
	answer, err := c.send(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	if err := json.NewDecoder(answer).Decode(&out); err != nil {
		return out, &NoAnswerError{c.URL, fmt.Errorf("its answer is not Interlock's: %w", err)}
	}
	return out, nil
}

// Queues implements Service.
func (c Client) Queues(ctx context.Context) ([]report.Queue, error) {
	return call[[]report.Queue](ctx, c, http.MethodGet, "/queues", nil)
}

// Land implements Service.
func (c Client) Land(ctx context.Context, _ queue.Actor, ask Land) ([]report.Request, error) {
	body, err := json.Marshal(ask)
	if err != nil {
		return nil, err
	}
	return call[[]report.Request](ctx, c, http.MethodPost, "/requests", body)
}

// Requests implements Service.
func (c Client) Requests(ctx context.Context, f Filter) ([]report.Request, error) {
	numbers := make([]string, len(f.Numbers))
	for i, n := range f.Numbers {
		numbers[i] = strconv.FormatInt(n, 10)
	}
	query := url.Values{"queue": {string(f.Queue)}, "all": {strconv.FormatBool(f.All)}, "brief": {strconv.FormatBool(f.Brief)}, "numbers": {strings.Join(numbers, ",")}}
	return call[[]report.Request](ctx, c, http.MethodGet, "/requests?"+query.Encode(), nil)
}

// Request implements Service.
func (c Client) Request(ctx context.Context, id queue.RequestID) (report.Request, error) {
	return c.onRequest(ctx, http.MethodGet, id, "")
}

// Cancel implements Service.
func (c Client) Cancel(ctx context.Context, _ queue.Actor, id queue.RequestID) (report.Request, error) {
	return c.onRequest(ctx, http.MethodPost, id, "/cancel")
}

// onRequest calls a request's route. A bare number will do where there is one queue.
func (c Client) onRequest(ctx context.Context, method string, id queue.RequestID, suffix string) (report.Request, error) {
	name, number, err := id.Split()
	if err != nil {
		return report.Request{}, err
	}
	if name == "" {
		queues, err := c.Queues(ctx)
		if err != nil {
			return report.Request{}, err
		}
		if len(queues) != 1 {
			return report.Request{}, fmt.Errorf("there are %d queues, so give the whole id, QUEUE/%d", len(queues), number)
		}
		name = queues[0].Name
	}
	if err := name.Validate(); err != nil {
		return report.Request{}, err
	}
	return call[report.Request](ctx, c, method, "/requests/"+string(name.ID(number))+suffix, nil)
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
