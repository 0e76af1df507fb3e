package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// conclusions covers check runs and commit statuses. Any other end is a failure.
var conclusions = map[string]forge.Conclusion{
	"success": forge.Success, "pending": forge.Pending, "neutral": forge.Neutral, "skipped": forge.Skipped,
	"timed_out": forge.TimedOut, "cancelled": forge.Cancelled, "stale": forge.Cancelled,
}

func (a *adapter) Runs(ctx context.Context, commit queue.Commit) ([]forge.Run, error) {
	checkRuns, err := a.checkRuns(ctx, commit)
	if err != nil {
		return nil, fmt.Errorf("reading the check runs of %s: %w", commit, err)
	}
	statuses, err := collect(a.client.Repositories.ListCombinedStatusIter(ctx, a.owner, a.name, string(commit), &gh.ListOptions{PerPage: pageSize}))
	if err != nil {
		return nil, fmt.Errorf("reading the statuses of %s: %w", commit, err)
	}
	var runs []forge.Run
	for _, run := range checkRuns {
		runs = append(runs, forge.Run{Name: forge.CheckName(run.GetName()), Conclusion: conclusionOf(run),
			URL: cmp.Or(run.GetDetailsURL(), run.GetHTMLURL()), App: run.GetApp().GetID()})
	}
	for _, status := range statuses {
		if !a.isOwnStatus(status.GetContext()) {
			runs = append(runs, forge.Run{Name: forge.CheckName(status.GetContext()),
				Conclusion: cmp.Or(conclusions[status.GetState()], forge.Failure), URL: status.GetTargetURL()})
		}
	}
	return runs, nil
}

func conclusionOf(run *gh.CheckRun) forge.Conclusion {
	switch run.GetStatus() {
	case "completed":
		return cmp.Or(conclusions[run.GetConclusion()], forge.Failure)
	case "in_progress":
		return forge.Pending
	default:
		return forge.Queued
	}
}

// checkRuns leaves out those of a workflow that has been started again, as by reopening
// a pull request. That makes a new suite, and "latest" means only the latest in each suite.
func (a *adapter) checkRuns(ctx context.Context, commit queue.Commit) ([]*gh.CheckRun, error) {
	latest := &gh.ListCheckRunsOptions{Filter: new("latest"), ListOptions: gh.ListOptions{PerPage: pageSize}}
	runs, err := collect(a.client.Checks.ListCheckRunsForRefIter(ctx, a.owner, a.name, string(commit), latest))
	if err != nil {
		return nil, err
	}
	namesakes := func(x, y *gh.CheckRun) bool {
		return x.GetName() == y.GetName() && x.GetCheckSuite().GetID() != y.GetCheckSuite().GetID()
	}
	if !slices.ContainsFunc(runs, func(x *gh.CheckRun) bool {
		return x.GetApp().GetSlug() == "github-actions" && conclusionOf(x) != forge.Success &&
			slices.ContainsFunc(runs, func(y *gh.CheckRun) bool { return namesakes(x, y) })
	}) {
		return runs, nil
	}
	workflows, err := a.workflowRuns(ctx, "", commit)
	if err != nil {
		return nil, err
	}
	type trigger struct {
		workflow      int64
		event, branch string
	}
	triggers := map[int64]trigger{}
	for _, w := range workflows {
		triggers[w.GetCheckSuiteID()] = trigger{w.GetWorkflowID(), w.GetEvent(), w.GetHeadBranch()}
	}
	return slices.DeleteFunc(slices.Clone(runs), func(old *gh.CheckRun) bool {
		by, known := triggers[old.GetCheckSuite().GetID()]
		return known && slices.ContainsFunc(runs, func(run *gh.CheckRun) bool {
			return namesakes(old, run) && run.GetID() > old.GetID() && triggers[run.GetCheckSuite().GetID()] == by
		})
	}), nil
}

func (a *adapter) workflowRuns(ctx context.Context, branch string, commit queue.Commit) ([]*gh.WorkflowRun, error) {
	options := &gh.ListWorkflowRunsOptions{Branch: branch, HeadSHA: string(commit), ListOptions: gh.ListOptions{PerPage: pageSize}}
	return collect(a.client.Actions.ListRepositoryWorkflowRunsIter(ctx, a.owner, a.name, options))
}

// CancelRuns reaches only GitHub Actions.
func (a *adapter) CancelRuns(ctx context.Context, branch string, commit queue.Commit) error {
	runs, err := a.workflowRuns(ctx, branch, commit)
	if err != nil {
		return fmt.Errorf("listing the workflow runs of %s: %w", branch, err)
	}
	for _, run := range runs {
		if run.GetStatus() == "completed" {
			continue
		}
		_, err := a.client.Actions.CancelWorkflowRunByID(ctx, a.owner, a.name, run.GetID())
		_, accepted := errors.AsType[*gh.AcceptedError](err)
		if ended := answered(err, http.StatusConflict); err != nil && !accepted && !ended {
			return fmt.Errorf("cancelling a workflow run of %s: %w", branch, err)
		}
	}
	return nil
}
