package pulls

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/printable"
	"github.com/interlock/interlock/internal/queue"
)

// markerStart begins each of the queue's comments, unseen. The account alone
// would not tell them apart, where the queue uses its owner's own token.
const markerStart = "<!-- interlock "

func (k *Desk) marker(what string) string {
	return fmt.Sprintf("%s%s %s -->\n", markerStart, k.Queue.Name, what)
}

func isOurs(e forge.Event) bool { return e.Mine && strings.HasPrefix(e.Text, markerStart) }

func digest(reply queue.Reply) []byte {
	sum := sha256.Sum256([]byte(reply.To + reply.Text))
	return sum[:8]
}

// An underscore inside a word is no markup.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<>&~|$]|\\b_+|_+\\b")

// plain makes any text one line of Markdown that says only that, and mentions nobody.
func plain(text string) string {
	text = markup.ReplaceAllStringFunc(strings.Join(strings.Fields(printable.Text(text)), " "), func(marks string) string {
		return `\` + strings.Join(strings.Split(marks, ""), `\`)
	})
	return strings.ReplaceAll(text, "@", "@\u200b")
}

// verbatim is indented, not fenced, so that no line can end it or be one of GitLab's quick actions.
func verbatim(text string) string {
	return "    " + strings.ReplaceAll(printable.Text(text), "\n", "\n    ")
}

// link is empty for an address that is no web page. CI chooses these.
func link(text, address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return fmt.Sprintf("[%s](%s)", text, strings.NewReplacer("(", "%28", ")", "%29", " ", "%20", "<", "%3C", ">", "%3E", `\`, "%5C").Replace(u.String()))
}

// gist changes when there is real news. It is empty while there is nothing to say yet.
func (n *notice) gist() string {
	gist := "queued"
	switch {
	case !n.Phase.Live():
		gist = string(n.Phase)
	case n.Phase == queue.Waiting && len(n.Pull.Waits) == 0:
		return ""
	case n.Phase == queue.Waiting:
		gist = strings.Join(n.Pull.Waits, "\n")
	case n.report.Reason != "":
		gist = string(n.report.Reason)
	case n.held:
		gist = "held"
	}
	return fmt.Sprint(n.Number, " ", gist)
}

func (n *notice) heading() string {
	switch {
	case n.report.DryRun:
		return "Would land"
	case n.Phase == queue.Waiting:
		return "Not ready"
	}
	state := string(n.report.State)
	return strings.ToUpper(state[:1]) + state[1:]
}

// standing is the text of the comment that is edited in place.
func (k *Desk) standing(n *notice) string {
	details := []string{fmt.Sprintf("`%s` for %s", n.report.ID, n.Head), "asked by " + plain(string(n.Actor)), string(n.Strategy)}
	if n.Priority != queue.Normal {
		details = append(details, string(n.Priority)+" priority")
	}
	if k.Queue.DryRun {
		details = append(details, "a dry run, which moves no branch")
	}
	if hasLanded(&n.Request) {
		details = append(details, "on the trunk as "+string(n.Commit))
	}
	if n.Phase.Live() {
		details = append(details, "`/cancel` takes it out")
	}
	heading, sentence := n.heading(), n.report.Sentence()
	if n.Phase == queue.Accepted && !n.held {
		sentence = "waiting for a build" // the fetch is over in a moment, and a busy queue may not edit this for long
	}
	sentence, runsOn := strings.CutPrefix(sentence, strings.ToLower(heading)+" ")
	if !runsOn {
		heading += ":"
	}
	return fmt.Sprintf("**%s** %s.\n\n%s", heading, plain(sentence), strings.Join(details, " · "))
}

// outlook follows standing, with the estimate and the link to the dashboard.
func (k *Desk) outlook(n *notice) (text string) {
	if n.report.Estimate != "" {
		text = fmt.Sprintf("\n\nAs of %s, it should land %s.", time.Now().UTC().Format("15:04 MST"), n.report.Estimate)
	}
	if page := link("Its builds and dependencies", k.Queue.Page(n.Number)); page != "" {
		text += "\n\n" + page
	}
	return text
}

var conclusions = map[queue.Phase]forge.Conclusion{queue.Landed: forge.Success, queue.Rejected: forge.Failure, queue.Cancelled: forge.Cancelled}

func (k *Desk) status(n *notice) forge.Status {
	const longest = 140
	status := forge.Status{State: forge.Pending, Text: "in the queue " + string(k.Queue.Name)}
	if ended, ok := conclusions[n.Phase]; ok {
		status.State = ended
	}
	// It changes only with the gist, so it must not say what is true only for a moment.
	if !n.Phase.Live() || n.report.Reason != "" || n.held {
		// GitHub refuses what lies beyond Unicode's first plane.
		text := []rune(strings.Map(func(r rune) rune { return min(r, unicode.ReplacementChar) }, printable.Text(n.report.Sentence())))
		if len(text) > longest {
			text = append(text[:longest-1], '…')
		}
		status.Text = string(text)
	}
	if status.URL = k.Queue.Page(n.Number); link("", n.build.URL) != "" {
		status.URL = n.build.URL
	}
	return status
}

func (k *Desk) rejection(n *notice) string {
	var text strings.Builder
	fmt.Fprintf(&text, "**Rejected** (`%s`): %s.\n", n.Reason, plain(n.report.Sentence()))
	if n.Build != 0 {
		company := "by itself"
		if len(n.company) > 0 {
			refs := make([]string, len(n.company))
			for i, r := range n.company {
				refs[i] = plain(r.Ref)
			}
			company = "together with " + strings.Join(refs, ", ")
		}
		fmt.Fprintf(&text, "\nIt was built on %s at %s, %s.", plain(k.Queue.Branch), n.base, company)
		if page := link("See the failing check.", n.build.URL); page != "" {
			fmt.Fprintf(&text, " %s\n", page)
		} else if _, tail, found := strings.Cut(n.report.Message, "\n"); found {
			fmt.Fprintf(&text, " `interlock logs %s` shows the whole log, which ends:\n\n%s\n", n.report.ID, verbatim(tail))
		}
	}
	fmt.Fprintf(&text, "\nTo try again, comment `/land` or add the label %s.", plain(string(k.Label)))
	return text.String()
}
