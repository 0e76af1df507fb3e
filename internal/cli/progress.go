package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/interlock/interlock/internal/printable"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

// progress shows requests on their way. Each gets a lasting line when it ends. On
// a terminal, the live ones are redrawn below those; in a pipe, each change of
// state is a plain line.
type progress struct {
	out      *os.File
	rows     rows
	terminal bool
	started  time.Time

	shown  map[queue.RequestID]standing
	notice string
	// drawn is how many lines of the terminal the live part takes.
	drawn int
}

type standing struct {
	state  report.State
	reason queue.Reason
}

func newProgress(out *os.File, requests []report.Request, showIDs bool) *progress {
	return &progress{out: out, rows: newRows(out, requests, showIDs), terminal: isTerminal(out), started: time.Now(), shown: map[queue.RequestID]standing{}}
}

// notify prints a lasting line about why nothing moves, unless it has just done so.
func (p *progress) notify(notice string) {
	if notice != p.notice {
		p.notice = notice
		p.close()
		fmt.Fprintln(p.out, notice)
	}
}

func (p *progress) show(q *report.Queue, requests []report.Request) {
	if q.Hold == "" {
		p.notice = ""
	} else {
		p.notify("The queue is held, and tries again by itself: " + printable.Text(q.Hold))
	}
	var text strings.Builder
	p.erase(&text)
	var live []*report.Request
	for i := range requests {
		r := &requests[i]
		now := standing{r.State, r.Reason}
		if p.shown[r.ID] != now && (r.State.Ended() || !p.terminal) {
			fmt.Fprintln(&text, p.rows.line(r))
		}
		if p.shown[r.ID] = now; !r.State.Ended() {
			live = append(live, r)
		}
	}
	if p.terminal && len(live) > 0 {
		p.draw(&text, q, live, len(requests))
	}
	fmt.Fprint(p.out, text.String())
}

func (p *progress) draw(text *strings.Builder, q *report.Queue, live []*report.Request, total int) {
	width, height, err := term.GetSize(p.out.Fd())
	if err != nil || width < 2 {
		width, height = 80, 24
	}
	// What scrolls off the top cannot be erased.
	fits := min(len(live), max(height-4, 1))
	var lines []string
	for _, r := range live[:fits] {
		lines = append(lines, p.rows.line(r))
	}
	if fits < len(live) {
		lines = append(lines, fmt.Sprintf("and %d more", len(live)-fits))
	}
	lines = append(lines, fmt.Sprintf("%d of %d decided · %d of %s busy · %s", total-len(live), total, q.Running,
		count(q.Budget, "slot"), time.Since(p.started).Truncate(time.Second)))
	for _, line := range lines {
		fmt.Fprintln(text, ansi.Truncate(line, width-1, "…"))
	}
	p.drawn = len(lines)
}

func (p *progress) erase(text *strings.Builder) {
	if p.drawn > 0 {
		text.WriteString("\r" + ansi.CursorUp(p.drawn) + ansi.EraseScreenBelow)
		p.drawn = 0
	}
}

// close takes the live part off the terminal.
func (p *progress) close() {
	var text strings.Builder
	p.erase(&text)
	fmt.Fprint(p.out, text.String())
}
