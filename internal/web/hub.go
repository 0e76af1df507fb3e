package web

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/interlock/interlock/internal/config"
)

const (
	pollInterval = time.Second
	// After each reading all pollers rest for restFactor times as long as it took. So however many
	// pages are open, and however slow the database is, the queue keeps most of its time.
	restFactor  = 4
	longestRest = 10 * time.Second
	readTimeout = 20 * time.Second
)

// hub runs one poller for each place that has viewers.
type hub struct {
	// turn is held by the one poller that is reading, or resting after it.
	turn chan struct{}

	mu    sync.Mutex
	feeds map[place]*feed
}

type feed struct {
	viewers map[*viewer]bool
	stop    context.CancelFunc
}

type viewer struct {
	role config.Role
	// next holds the newest frame only, so a slow viewer skips frames and delays nobody.
	next chan *frame
	// offered belongs to the poller.
	offered *frame
}

func newHub() *hub { return &hub{turn: make(chan struct{}, 1), feeds: map[place]*feed{}} }

// watch gives a place's frames: the first that is read from now on, and then each that differs.
func (h *hub) watch(at place, load loader, role config.Role) (frames <-chan *frame, leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[at]
	if f == nil {
		ctx, stop := context.WithCancel(context.Background())
		f = &feed{viewers: map[*viewer]bool{}, stop: stop}
		h.feeds[at] = f
		go h.poll(ctx, f, at, load)
	}
	v := &viewer{role: role, next: make(chan *frame, 1)}
	f.viewers[v] = true
	return v.next, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(f.viewers, v); len(f.viewers) == 0 {
			f.stop()
			delete(h.feeds, at)
		}
	}
}

func (h *hub) poll(ctx context.Context, f *feed, at place, load loader) {
	var frames map[config.Role]*frame
	for ctx.Err() == nil {
		select {
		case h.turn <- struct{}{}:
		case <-ctx.Done():
			return
		}
		h.mu.Lock()
		viewers := slices.Collect(maps.Keys(f.viewers))
		h.mu.Unlock()

		start := time.Now()
		reading, cancel := context.WithTimeout(ctx, readTimeout)
		p, err := load(reading, at)
		cancel()
		frames = publish(viewers, frames, p, err)
		time.AfterFunc(min(restFactor*time.Since(start), longestRest), func() { <-h.turn })

		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// publish renders what was read, once for each role. A frame that has not changed is kept.
func publish(viewers []*viewer, before map[config.Role]*frame, p page, failure error) map[config.Role]*frame {
	frames := map[config.Role]*frame{}
	for _, v := range viewers {
		f := frames[v.role]
		if f == nil {
			f = frameOf(p, failure, v.role)
			if old := before[v.role]; old != nil && old.text == f.text {
				f = old
			}
			frames[v.role] = f
		}
		if v.offered != f {
			select {
			case <-v.next:
			default:
			}
			v.next <- f
			v.offered = f
		}
	}
	return frames
}

func frameOf(p page, failure error, role config.Role) *frame {
	if failure != nil {
		return newFrame(troubleEvent, visible(failure.Error()))
	}
	content, err := render(p, role)
	if err != nil {
		return frameOf(nil, err, role)
	}
	return newFrame(pageEvent, string(content))
}
