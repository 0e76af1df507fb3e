package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/interlock/interlock/internal/printable"
	"github.com/interlock/interlock/internal/report"
)

func indent(text string) string {
	return "    " + strings.ReplaceAll(printable.Text(text), "\n", "\n    ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if strings.HasSuffix(noun, "ch") {
		noun += "e"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(f.Fd()) && os.Getenv("TERM") != "dumb" }

// title is a request's ref and, for a pull request, its title, on one line.
func title(r *report.Request) string {
	text := r.Ref
	if r.Pull != nil {
		text += " " + r.Pull.Title
	}
	return strings.Join(strings.Fields(printable.Text(text)), " ")
}

const widestRef = 40

// shortTitle cuts a title, but never a ref, which people copy.
func shortTitle(r *report.Request) string {
	if r.Pull == nil {
		return title(r)
	}
	return ansi.Truncate(title(r), widestRef, "…")
}

// rows lays requests out one to a line, in columns.
type rows struct {
	// showIDs is off where the ids will not outlive the command.
	showIDs           bool
	coloured          bool
	idWidth, refWidth int
}

func newRows(out *os.File, requests []report.Request, showIDs bool) rows {
	r := rows{showIDs: showIDs, coloured: isTerminal(out) && os.Getenv("NO_COLOR") == ""}
	for i := range requests {
		r.idWidth = max(r.idWidth, len(requests[i].ID))
		r.refWidth = max(r.refWidth, min(ansi.StringWidth(shortTitle(&requests[i])), widestRef))
	}
	return r
}

var stateColours = map[string]ansi.BasicColor{"landed": ansi.Green, "would land": ansi.Green, "rejected": ansi.Red, "testing": ansi.Cyan, "landing": ansi.Cyan, "cancelled": ansi.Yellow}

func (l rows) line(r *report.Request) string {
	state := fmt.Sprintf("%-10s", r.Word())
	if colour, ok := stateColours[r.Word()]; ok && l.coloured {
		state = ansi.Style{}.ForegroundColor(colour).Styled(state)
	}
	id, sentence := "", r.Sentence()
	if l.showIDs {
		id = fmt.Sprintf("%-*s  ", l.idWidth, r.ID)
	}
	if r.Reason != "" {
		sentence = string(r.Reason) + ": " + sentence
	}
	if r.Estimate != "" && l.showIDs {
		sentence += " · lands " + r.Estimate
	}
	// Sprintf would pad by runes, and some take two columns.
	padding := strings.Repeat(" ", max(l.refWidth-ansi.StringWidth(shortTitle(r)), 0))
	return fmt.Sprintf("%s%s %s%s  %s", id, state, shortTitle(r), padding, printable.Text(sentence))
}
