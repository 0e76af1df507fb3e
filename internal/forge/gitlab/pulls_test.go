package gitlab_test

import (
	"errors"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/queue"
)

func (w *world) list(filter forge.Filter) (numbers []queue.PullNumber) {
	w.Helper()
	pulls, err := w.adapter.List(w.Context(), filter)
	w.ok(err)
	for _, pull := range pulls {
		numbers = append(numbers, pull.Number)
	}
	return numbers
}

func TestListFiltersAndFollowsPages(t *testing.T) {
	w := newWorld(t)
	first := w.open("a", "a")
	w.openFork("a", false)
	for _, branch := range []string{"c", "d", "e", "f", "g"} {
		w.open(branch, branch)
	}
	w.host.Close(3)
	w.host.Retarget(4, "a")
	same(w, "open", w.list(forge.Filter{}), []queue.PullNumber{7, 6, 5, 4, 2, 1})
	same(w, "into a", w.list(forge.Filter{Base: "a"}), []queue.PullNumber{4})
	same(w, "from a, and not the fork's", w.list(forge.Filter{Branch: "a"}), []queue.PullNumber{1})
	for range 2 {
		same(w, "updated", w.list(forge.Filter{Since: first.UpdatedAt}), []queue.PullNumber{7, 6, 5, 4, 3, 2, 1})
	}
	calls := w.host.Proxy().Calls()
	same(w, "a repeated listing", calls[len(calls)-1].Status, http.StatusNotModified)
	same(w, "later", w.list(forge.Filter{Since: first.UpdatedAt.Add(time.Hour)}), nil)

	w.answer("/merge_requests", http.StatusOK, `[{"iid":9,"state":"opened","sha":null},{"iid":8,"sha":"abc"},{"iid":8,"sha":"abc"}]`)
	same(w, "unprepared and repeated", w.list(forge.Filter{}), []queue.PullNumber{8})
}

func TestRevisionShowsWhatTheThrottleHides(t *testing.T) {
	w := newWorld(t)
	before := w.open("a", "a")
	w.host.Comment(1, forgetest.Dev, "/land")
	after := w.pull(1)
	same(w, "updated_at", after.UpdatedAt, before.UpdatedAt)
	same(w, "a note changes the revision", after.Revision != before.Revision, true)

	revisionAt := func(clock string) string {
		w.host.Proxy().SetFault(func(out http.ResponseWriter, _ *http.Request) bool {
			out.Header().Set("Date", "Thu, 01 Jan 2026 "+clock+" GMT")
			_, _ = out.Write([]byte(`{"iid":1,"updated_at":"2026-01-01T10:00:00.500Z"}`))
			return true
		})
		return w.pull(1).Revision
	}
	same(w, "within the minute", revisionAt("10:00:01") == revisionAt("10:01:00"), true)
	same(w, "as it ends", revisionAt("10:01:00") == revisionAt("10:01:01"), false)
	same(w, "after it", revisionAt("10:01:01") == revisionAt("11:00:00"), true)
}

func TestMergedOnlyWhenThePushHoldsTheStoredHead(t *testing.T) {
	for name, want := range map[string]forge.PullState{"waits": forge.Merged, "hurries": forge.Open} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pull := w.open("a", "a")
			rewritten := w.push("a", "squashed")
			if want == forge.Merged {
				same(w, "head", w.pull(1).Head, rewritten)
			}
			w.clone.Git("push", "--quiet", "origin", "a:main")
			same(w, "state", w.pull(1).State, want)
			w.ok(w.adapter.MarkMerged(t.Context(), pull, rewritten))
		})
	}
}

func TestMarkMergedKnowsASquashThatWillNeverShow(t *testing.T) {
	w := newWorld(t)
	w.host.Configure(forgetest.Options{SlowToMerge: true})
	squashed, merged := w.open("a", "a"), w.open("b", "b")
	w.clone.Git("merge", "--quiet", "--no-ff", "--no-edit", "b")
	w.clone.Git("push", "--quiet", "origin", "main")
	w.ok(w.adapter.MarkMerged(t.Context(), merged, w.clone.Rev("main")))
	same(w, "unmarkable", errors.Is(w.adapter.MarkMerged(t.Context(), squashed, w.clone.Rev("main")), forge.ErrUnmarkable), true)
	same(w, "while slow", w.pull(2).State, forge.Open)
	w.host.Configure(forgetest.Options{})
	same(w, "at last", w.pull(2).State, forge.Merged)

	w.clone.Git("push", "--quiet", "origin", ":a")
	same(w, "without its source", w.pull(1).State, forge.Closed)
}

func TestForkIsPushedOnlyWithLeave(t *testing.T) {
	w := newWorld(t)
	w.host.Configure(forgetest.Options{DeleteBranches: true})
	own, shut, shared := w.open("a", "a"), w.openFork("a", false), w.openFork("b", true)
	same(w, "delete", []bool{own.DeleteBranch, shut.DeleteBranch}, []bool{true, false})
	same(w, "without leave", shut.ForkURL, "")

	address, err := url.Parse(shared.ForkURL)
	w.ok(err)
	user, password, err := w.adapter.Login(t.Context())
	w.ok(err)
	address.User = url.UserPassword(user, password)
	w.clone.Git("push", "--quiet", "--force", address.String(), "a:b")
	same(w, "head", w.pull(shared.Number).Head, own.Head)
	_, err = w.clone.Try("push", "--force", address.String(), "a:a")
	same(w, "the other is refused", err != nil, true)
	same(w, "its ref", w.clone.Git("ls-remote", "origin", "refs/merge-requests/2/head"), string(shut.Head)+"\trefs/merge-requests/2/head")
}

func TestEditsCanBeRepeated(t *testing.T) {
	w := newWorld(t)
	w.open("a", "a")
	w.push("release/1.0", "r")
	w.host.Label(1, forgetest.Dev, "land", true)
	w.host.Label(1, forgetest.Dev, "other", true)
	for _, edit := range []forge.Edit{{}, {Base: "release/1.0"}, {Unlabel: "land"}, {Close: true}} {
		w.ok(w.adapter.Edit(t.Context(), 1, edit))
		w.ok(w.adapter.Edit(t.Context(), 1, edit))
	}
	view := w.host.View(1)
	same(w, "view", view, forgetest.View{URL: view.URL, Head: view.Head, State: forge.Closed, Base: "release/1.0", Labels: []forge.Label{"other"}})
}
