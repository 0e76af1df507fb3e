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
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/interlock/interlock/internal/queue"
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
		return nil, &NoAnswerError{c.URL, fmt.Errorf("it is stopping, or cannot work for now (%s)", problem.Detail)}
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

func encode[Body Land | Window | Reprioritize | PauseReason](body Body) []byte {
	text, _ := json.Marshal(body) // none holds anything that JSON cannot
	return text
}

// queueNamed is the name itself or, for none, the server's only queue.
func (c Client) queueNamed(ctx context.Context, name queue.Name, cure string) (queue.Name, error) {
	if name != "" {
		return name, name.Validate()
	}
	queues, err := c.Queues(ctx)
	if err != nil {
		return "", err
	}
	if len(queues) != 1 {
		return "", fmt.Errorf("there are %d queues, so %s", len(queues), cure)
	}
	return queues[0].Name, nil
}

func onQueue[Out any](ctx context.Context, c Client, method string, name queue.Name, suffix string, body []byte) (none Out, _ error) {
	name, err := c.queueNamed(ctx, name, "name one with --queue")
	if err != nil {
		return none, err
	}
	return call[Out](ctx, c, method, "/queues/"+string(name)+suffix, body)
}

// onRequest calls a request's route. A bare number will do where there is one queue.
func onRequest[Out any](ctx context.Context, c Client, method string, id queue.RequestID, suffix string, body []byte) (none Out, _ error) {
	name, number, err := id.Split()
	if err == nil {
		name, err = c.queueNamed(ctx, name, fmt.Sprintf("give the whole id, QUEUE/%d", number))
	}
	if err != nil {
		return none, err
	}
	return call[Out](ctx, c, method, "/requests/"+string(name.ID(number))+suffix, body)
}
