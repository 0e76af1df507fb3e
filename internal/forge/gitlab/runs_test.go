package gitlab_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/queue"
)

func (w *world) runs(what string, commit queue.Commit, want ...string) {
	w.Helper()
	runs, err := w.adapter.Runs(w.Context(), commit)
	w.ok(err)
	var got []string
	for _, run := range runs {
		got = append(got, fmt.Sprint(run.Name, " ", run.Conclusion))
	}
	slices.Sort(got)
	same(w, what, got, want)
}

func TestLatestAttemptDecides(t *testing.T) {
	w := newWorld(t)
	commit := w.push("interlock/main/1/base", "a")
	for _, url := range []string{"", "https://ci.example.com/1"} {
		for _, job := range []forge.Conclusion{forge.Failure, forge.Queued, forge.Pending, forge.TimedOut, forge.Cancelled, forge.Skipped, forge.Neutral, forge.Success} {
			w.host.Report(commit, forgetest.Report{Name: "test", Conclusion: job, URL: url})
			whole := job
			if job == forge.Neutral {
				whole = forge.Success
			}
			w.runs(url, commit, "pipeline "+string(whole), "test "+string(job))
		}
		w.host.Report(commit, forgetest.Report{Name: "test", Conclusion: forge.Missing})
		w.runs("vanished", commit)
	}
}

func TestFailureLinksToItsPage(t *testing.T) {
	w := newWorld(t)
	commit := w.push("build", "a")
	for _, failure := range []forge.Conclusion{forge.Failure, forge.TimedOut} { // an external status, then a job
		for i := range 7 {
			w.host.Report(commit, forgetest.Report{Name: forge.CheckName(fmt.Sprint("test ", i)), Conclusion: forge.Success})
		}
		w.host.Report(commit, forgetest.Report{Name: "test 7", Conclusion: failure, URL: "https://ci.example.com/7"})
		runs, err := w.adapter.Runs(t.Context(), commit)
		w.ok(err)
		same(w, "unpassed", forge.Unpassed([]forge.Check{{Name: "test *"}}, runs), []forge.Run{{Name: "test 7", Conclusion: failure, URL: "https://ci.example.com/7"}})
	}
}

func TestCancelRunsKeepsToItsBranch(t *testing.T) {
	w := newWorld(t)
	commit := w.push("build", "a")
	w.host.Report(commit, forgetest.Report{Name: "test", Conclusion: forge.Pending, Branch: "build"})
	w.host.Report(commit, forgetest.Report{Name: "test", Conclusion: forge.Pending, Twin: 1})
	w.ok(w.adapter.CancelRuns(t.Context(), "build", commit))
	w.runs("after", commit, "pipeline cancelled", "pipeline pending", "test cancelled", "test pending")
}

func TestPipelinesAsWholes(t *testing.T) {
	w := newWorld(t)
	const running = `{"id":2,"ref":"a","source":"push","status":"running"}`
	status := func(pipeline int, name, state string, allowFailure bool) string {
		return fmt.Sprintf(`{"pipeline_id":%d,"name":%q,"status":%q,"allow_failure":%t},`, pipeline, name, state, allowFailure)
	}
	own, passed := status(2, "interlock", "pending", false), status(2, "test", "success", false)
	for name, test := range map[string]struct {
		pipelines, statuses, jobs string
		want                      []string
	}{
		"an optional manual job": {running, own + passed + status(2, "deploy", "manual", true), "", []string{"deploy skipped", "pipeline success", "test success"}},
		"a blocking manual job":  {running, own + passed + status(2, "deploy", "manual", false), "", []string{"deploy queued", "pipeline queued", "test success"}},
		"an allowed failure":     {running, own + status(2, "lint", "failed", true), "", []string{"lint neutral", "pipeline success"}},
		"an allowed cancel":      {running, own + passed + status(2, "lint", "canceled", true), "", []string{"lint cancelled", "pipeline success", "test success"}},
		"an unknown state":       {running, own + status(2, "test", "novel", false), "", []string{"pipeline pending", "test pending"}},
		"an invalid file":        {`{"id":2,"source":"push","status":"failed"}`, "", "", []string{"pipeline failure"}},
		"a sideshow":             {`{"id":2,"source":"duo_workflow","status":"success"}`, "", "", nil},
		"no runner": {`{"id":2,"source":"push","status":"failed"}`, status(2, "test", "failed", false), `{"failure_reason":"stuck_or_timeout_failure"}`,
			[]string{"pipeline cancelled", "test cancelled"}},
		"run again": {running + `,{"id":1,"ref":"a","source":"push","status":"failed"}`,
			status(1, "test", "failed", false) + status(1, "jenkins", "success", false) + status(2, "test", "running", false), "",
			[]string{"jenkins success", "pipeline pending", "test pending"}},
	} {
		w.answers(http.StatusOK, map[string]string{"/pipelines": "[" + test.pipelines + "]", "/statuses": "[" + test.statuses + "{}]", "/jobs": "[" + test.jobs + "]"})
		w.runs(name, "abc", test.want...)
	}
}
