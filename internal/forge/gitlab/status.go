package gitlab

import (
	"context"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// longestURL is the most that GitLab takes for a status's link.
const longestURL = 255

var states = map[forge.Conclusion]gl.BuildStateValue{
	forge.Pending: gl.Pending, forge.Success: gl.Success, forge.Failure: gl.Failed, forge.Cancelled: gl.Canceled,
}

// SetStatus sets nothing where the status would hide or pass for the merge request's CI. GitLab
// keeps every status in a pipeline, and makes the one last posted to the merge request's own.
func (p *project) SetStatus(ctx context.Context, pull *forge.Pull, commit queue.Commit, status forge.Status) error {
	pipelines, err := p.pipelines(ctx, commit)
	if err != nil {
		return err
	}
	home := homeOf(pull, pipelines)
	if len(home.statuses) == 0 {
		if !home.external() {
			return nil // it was skipped, or its file is invalid, and a status would overwrite that
		}
		if harmless, err := p.mayStandAlone(ctx, pull, status); !harmless {
			return err
		}
	}
	// Left open, the status would keep a superseded pipeline running for good.
	for _, old := range pipelines {
		if old != home && old.Ref == home.Ref && old.own != nil && !conclude(old.own.Status).Ended() {
			if err := p.post(ctx, commit, old, gl.Canceled, forge.Status{Text: "Moved to a newer pipeline"}); err != nil {
				return err
			}
		}
	}
	if len(status.URL) > longestURL {
		status.URL = ""
	}
	for _, state := range transitions(home.own, status) {
		if err := p.post(ctx, commit, home, state, status); err != nil {
			return err
		}
	}
	return nil
}

// homeOf picks the pipeline that GitLab shows on the merge request, never another branch's.
// If there is none, it gives one with no id, which the first status will make.
func homeOf(pull *forge.Pull, pipelines []*pipeline) *pipeline {
	refs := []string{headRef(pull.Number)}
	if !pull.Fork { // here, a fork's branch could only be a namesake
		refs = append(refs, pull.Branch)
	}
	for _, hollow := range []bool{false, true} {
		for _, ref := range refs {
			if i := slices.IndexFunc(pipelines, func(p *pipeline) bool { return p.Ref == ref && p.hollow() == hollow }); i >= 0 {
				return pipelines[i]
			}
		}
	}
	return &pipeline{PipelineInfo: &gl.PipelineInfo{Ref: refs[len(refs)-1], Source: "external"}}
}

// mayStandAlone reports whether a status can be a pipeline by itself. That must
// neither displace a merged result's pipeline nor meet "pipelines must succeed".
func (p *project) mayStandAlone(ctx context.Context, pull *forge.Pull, status forge.Status) (bool, error) {
	request, _, err := p.mergeRequest(ctx, pull.Number)
	switch {
	case err != nil:
		return false, err
	case pull.Fork || forge.PullState(request.State) == forge.Merged:
		return true, nil
	case testedElsewhere(request):
		return false, nil
	case status.State != forge.Success:
		return true, nil
	}
	rulings, err := p.mergeability(ctx, pull.Number)
	return err == nil && rulings.of(rulePipeline) == inactive, err
}

// transitions is the states to post. GitLab takes new words only with a new state, and an open
// status can only go from pending to running, or end. After an end, a post starts a new one.
func transitions(was *gl.CommitStatus, to forge.Status) []gl.BuildStateValue {
	state := states[to.State]
	if was == nil {
		return []gl.BuildStateValue{state}
	}
	from := gl.BuildStateValue(was.Status)
	stillOpen := state == gl.Pending && (from == gl.Pending || from == gl.Running)
	switch {
	case (stillOpen || from == state) && was.Description == to.Text && was.TargetURL == to.URL:
		return nil
	case !stillOpen:
		return []gl.BuildStateValue{state}
	case from == gl.Pending:
		return []gl.BuildStateValue{gl.Running}
	default:
		return []gl.BuildStateValue{gl.Canceled, gl.Pending}
	}
}

func (p *project) post(ctx context.Context, commit queue.Commit, in *pipeline, state gl.BuildStateValue, status forge.Status) error {
	change := &gl.SetCommitStatusOptions{State: state, Name: new(string(p.Status)), Ref: &in.Ref, Description: &status.Text, TargetURL: unlessEmpty(status.URL)}
	if in.ID != 0 {
		change.PipelineID = &in.ID
	}
	_, _, err := p.api.Commits.SetCommitStatus(p.Repo, string(commit), change, gl.WithContext(ctx))
	return p.failed(err, "set the status of "+commit.Short())
}
