package gitea

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/gittest"
	"github.com/interlock/interlock/internal/queue"
)

func (w *world) list(filter forge.Filter) (numbers []queue.PullNumber) {
	for _, pull := range must(w.forge.List(w.t.Context(), filter))(w.t) {
		numbers = append(numbers, pull.Number)
	}
	slices.Sort(numbers)
	return numbers
}

// shortenPages acts as a server whose MAX_RESPONSE_ITEMS is 2, and that always pages.
func (w *world) shortenPages() {
	w.Proxy().SetFault(func(_ http.ResponseWriter, r *http.Request) bool {
		if query := r.URL.Query(); query.Has("limit") {
			query.Set("limit", "2")
			query.Add("page", "1")
			r.URL.RawQuery = query.Encode()
		}
		return false
	})
}

func TestListTellsBranchesFromForks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.shortenPages()
	own, closed := w.open("a", "a"), w.open("b", "b")
	w.Close(closed)
	head := w.clone.Branch("theirs", "main", gittest.Files{"c": "c"})
	w.clone.Git("push", "--quiet", w.ForkURL(), "theirs:a")
	forked := w.Open(forgetest.NewPull{As: stranger, Branch: "a", MaintainersMayPush: true})
	w.clone.Git("push", "--quiet", "origin", "theirs:refs/for/a/topic")
	const branchless = 4

	same(t, "open", w.list(forge.Filter{}), own, forked, branchless)
	same(t, "since", w.list(forge.Filter{Since: w.pull(own).UpdatedAt}), own, closed, forked, branchless)
	same(t, "since later", w.list(forge.Filter{Since: w.pull(branchless).UpdatedAt.Add(time.Hour)}))
	same(t, "into a", w.list(forge.Filter{Base: "a"}), branchless)
	same(t, "from a", w.list(forge.Filter{Branch: "a"}), own)
	equal(t, "with no branch", fmt.Sprint(w.pull(branchless).Fork, w.pull(branchless).ForkURL), "true")

	fork := w.pull(forked)
	equal(t, "the fork", fmt.Sprintln(fork.Fork, fork.Branch, fork.Head, fork.URL), fmt.Sprintln(true, "a", head, w.View(forked).URL))
	w.pushAsQueue(fork.ForkURL, "+b:a")
	equal(t, "its head after the queue's push", w.pull(forked).Head, w.clone.Rev("b"))
	w.clone.Git("push", "--quiet", "origin", ":b")
	equal(t, "a deleted branch", w.pull(closed).Branch, "b")
}

func TestCommentsAndEdits(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	w.shortenPages()
	w.push("next", "main", "next")
	w.push("a", "main", "a")
	n := w.Open(forgetest.NewPull{As: dev, Branch: "a", Title: "Title", Body: "Body"})
	w.Label(n, dev, "land", true)
	w.Label(n, dev, "other", true)
	w.Draft(n, true)
	id := must(w.forge.Comment(ctx, n, "", "one"))(t)
	must(w.forge.Comment(ctx, n, id, "two"))(t)
	same(t, "comments", w.View(n).Comments, "two")
	events := must(w.forge.Events(ctx, w.pull(n)))(t)
	equal(t, "events", fmt.Sprintln(len(events), events[0].Mine, events[2].Mine, events[2].ID), fmt.Sprintln(3, false, true, id))

	for range 2 {
		must(0, w.forge.Edit(ctx, n, forge.Edit{Base: "next", Unlabel: "land", Close: true}))(t)
	}
	pull := w.pull(n)
	equal(t, "edited", fmt.Sprintln(pull.Base, pull.Labels, pull.State, pull.Draft, pull.Body), "next [other] closed true Body\n")

	w.Call(owner, http.MethodDelete, "issues/comments/"+string(id), nil)
	_, err := w.forge.Comment(ctx, n, id, "three")
	equal(t, "a deleted comment is not found", errors.Is(err, forge.ErrNotFound), true)
	_, err = w.forge.Pull(ctx, 99)
	equal(t, "#99 is not found", errors.Is(err, forge.ErrNotFound), true)
	_, err = w.with(func(s *forge.Settings) { s.Repo += "-hidden" }).Pull(ctx, n)
	equal(t, "a repository out of sight is not found", errors.Is(err, forge.ErrNotFound), false)
	says(t, err, "404")
}

func TestStatuses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.shortenPages()
	commit, want := w.clone.Rev("main"), []forge.Run{}
	same(t, "at first", must(w.forge.Runs(t.Context(), commit))(t))
	for _, c := range []forge.Conclusion{forge.Cancelled, forge.Failure, forge.Neutral, forge.Pending, forge.Skipped, forge.Success} {
		w.Report(commit, forgetest.Report{Name: forge.CheckName(c), Conclusion: forge.Failure})
		w.Report(commit, forgetest.Report{Name: forge.CheckName(c), Conclusion: c, URL: "/runs/1"})
		want = append(want, forge.Run{Name: forge.CheckName(c), Conclusion: c, URL: w.Settings().URL + "/runs/1"})
	}
	for state := range states {
		status := forge.Status{State: state, Text: "So far", URL: "https://interlock.example.com/1"}
		must(0, w.forge.SetStatus(t.Context(), &forge.Pull{}, commit, status))(t)
		equal(t, "the queue's status", w.Status(commit), status)
	}
	runs := must(w.forge.Runs(t.Context(), commit))(t)
	slices.SortFunc(runs, func(a, b forge.Run) int { return strings.Compare(string(a.Name), string(b.Name)) })
	same(t, "runs", runs, want...)
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	answer := func(status int, header, value, body string) error {
		w.Proxy().SetFault(func(out http.ResponseWriter, _ *http.Request) bool {
			out.Header().Set(header, value)
			out.WriteHeader(status)
			fmt.Fprint(out, body)
			return true
		})
		_, err := w.forge.Comment(t.Context(), 1, "", "text")
		return err
	}
	says(t, answer(401, "Content-Type", "application/json", `{"message":"no token `+w.Settings().Token+`"}`),
		"commenting on #1: the forge answered 401 Unauthorized: no token [token]")
	says(t, answer(301, "Location", "/renamed", ""), "moved to /renamed")
	_, waits := errors.AsType[forge.WaitError](answer(429, "Retry-After", "60", ""))
	equal(t, "a WaitError", waits, true)
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	listening, hints := w.with(func(s *forge.Settings) { s.WebhookSecret = "secret" }), make(chan forge.Hint, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hint, err := listening.Webhook(r.Header, body)
		equal(t, "a real delivery's error", err, nil)
		hints <- hint
	}))
	defer receiver.Close()
	n := w.open("a", "a")
	w.Hook(receiver.URL, "secret")
	hinted := func(want forge.Hint) {
		w.eventually(fmt.Sprint(want), func() bool { return len(hints) > 0 && <-hints == want })
	}
	w.Comment(n, dev, "/land")
	hinted(forge.Hint{Pull: n})
	w.Report(w.clone.Rev("a"), forgetest.Report{Name: "ci", Conclusion: forge.Success})
	hinted(forge.Hint{Commit: w.clone.Rev("a")})

	equal(t, "a made-up delivery", must(listening.Webhook(w.Delivery(n, "secret")))(t), forge.Hint{Pull: n})
	_, err := listening.Webhook(w.Delivery(n, "guess"))
	equal(t, "a wrong secret", err, forge.ErrUnverified)
	_, err = w.forge.Webhook(w.Delivery(n, ""))
	equal(t, "no secret", err, forge.ErrUnverified)
}
