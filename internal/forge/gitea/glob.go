package gitea

import (
	"regexp"
	"strings"
)

var globPart = regexp.MustCompile(`(?s)\*\*|\\.|\[(?:\\.|[^]])*]|.`)

// glob makes a matcher of Gitea's kind, in which ** crosses the separators wherever it stands, and
// * and ? do not. A malformed pattern matches nothing, as in Gitea.
func glob(pattern, separators string) func(string) bool {
	one, depth := "[^"+regexp.QuoteMeta(separators)+"]", 0
	expression := globPart.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == "**":
			return ".*"
		case part == "*":
			return one + "*"
		case part == "?":
			return one
		case part == "{":
			depth++
			return "(?:"
		case part == "," && depth > 0:
			return "|"
		case part == "}" && depth > 0:
			depth--
			return ")"
		case strings.HasPrefix(part, "[!"):
			return "[^" + part[2:]
		case strings.HasPrefix(part, "["):
			return part
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	})
	compiled, err := regexp.Compile("^" + expression + "$")
	return func(name string) bool { return err == nil && compiled.MatchString(name) }
}
