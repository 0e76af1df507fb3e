package gitlab_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
)

// waits checks what a merge request waits for, as the queue would judge it.
func (w *world) waits(what string, pull *forge.Pull, want ...string) {
	w.Helper()
	verdict, err := w.adapter.Verdict(w.Context(), pull)
	w.ok(err)
	runs, err := w.adapter.Runs(w.Context(), pull.Head)
	w.ok(err)
	var got []string
	for _, block := range verdict.Blocks {
		got = append(got, block.Text+map[bool]string{true: "*"}[block.ResetByPush])
	}
	for _, run := range forge.Unpassed(verdict.Required, runs) {
		got = append(got, fmt.Sprint(run.Name, " ", run.Conclusion))
	}
	same(w, what, got, want)
}

func TestVerdictHasEveryRuleThatIsNotMet(t *testing.T) {
	w := newWorld(t)
	w.host.Protect("main", forgetest.Rules{Approvals: 1, CodeOwners: true, DismissStale: true, ResolvedThreads: true})
	pull := w.open("a", "owned/a")
	w.host.Draft(1, true)
	w.host.Thread(1, false)
	w.host.Review(1, forgetest.Reviewer, forgetest.RequestChanges)
	w.waits("behind a draft", pull, "its threads to be resolved", "a code owner's approval*", "the requested changes to be approved")

	w.host.Thread(1, true)
	w.host.Review(1, forgetest.Reviewer, forgetest.Approve)
	w.waits("with enough approvals", pull, "a code owner's approval*")
	w.host.Review(1, forgetest.Owner, forgetest.Approve)
	w.waits("with the owner's", pull)

	w.push("a", "b")
	w.waits("after a push", w.pull(1), "1 more approval*")
	w.host.Protect("main", forgetest.Rules{Unknowable: true})
	w.waits("under an unknown rule", w.pull(1), "GitLab's merge check rule_of_a_later_release")
	w.waits("for an old head", pull, "GitLab's verdict on this head*", "GitLab's merge check rule_of_a_later_release")
}

func TestRequestedChangesHoldOnTheFreeTier(t *testing.T) {
	w := newWorld(t)
	pull := w.open("a", "a")
	free := `{"data":{"project":{"mergeRequest":{"diffHeadSha":"` + string(pull.Head) + `","mergeabilityChecks":[{"identifier":"NOT_OPEN","status":"SUCCESS"}]}}}}`
	for state, want := range map[string][]string{"reviewed": nil, "requested_changes": {"the requested changes to be approved"}} {
		w.answers(http.StatusOK, map[string]string{"/graphql": free, "/reviewers": `[{"state":"` + state + `"}]`})
		w.waits(state, pull, want...)
	}
}

func TestGraphQLFailureIsNoVerdict(t *testing.T) {
	w := newWorld(t)
	pull := w.open("a", "a")
	for body, want := range map[string]string{
		`{"errors":[{"message":"Timeout"}]}`: "read the merge checks of !1: Timeout",
		`{"data":{"project":null}}`:          "read the merge checks of !1: GitLab shows none to this token",
	} {
		w.answer("/graphql", http.StatusOK, body)
		_, err := w.adapter.Verdict(t.Context(), pull)
		same(w, body, fmt.Sprint(err), want)
	}
}

func (w *world) setStatus(pull *forge.Pull, state forge.Conclusion, text string) {
	w.Helper()
	w.ok(w.adapter.SetStatus(w.Context(), pull, pull.Head, forge.Status{State: state, Text: text}))
}

func TestOwnStatusHasNoPartInPipelinesMustSucceed(t *testing.T) {
	w := newWorld(t)
	w.host.Protect("main", forgetest.Rules{Checks: []forge.CheckName{"test"}})
	for _, pull := range []*forge.Pull{w.open("a", "a"), w.openFork("a", false)} {
		w.setStatus(pull, forge.Pending, "waiting")
		w.waits("with no CI", pull, "pipeline missing")
		for _, ci := range []forge.Conclusion{forge.Pending, forge.Failure, forge.Success} {
			w.host.Report(pull.Head, forgetest.Report{Name: "test", Conclusion: ci})
			for _, own := range []forge.Conclusion{forge.Pending, forge.Failure, forge.Cancelled, forge.Success} {
				w.setStatus(pull, own, "words")
				same(w, "status", w.host.Status(pull.Head).State, own)
				if ci == forge.Success {
					w.waits("beside its own "+string(own), pull)
				} else {
					w.waits("beside its own "+string(own), pull, "pipeline "+string(ci))
				}
			}
		}
	}
}

func TestOwnStatusNeverPassesForCI(t *testing.T) {
	w := newWorld(t)
	w.host.Protect("main", forgetest.Rules{Checks: []forge.CheckName{"test"}})
	pull := w.open("a", "a")
	w.setStatus(pull, forge.Success, "would land")
	same(w, "while open", w.host.Status(pull.Head), forge.Status{})

	w.clone.Git("push", "--quiet", w.host.GitURL(forgetest.Queue), "a:main")
	w.setStatus(pull, forge.Success, "landed")
	same(w, "once merged", w.host.Status(pull.Head).State, forge.Success)
	w.runs("its lone pipeline", pull.Head)
}

func TestMergedResultIsLeftToGitLab(t *testing.T) {
	w := newWorld(t)
	w.host.Protect("main", forgetest.Rules{Checks: []forge.CheckName{"test"}})
	pull, result := w.open("a", "a"), w.push("result", "result")
	w.host.Report(result, forgetest.Report{Name: "test", Conclusion: forge.Failure, Branch: "refs/merge-requests/1/merge"})
	w.setStatus(pull, forge.Pending, "waiting")
	w.waits("failed", pull, "its pipeline to succeed*")
	w.host.Report(result, forgetest.Report{Name: "test", Conclusion: forge.Success})
	w.waits("passed", pull)
}

func TestStatusTakesEveryChange(t *testing.T) {
	w := newWorld(t)
	pull := w.open("a", "a")
	for i, state := range []forge.Conclusion{forge.Pending, forge.Pending, forge.Pending, forge.Pending, forge.Failure, forge.Failure, forge.Pending, forge.Success} {
		w.setStatus(pull, state, fmt.Sprint("step ", i))
		same(w, "status", w.host.Status(pull.Head), forge.Status{State: state, Text: fmt.Sprint("step ", i)})
		before := len(w.host.Proxy().Calls())
		w.setStatus(pull, state, fmt.Sprint("step ", i))
		for _, call := range w.host.Proxy().Calls()[before:] {
			same(w, "a repeat made something", call.Status == http.StatusCreated, false)
		}
	}
}
