package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

const (
	// tailBytes is how much of a log's end a page shows.
	tailBytes = 128 << 10
	// blockLines is the size of the pieces that a browser keeps in place as the tail moves on.
	blockLines = 100
)

// buildLog is the end of a build's log. It is a part of its page, so it needs no connection of its own.
type buildLog struct {
	Queue queue.Name
	ID    queue.BuildID
	// Build is nil for one that is too old to be in the overview.
	Build  *report.Build
	Blocks []block
	Cut    bool
}

type block struct {
	Number int
	Text   string
}

func (l *buildLog) heading() heading {
	return heading{Template: "build", Title: fmt.Sprintf("Build %d of %s", l.ID, l.Queue), Queue: l.Queue, Live: true}
}

func (d *dashboard) buildPage(ctx context.Context, at place) (page, error) {
	o, err := d.service.Overview(ctx, at.queue)
	if err != nil {
		return nil, err
	}
	return d.readLog(ctx, at.queue, at.build, findBuild(o.Builds, at.build))
}

func (d *dashboard) readLog(ctx context.Context, name queue.Name, id queue.BuildID, known *report.Build) (*buildLog, error) {
	var end tail
	err := d.service.Log(ctx, &end, name, id, false)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Status == http.StatusNotFound && known != nil {
		err = nil // its check has not started
	}
	return &buildLog{Queue: name, ID: id, Build: known, Blocks: end.blocks(), Cut: end.cut}, err
}

// wholeLog is as the check wrote it. No browser takes it for more than text.
func (d *dashboard) wholeLog(w http.ResponseWriter, r *http.Request, _ visitor) error {
	at, err := placeOf(r)
	if err != nil {
		return err
	}
	var log bytes.Buffer
	if err := d.service.Log(r.Context(), &log, at.queue, at.build, false); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = log.WriteTo(w) // the visitor has gone if this fails
	return nil
}

// tail keeps the end of what is written to it, from the start of a line if it can.
type tail struct {
	kept         []byte
	linesDropped int
	cut          bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if drop := len(t.kept) - tailBytes; drop > 0 {
		drop += bytes.IndexByte(t.kept[drop:len(t.kept)-1], '\n') + 1
		t.linesDropped += bytes.Count(t.kept[:drop], []byte("\n"))
		t.kept, t.cut = append(t.kept[:0], t.kept[drop:]...), true
	}
	return len(p), nil
}

func (t *tail) blocks() (blocks []block) {
	if len(t.kept) == 0 {
		return nil
	}
	lines := strings.SplitAfter(plain(string(t.kept)), "\n")
	for at := t.linesDropped; len(lines) > 0; {
		n := min(blockLines-at%blockLines, len(lines))
		blocks = append(blocks, block{at / blockLines, strings.Join(lines[:n], "")})
		at, lines = at+n, lines[n:]
	}
	return blocks
}
