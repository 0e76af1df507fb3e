package github

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/forge/github/githubtest"
	"github.com/interlock/interlock/internal/queue"
)

func (f *fixture) runs(commit queue.Commit, want ...string) {
	f.t.Helper()
	var got []string
	for _, run := range must(f.Runs(f.t.Context(), commit)) {
		got = append(got, fmt.Sprint(run.Name, " ", run.Conclusion))
	}
	slices.Sort(got)
	equal(f.t, "runs", got, want)
}

func TestRunsComeFromBothSystems(t *testing.T) {
	f := start(t)
	commit := f.push("origin", "a", "main", "a")
	f.host.Report(commit, forgetest.Report{Name: "a", Conclusion: forge.Success, URL: "https://ci.invalid/1"})
	equal(t, "run", must(f.Runs(t.Context(), commit)), []forge.Run{{Name: "a", Conclusion: forge.Success, URL: "https://ci.invalid/1", App: githubtest.ActionsApp}})
	for name, conclusion := range map[forge.CheckName]forge.Conclusion{"b": forge.Queued, "c": forge.Skipped, "d": forge.TimedOut, "e": "action_required"} {
		f.host.Report(commit, forgetest.Report{Name: name, Conclusion: conclusion})
	}
	for name, state := range map[forge.CheckName]string{"x": "error", "y": "pending", "z": "success"} {
		f.host.PostStatus(commit, name, state)
	}
	f.ok(f.SetStatus(t.Context(), nil, commit, forge.Status{State: forge.Cancelled, Text: "é 🚀"}))
	equal(t, "own status", f.host.Status(commit), forge.Status{State: forge.Cancelled, Text: "é \uFFFD"})
	f.runs(commit, "a success", "b queued", "c skipped", "d timed_out", "e failure", "x failure", "y pending", "z success")
}

func TestANewRunReplacesOnlyItsOwnWorkflows(t *testing.T) {
	f := start(t)
	commit := f.push("origin", "a", "main", "a")
	f.host.Report(commit, forgetest.Report{Name: "ci", Conclusion: forge.Cancelled})
	f.host.Report(commit, forgetest.Report{Name: "ci", Twin: 1, Conclusion: forge.Failure})
	f.runs(commit, "ci cancelled", "ci failure")
	f.host.Retrigger(commit, forgetest.Report{Name: "ci", Conclusion: forge.Success})
	f.runs(commit, "ci failure", "ci success")
}

func TestCancelRunsKeepsToItsBranch(t *testing.T) {
	f := start(t)
	commit := f.push("origin", "interlock/main/1/x", "main", "a")
	f.host.Report(commit, forgetest.Report{Name: "a", Conclusion: forge.Pending})
	f.host.Report(commit, forgetest.Report{Name: "b", Twin: 1, Conclusion: forge.Success})
	f.host.Report(commit, forgetest.Report{Name: "c", Twin: 2, Conclusion: forge.Pending, Branch: "other"})
	f.ok(f.CancelRuns(t.Context(), "interlock/main/1/x", commit))
	f.runs(commit, "a cancelled", "b success", "c pending")
	f.answer("/cancel", http.StatusConflict, `{"message":"Cannot cancel a workflow run that is completed."}`)
	f.ok(f.CancelRuns(t.Context(), "other", commit))
}

func TestDeliveriesSayWhereToLook(t *testing.T) {
	f := start(t)
	pull, hints := f.pull(f.open("a", "main", "a")), make(chan forge.Hint, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hint, err := f.Webhook(r.Header, must(io.ReadAll(r.Body)))
		if err != nil {
			t.Error(err)
		}
		hints <- hint
	}))
	defer receiver.Close()
	f.host.Hook(receiver.URL, secret)
	f.host.Comment(pull.Number, forgetest.Dev, "hello")
	equal(t, "a comment", <-hints, forge.Hint{Pull: pull.Number})
	f.host.Review(pull.Number, forgetest.Reviewer, forgetest.Approve)
	equal(t, "a review", <-hints, forge.Hint{Pull: pull.Number})
	f.host.Report(pull.Head, forgetest.Report{Name: "ci", Conclusion: forge.Success})
	equal(t, "a check run", <-hints, forge.Hint{Commit: pull.Head})
	f.host.PostStatus(pull.Head, "ci", "success")
	equal(t, "a status", <-hints, forge.Hint{Commit: pull.Head})
}

func TestWebhookSignatures(t *testing.T) {
	f := start(t)
	for _, wrong := range []string{"", "guess"} {
		_, err := f.Webhook(f.host.Delivery(1, wrong))
		equal(t, "signed with "+wrong, errors.Is(err, forge.ErrUnverified), true)
	}
	form := func(key, payload string) (http.Header, []byte) {
		body, mac := []byte("payload="+url.QueryEscape(payload)), hmac.New(sha256.New, []byte(key))
		mac.Write(body)
		return http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))}}, body
	}
	_, err := must(New(f.host.Settings())).Webhook(form("", "{}"))
	equal(t, "with no secret", errors.Is(err, forge.ErrUnverified), true)
	for payload, want := range map[string]forge.Hint{
		`{"repository":{"full_name":"Acme/App"},"pull_request":{"number":3}}`:   {Pull: 3},
		`{"repository":{"full_name":"acme/other"},"pull_request":{"number":3}}`: {},
		`{"repository":{"full_name":"acme/app"},"issue":{"number":3}}`:          {},
	} {
		equal(t, payload, must(f.Webhook(form(secret, payload))), want)
	}
}
