// Package printable keeps text from a branch, a pull request, a hook or a check from driving whatever shows it.
package printable

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Text leaves out escape codes, the controls but for newline and tab, and what reorders the text around it.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, ansi.Strip(text))
}
