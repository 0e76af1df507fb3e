package web

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/interlock/interlock/internal/config"
)

// event is a kind of server-sent event, which static/live.js listens for.
type event string

const (
	pageEvent      event = "page"    // the content of <main>
	troubleEvent   event = "trouble" // why the page could not be read
	pulseEvent     event = "pulse"   // the server's clock, and the version of its scripts and styles
	signedOutEvent event = "signed-out"
)

const (
	pulseInterval = 10 * time.Second
	writeTimeout  = 30 * time.Second
	gzipHeader    = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
)

// frame is one event, as it is sent.
type frame struct {
	text string
	// deflated refers to nothing before it and does not end the stream, so it is made once and
	// fits into every viewer's gzip stream.
	deflated func() []byte
}

// newFrame takes data with no carriage return, which would end a line of the event.
func newFrame(kind event, data string) *frame {
	text := fmt.Sprintf("event: %s\ndata: %s\n\n", kind, strings.ReplaceAll(data, "\n", "\ndata: "))
	return &frame{text, sync.OnceValue(func() []byte { return deflate(text) })}
}

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // only a bad level fails
	return w
}}

func deflate(text string) []byte {
	var out bytes.Buffer
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(&out)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Flush()
	return out.Bytes()
}

func wantsStream(r *http.Request) bool { return r.URL.Query().Has("live") }

type eventStream struct {
	w    http.ResponseWriter
	gzip bool
}

func openStream(w http.ResponseWriter, gzip bool) eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold events back
	if gzip {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, gzipHeader) // the first send would fail too
	}
	return eventStream{w, gzip}
}

func (s eventStream) send(f *frame) (err error) {
	connection := http.NewResponseController(s.w)
	_ = connection.SetWriteDeadline(time.Now().Add(writeTimeout)) // without one, a dead viewer is only dropped later
	if s.gzip {
		_, err = s.w.Write(f.deflated())
	} else {
		_, err = io.WriteString(s.w, f.text)
	}
	return errors.Join(err, connection.Flush())
}

func pulse() *frame {
	return newFrame(pulseEvent, fmt.Sprintf("%d %s", time.Now().UnixMilli(), version))
}

// stream sends a place's frames until the viewer goes.
func (h *hub) stream(w http.ResponseWriter, r *http.Request, at place, load loader, role config.Role) {
	frames, leave := h.watch(at, load, role)
	defer leave()
	pulses := time.NewTicker(pulseInterval)
	defer pulses.Stop()
	s := openStream(w, strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"))
	for next := pulse(); s.send(next) == nil; {
		select {
		case next = <-frames:
		case <-pulses.C:
			next = pulse()
		case <-r.Context().Done():
			return
		}
	}
}
