package pulls

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzQuotedTextIsNoCommand(f *testing.F) {
	f.Add("/land squash high")
	f.Add("```\n/land\n```\n<!-- x\n--> /cancel\r\n\t/land")
	f.Fuzz(func(t *testing.T, text string) {
		if c, found := parseCommand(text); found && c.problem == "" && c.strategy != "" && c.strategy.Validate() != nil {
			t.Errorf("%q asks for %+v", text, c)
		}
		for _, quoted := range []string{verbatim(text), "**Not done:** " + plain(text)} {
			if _, found := parseCommand(quoted); found {
				t.Errorf("%q is a command", quoted)
			}
		}
		unescaped := regexp.MustCompile(`\\.`).ReplaceAllString(plain(text), "")
		if strings.ContainsAny(strings.ReplaceAll(unescaped, "@\u200b", ""), "\n`*[]<>@") {
			t.Errorf("%q is written as %q", text, plain(text))
		}
	})
}
