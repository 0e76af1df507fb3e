package pulls

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/interlock/interlock/internal/queue"
)

// command is what a comment or a label asks for.
type command struct {
	verb     queue.Verb
	strategy queue.Strategy
	priority queue.Priority
	// head is the start of the commit that it is for, if it names one.
	head string
	// problem is why it cannot be understood.
	problem string
}

var abbreviated = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// parseCommand finds the last line of a comment that is a command, outside quotes and code.
func parseCommand(comment string) (c command, found bool) {
	fence, hidden := "", false
	for line := range strings.Lines(comment) {
		text := strings.ToLower(strings.TrimSpace(line))
		switch {
		case fence != "":
			if strings.HasPrefix(text, fence) {
				fence = ""
			}
		case hidden || strings.HasPrefix(text, "<!--"):
			hidden = !strings.Contains(text, "-->")
		case strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~"):
			fence = text[:len(text)-len(strings.TrimLeft(text, text[:1]))]
		case text == "" || strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t"):
		default:
			switch words := strings.Fields(text); words[0] {
			case "/land":
				c, found = parseLand(words[1:]), true
			case "/cancel":
				c, found = command{verb: queue.AskCancel}, true
			}
		}
	}
	return c, found
}

func parseLand(words []string) command {
	c := command{verb: queue.AskLand}
	for _, word := range words {
		// "--priority high" and "strategy=squash" say what "high" and "squash" do.
		word = strings.TrimLeft(word, "-")
		for _, key := range []string{"strategy", "priority"} {
			word = strings.TrimLeft(strings.TrimPrefix(word, key), "=:")
		}
		switch {
		case word == "":
		case queue.Strategy(word).Validate() == nil && c.strategy == "":
			c.strategy = queue.Strategy(word)
		case queue.Priority(word).Validate() == nil && c.priority == "":
			c.priority = queue.Priority(word)
		case abbreviated.MatchString(word) && c.head == "":
			c.head = word
		default:
			c.problem = fmt.Sprintf("%.40q is not understood: /land takes at most a strategy (merge, squash, rebase), a priority (low, normal, high, hotfix) and the head's commit id", word)
			return c
		}
	}
	return c
}
