package gitlab

import (
	"cmp"
	"context"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// wholePipeline names the run that stands for a ref's latest pipeline.
const wholePipeline forge.CheckName = "pipeline"

func (p *project) Runs(ctx context.Context, commit queue.Commit) ([]forge.Run, error) {
	pipelines, err := p.pipelines(ctx, commit)
	if err != nil {
		return nil, err
	}
	// On one ref a newer pipeline is a new attempt. It takes over name by name, since an
	// external status is not posted again.
	type place struct{ ref, name string }
	var runs []forge.Run
	judged, taken := map[string]bool{}, map[place]bool{}
	for _, pipeline := range slices.DeleteFunc(pipelines, (*pipeline).hollow) {
		pipeline.statuses = slices.DeleteFunc(pipeline.statuses, func(s *gl.CommitStatus) bool { return taken[place{pipeline.Ref, s.Name}] })
		own, err := p.runsOf(ctx, pipeline)
		if err != nil {
			return nil, err
		}
		runs = append(runs, own...)
		for _, status := range pipeline.statuses {
			taken[place{pipeline.Ref, status.Name}] = true
		}
		if !judged[pipeline.Ref] {
			judged[pipeline.Ref] = true
			runs = append(runs, forge.Run{Name: wholePipeline, Conclusion: pipeline.conclusion(own), URL: pipeline.WebURL})
		}
	}
	return runs, nil
}

// runsOf has a run for each of a pipeline's statuses, in their order.
func (p *project) runsOf(ctx context.Context, pipeline *pipeline) ([]forge.Run, error) {
	failures, err := p.failedJobs(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	var runs []forge.Run
	for _, status := range pipeline.statuses {
		run := forge.Run{Name: forge.CheckName(status.Name), Conclusion: conclude(status.Status), URL: cmp.Or(status.TargetURL, pipeline.WebURL)}
		if i := slices.IndexFunc(failures, func(j *gl.Job) bool { return j.ID == status.ID }); i >= 0 {
			run.URL, run.Conclusion = failures[i].WebURL, cmp.Or(failureReasons[failures[i].FailureReason], forge.Failure)
		}
		switch state := gl.BuildStateValue(status.Status); {
		case status.AllowFailure && state == gl.Failed:
			run.Conclusion = forge.Neutral
		case status.AllowFailure && state == gl.Manual:
			run.Conclusion = forge.Skipped
		case state == gl.Pending && (status.TargetURL != "" || pipeline.external()):
			run.Conclusion = forge.Pending // other systems say "pending" while they run
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// failureReasons is those that are not a job's own verdict on the commit.
var failureReasons = map[string]forge.Conclusion{
	"job_execution_timeout":    forge.TimedOut,
	"stuck_or_timeout_failure": forge.Cancelled,
	"no_matching_runner":       forge.Cancelled,
	"scheduler_failure":        forge.Cancelled,
	"ci_quota_exceeded":        forge.Cancelled,
}

// failedJobs has what a status lacks: the job's page, and why it failed.
func (p *project) failedJobs(ctx context.Context, pipeline *pipeline) ([]*gl.Job, error) {
	if pipeline.external() || !slices.ContainsFunc(pipeline.statuses, func(s *gl.CommitStatus) bool { return conclude(s.Status) == forge.Failure }) {
		return nil, nil
	}
	jobs, err := all(ctx, func(o options) ([]*gl.Job, *gl.Response, error) {
		return p.api.Jobs.ListPipelineJobs(p.Repo, pipeline.ID, &gl.ListJobsOptions{ListOptions: fullPages, Scope: &[]gl.BuildStateValue{gl.Failed}}, o...)
	})
	return jobs, p.failed(err, "list the failed jobs of "+pipeline.WebURL)
}

// conclusion is GitLab's own, unless the queue's status has a part in that, or the jobs say more of a failure.
func (p *pipeline) conclusion(runs []forge.Run) forge.Conclusion {
	told, seen := conclude(p.Status), map[forge.Conclusion]bool{}
	for i, run := range runs {
		if p.statuses[i].AllowFailure && run.Conclusion == forge.Cancelled {
			run.Conclusion = forge.Neutral
		}
		seen[run.Conclusion] = true
	}
	excused := told == forge.Failure && (seen[forge.TimedOut] || seen[forge.Cancelled])
	if p.own == nil && !excused {
		return told
	}
	for _, worst := range []forge.Conclusion{forge.Pending, forge.Queued, forge.Failure, forge.TimedOut, forge.Cancelled} {
		if seen[worst] {
			return worst
		}
	}
	if seen[forge.Success] || seen[forge.Neutral] {
		return forge.Success
	}
	return forge.Skipped
}

// conclude reads a job's or a pipeline's status. One that it does not know has not ended.
func conclude(status string) forge.Conclusion {
	switch gl.BuildStateValue(status) {
	case gl.Success:
		return forge.Success
	case gl.Failed:
		return forge.Failure
	case gl.Canceled:
		return forge.Cancelled
	case gl.Skipped:
		return forge.Skipped
	case gl.Created, gl.WaitingForResource, gl.Preparing, gl.Pending, gl.Scheduled, gl.Manual:
		return forge.Queued
	default:
		return forge.Pending
	}
}
