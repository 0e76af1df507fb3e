package gitlab

import (
	"cmp"
	"context"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// pipeline has the latest attempt at each of its jobs and external statuses.
type pipeline struct {
	*gl.PipelineInfo
	// own is the queue's status, if it is here, and statuses is the rest.
	own      *gl.CommitStatus
	statuses []*gl.CommitStatus
}

// external reports whether GitLab made it only to hold statuses.
func (p *pipeline) external() bool { return p.Source == "external" }

// hollow reports whether it is external, and holds nobody's status but the queue's.
func (p *pipeline) hollow() bool { return p.external() && len(p.statuses) == 0 }

// sideshows is the sources of the pipelines that GitLab does not count towards a commit's status.
var sideshows = []string{"webide", "parent_pipeline", "ondemand_dast_scan", "ondemand_dast_validation",
	"security_orchestration_policy", "container_registry_push", "duo_workflow", "pipeline_execution_policy_schedule"}

// pipelines lists a commit's, newest first.
func (p *project) pipelines(ctx context.Context, commit queue.Commit) ([]*pipeline, error) {
	infos, err := p.pipelineInfos(ctx, commit, "")
	if err != nil || len(infos) == 0 {
		return nil, err
	}
	// Unlike a pipeline's jobs, these take in trigger jobs and external statuses.
	statuses, err := all(ctx, func(o options) ([]*gl.CommitStatus, *gl.Response, error) {
		return p.api.Commits.GetCommitStatuses(p.Repo, string(commit), &gl.GetCommitStatusesOptions{ListOptions: fullPages}, o...)
	})
	if err != nil {
		return nil, p.failed(err, "list the statuses of "+commit.Short())
	}
	var pipelines []*pipeline
	for _, info := range infos {
		if slices.Contains(sideshows, info.Source) {
			continue
		}
		found := &pipeline{PipelineInfo: info}
		for _, status := range statuses {
			switch {
			case status.PipelineID != info.ID:
			case forge.CheckName(status.Name) == p.Status:
				found.own = status
			default:
				found.statuses = append(found.statuses, status)
			}
		}
		pipelines = append(pipelines, found)
	}
	slices.SortFunc(pipelines, func(a, b *pipeline) int { return cmp.Compare(b.ID, a.ID) })
	return pipelines, nil
}

// pipelineInfos lists those of every ref if branch is empty.
func (p *project) pipelineInfos(ctx context.Context, commit queue.Commit, branch string) ([]*gl.PipelineInfo, error) {
	infos, err := all(ctx, func(o options) ([]*gl.PipelineInfo, *gl.Response, error) {
		query := &gl.ListProjectPipelinesOptions{ListOptions: fullPages, SHA: new(string(commit)), Ref: unlessEmpty(branch)}
		return p.api.Pipelines.ListProjectPipelines(p.Repo, query, o...)
	})
	return infos, p.failed(err, "list the pipelines of "+commit.Short())
}

func (p *project) CancelRuns(ctx context.Context, branch string, commit queue.Commit) error {
	infos, err := p.pipelineInfos(ctx, commit, branch)
	if err != nil {
		return err
	}
	for _, info := range infos {
		if conclude(info.Status).Ended() {
			continue
		}
		if _, _, err := p.api.Pipelines.CancelPipelineBuild(p.Repo, info.ID, gl.WithContext(ctx)); err != nil && !absent(err) {
			return p.failed(err, "cancel the pipeline of "+branch)
		}
	}
	return nil
}
