package checks

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/interlock/interlock/internal/ci"
	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// transcript is a build's log. What the checks print stays with CI.
type transcript struct {
	w io.Writer
	// seen is the runs of the last look.
	seen map[forge.Run]bool
}

func (t *transcript) note(format string, args ...any) {
	fmt.Fprintln(t.w, "interlock:", oneLine(fmt.Sprintf(format, args...)))
}

// changes notes the runs that are not as they were, and reports whether anything is different.
func (t *transcript) changes(runs []forge.Run) bool {
	now, changed := map[forge.Run]bool{}, false
	for _, run := range runs {
		if !t.seen[run] && !now[run] {
			t.note("%s: %s %s", run.Name, run.Conclusion, run.URL)
			changed = true
		}
		now[run] = true
	}
	changed, t.seen = changed || len(now) != len(t.seen), now
	return changed
}

func (t *transcript) outcome(result ci.Result) {
	switch result.State {
	case queue.BuildGreen:
		t.note("green")
	case queue.BuildRed:
		t.note("red: %s %s", result.Detail, result.URL)
	default:
		t.note("no verdict: %s %s", result.Detail, result.URL)
	}
}

// oneLine makes words from a forge fit for a log, a database and a terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}

func someOf(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func (b *build) subject() string {
	if len(b.Refs) == 0 {
		return "the trunk alone"
	}
	return someOf(b.Refs)
}
