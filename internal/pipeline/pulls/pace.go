package pulls

import "sync/atomic"

// poll numbers the looks at the forge that the clock asked for.
type poll int64

// pace is the clock by which quota is spent. It counts the polls that were made, so that
// neither webhooks nor retries speed the spending up, and a slow forge is asked for less.
type pace struct {
	due  atomic.Bool
	made atomic.Int64
}

// begin starts a look, and reports whether it is a poll.
func (p *pace) begin() bool {
	due := p.due.Swap(false)
	if due {
		p.made.Add(1)
	}
	return due
}

func (p *pace) now() poll { return poll(p.made.Load()) }

const (
	// A write with news takes a poll to pay for, and an edit with none takes more.
	newsCost    poll = 1
	refreshCost poll = 3
	// mostOwed is an hour at GitHub's default poll.
	mostOwed poll = 360
)

// allowance keeps the edits that bring no real news to what the other writes leave over.
// GitHub allows 500 writes an hour, and at the default poll these stop at 360.
type allowance struct{ paidBy poll }

func (a *allowance) spend(now, cost poll) { a.paidBy = min(max(a.paidBy, now)+cost, now+mostOwed) }
func (a *allowance) spare(now poll) bool  { return a.paidBy <= now }
