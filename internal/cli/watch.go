package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/queue"
)

const watchEvery = time.Second

func watchCommand(connect connector) *cobra.Command {
	var only queue.Name
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Show the queues live in the terminal; q quits, and the arrow keys scroll",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := viewer{service: connect(), only: only}
			if err := v.refresh(cmd.Context()); err != nil {
				return err
			}
			if isTerminal(os.Stdout) {
				return v.fillScreen(cmd.Context())
			}
			return v.printChanges(cmd.Context())
		},
	}
	cmd.Flags().StringVar((*string)(&only), "queue", "", "only this `QUEUE`")
	return cmd
}

// viewer is the state of interlock watch.
type viewer struct {
	service api.Service
	only    queue.Name
	boards  []board
	// lost is set while the server does not answer. Top is the first line on the screen.
	lost bool
	top  int
}

func (v *viewer) refresh(ctx context.Context) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	names := []queue.Name{v.only}
	if v.only == "" {
		queues, err := v.service.Queues(ctx)
		if names = nil; err != nil {
			return err
		}
		for _, q := range queues {
			names = append(names, q.Name)
		}
	}
	boards := make([]board, len(names))
	for i, name := range names {
		var err error
		if boards[i].Overview, err = v.service.Overview(ctx, name); err != nil {
			return err
		}
	}
	v.boards = boards
	return nil
}

// keepUp outlasts a server's restart.
func (v *viewer) keepUp(ctx context.Context) error {
	err := v.refresh(ctx)
	if v.lost = errors.As(err, new(*api.NoAnswerError)); v.lost {
		return nil
	}
	return err
}

// lines is the whole view. With no width, it leaves out what changes with the clock alone.
func (v *viewer) lines(width int) (lines []string) {
	if v.lost {
		lines = append(lines, "The server does not answer; this is how things last stood.", "")
	}
	for i := range v.boards {
		lines = append(append(lines, v.boards[i].lines(width)...), "")
	}
	return lines
}

// printChanges is for a pipe: it prints the view whenever that is new.
func (v *viewer) printChanges(ctx context.Context) error {
	for shown := ""; ; {
		if text := strings.Join(v.lines(0), "\n"); text != shown {
			if _, err := fmt.Println(text); err != nil {
				return err
			}
			shown = text
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchEvery):
		}
		if err := v.keepUp(ctx); err != nil || ctx.Err() != nil {
			return err
		}
	}
}

func (v *viewer) fillScreen(ctx context.Context) error {
	keys := make(chan string)
	if before, err := term.MakeRaw(os.Stdin.Fd()); err == nil {
		defer func() { _ = term.Restore(os.Stdin.Fd(), before) }()
		go readKeys(keys)
	}
	fmt.Print(ansi.SetModeAltScreenSaveCursor, ansi.HideCursor)
	defer fmt.Print(ansi.ShowCursor, ansi.ResetModeAltScreenSaveCursor)
	ticks := time.NewTicker(watchEvery)
	defer ticks.Stop()
	for {
		page := v.draw()
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
			if err := v.keepUp(ctx); err != nil {
				return err
			}
		case key := <-keys:
			const interrupt, escape = "\x03", "\x1b"
			if key == "q" || key == interrupt || key == escape {
				return nil
			}
			v.top += map[string]int{"j": 1, "\x1b[B": 1, "k": -1, "\x1b[A": -1, " ": page, "\x1b[6~": page, "b": -page, "\x1b[5~": -page}[key]
		}
	}
}

func readKeys(keys chan<- string) {
	buffer := make([]byte, 16)
	for {
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		keys <- string(buffer[:n])
	}
}

// draw returns how many lines of the view fit on the screen.
func (v *viewer) draw() int {
	width, height, err := term.GetSize(os.Stdout.Fd())
	if err != nil || width < 2 || height < 2 {
		width, height = 80, 24
	}
	lines, page := v.lines(width), height-1
	v.top = max(min(v.top, len(lines)-page), 0)
	footer := "q quits"
	if len(lines) > page {
		footer = fmt.Sprintf("lines %d to %d of %d · ↑ ↓ space b scroll · q quits", v.top+1, v.top+page, len(lines))
	}
	var text strings.Builder
	text.WriteString(ansi.CursorHomePosition)
	for _, line := range lines[v.top:min(v.top+page, len(lines))] {
		text.WriteString(ansi.Truncate(line, width-1, "…") + ansi.EraseLineRight + "\r\n")
	}
	fmt.Print(text.String(), ansi.Truncate(footer, width-1, "…"), ansi.EraseScreenBelow)
	return page
}
