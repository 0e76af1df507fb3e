package forge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	callTimeout = time.Minute
	// untoldWait is for a rate limit that does not say when it ends.
	untoldWait = time.Minute
	// longestWait guards against a wrong clock.
	longestWait = time.Hour
	mostCached  = 32 << 20
)

// Transport is the manners that every forge asks of a client. It repeats a GET with its
// ETag, which costs no quota while nothing changes. Once it is told to wait, it makes
// no call until then, and fails at once with a WaitError. Its zero value is ready to use.
type Transport struct {
	mu   sync.Mutex
	wait WaitError
	// When fresh is full it becomes old, so what is still asked for stays.
	fresh, old map[string]*answer
	size       int
}

type answer struct {
	header http.Header
	body   []byte
}

// WaitError is a call that the forge has asked not to get yet.
type WaitError struct {
	Status string
	Until  time.Time
}

func (e WaitError) Error() string {
	return fmt.Sprintf("the forge answered %s, and asked to be left alone until %s", e.Status, e.Until.UTC().Format("15:04:05 MST"))
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	key := r.Method + " " + r.URL.String() + " " + r.Header.Get("Accept")
	t.mu.Lock()
	wait, known := t.wait, cmp.Or(t.fresh[key], t.old[key])
	t.mu.Unlock()
	if time.Now().Before(wait.Until) {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, wait
	}

	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	call := r.Clone(ctx)
	if known != nil {
		call.Header.Set("If-None-Match", known.header.Get("ETag"))
	}
	response, err := http.DefaultTransport.RoundTrip(call)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if pause := pauseAsked(response, body); pause > 0 {
		t.wait = WaitError{response.Status, time.Now().Add(min(pause, longestWait))}
		return nil, t.wait
	}
	if known != nil && response.StatusCode == http.StatusNotModified {
		header := known.header.Clone()
		maps.Copy(header, response.Header)
		response.StatusCode, response.Status, response.Header, body = http.StatusOK, "200 OK", header, known.body
	}
	if r.Method == http.MethodGet && response.StatusCode == http.StatusOK && response.Header.Get("ETag") != "" {
		t.keep(key, &answer{response.Header.Clone(), body})
	}
	response.Request, response.Body, response.ContentLength = r, io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

func (t *Transport) keep(key string, a *answer) {
	if t.fresh == nil || t.size > mostCached/2 {
		t.fresh, t.old, t.size = map[string]*answer{}, t.fresh, 0
	}
	if replaced := t.fresh[key]; replaced != nil {
		t.size -= len(replaced.body)
	}
	t.fresh[key], t.size = a, t.size+len(a.body)
}

// pauseAsked is 0 for an answer that is no rate limit, such as a 403 for want of a right.
func pauseAsked(r *http.Response, body []byte) time.Duration {
	limited := r.StatusCode == http.StatusTooManyRequests || r.StatusCode == http.StatusForbidden && bytes.Contains(bytes.ToLower(body), []byte("rate limit"))
	if !limited && r.StatusCode != http.StatusForbidden && r.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	now, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	if seconds, err := strconv.Atoi(r.Header.Get("Retry-After")); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	if at, err := http.ParseTime(r.Header.Get("Retry-After")); err == nil {
		return max(at.Sub(now), time.Second)
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		if reset, err := strconv.ParseInt(r.Header.Get(prefix+"Reset"), 10, 64); err == nil && r.Header.Get(prefix+"Remaining") == "0" {
			return max(time.Unix(reset, 0).Sub(now), time.Second)
		}
	}
	if limited {
		return untoldWait
	}
	return 0
}
