package conflict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Glob matches paths from the repository's root. One with no wildcard, or that
// ends in a slash, also matches all below that directory.
type Glob string

// Globs match what any of them does.
type Globs []Glob

func (g Glob) pattern() string {
	pattern := strings.TrimPrefix(strings.TrimPrefix(string(g), "./"), "/")
	switch {
	case pattern == "" || pattern == ".":
		return "**"
	case strings.HasSuffix(pattern, "/"):
		return pattern + "**"
	case !strings.ContainsAny(pattern, "*?[{"):
		return pattern + "/**" // which also matches the name itself
	}
	return pattern
}

func (g Globs) validate(key string) error {
	for _, glob := range g {
		switch {
		case strings.HasPrefix(string(glob), "!"):
			return fmt.Errorf("%s: %q: a glob cannot be negated; leave files out with ignore", key, glob)
		case glob == "" || !doublestar.ValidatePattern(glob.pattern()):
			return fmt.Errorf("%s: %q is not a glob, such as docs/** or **/*.md", key, glob)
		}
	}
	return nil
}

func (g Globs) match(path string) bool {
	return slices.ContainsFunc(g, func(glob Glob) bool { return doublestar.MatchUnvalidated(glob.pattern(), path) })
}
