package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// touchThrottle is how long after updated_at was set a note leaves it as it is.
const touchThrottle = time.Minute

func (p *project) List(ctx context.Context, filter forge.Filter) ([]forge.Pull, error) {
	query := &gl.ListProjectMergeRequestsOptions{ListOptions: fullPages, State: new("opened"),
		TargetBranch: unlessEmpty(filter.Base), SourceBranch: unlessEmpty(filter.Branch)}
	if !filter.Since.IsZero() {
		query.UpdatedAfter = new(filter.Since.UTC())
		if filter.Base == "" && filter.Branch == "" {
			query.State = new("all")
		}
	}
	var now time.Time
	requests, err := all(ctx, func(o options) ([]*gl.BasicMergeRequest, *gl.Response, error) {
		page, response, err := p.api.MergeRequests.ListProjectMergeRequests(p.Repo, query, o...)
		if err == nil && now.IsZero() {
			now = clock(response)
		}
		return page, response, err
	})
	if err != nil {
		return nil, p.failed(err, "list merge requests")
	}
	var pulls []forge.Pull
	listed := map[queue.PullNumber]bool{} // one that arrives in mid-listing pushes another onto two pages
	for _, request := range requests {
		pull := asPull(request, now)
		// A new merge request has no head until GitLab has prepared it.
		if pull.Head != "" && !listed[pull.Number] && (filter.Branch == "" || !pull.Fork) {
			pulls, listed[pull.Number] = append(pulls, pull), true
		}
	}
	return pulls, nil
}

func (p *project) Pull(ctx context.Context, number queue.PullNumber) (forge.Pull, error) {
	request, now, err := p.mergeRequest(ctx, number)
	if err != nil {
		return forge.Pull{}, err
	}
	pull := asPull(&request.BasicMergeRequest, now)
	pull.NeedsHead = true
	pull.DeleteBranch = !pull.Fork && (request.ForceRemoveSourceBranch || request.ShouldRemoveSourceBranch)
	if pull.Fork && request.AllowCollaboration && request.SourceProjectID != 0 {
		fork, _, err := p.api.Projects.GetProject(request.SourceProjectID, nil, gl.WithContext(ctx))
		if err == nil {
			// Git will send the token there, so the address is the configured one and not GitLab's word.
			pull.ForkURL = p.URL + "/" + fork.PathWithNamespace + ".git"
		} else if !errors.Is(err, gl.ErrNotFound) { // a private fork is hidden
			return forge.Pull{}, p.failed(err, "read the fork of "+mention(number))
		}
	}
	return pull, nil
}

// mergeRequest reads one, and GitLab's clock.
func (p *project) mergeRequest(ctx context.Context, number queue.PullNumber) (*gl.MergeRequest, time.Time, error) {
	request, response, err := p.api.MergeRequests.GetMergeRequest(p.Repo, int64(number), nil, gl.WithContext(ctx))
	if err != nil {
		return nil, time.Time{}, p.failed(orNotFound(err), "read "+mention(number))
	}
	return request, clock(response), nil
}

func asPull(r *gl.BasicMergeRequest, now time.Time) forge.Pull {
	pull := forge.Pull{
		Number: queue.PullNumber(r.IID), URL: r.WebURL, Title: r.Title, Body: r.Description, Draft: r.Draft,
		State: forge.Open, // also when "locked", which is a moment in GitLab's own merge
		Base:  r.TargetBranch, Branch: r.SourceBranch, Fork: r.SourceProjectID != r.TargetProjectID,
		Head: queue.Commit(r.SHA), UpdatedAt: orZero(r.UpdatedAt),
	}
	if state := forge.PullState(r.State); state == forge.Closed || state == forge.Merged {
		pull.State = state
	}
	if r.Author != nil {
		pull.Author = forge.User{ID: r.Author.ID, Login: r.Author.Username}
	}
	for _, label := range r.Labels {
		pull.Labels = append(pull.Labels, forge.Label(label))
	}
	// The count shows a note that left updated_at alone. An edit, or a note deleted and
	// another added, shows nowhere, so the revision changes once more as the throttle ends.
	throttled := !now.After(pull.UpdatedAt.Add(touchThrottle))
	pull.Revision = fmt.Sprintf("%d %t %d %s %s %s %t %q",
		pull.UpdatedAt.UnixMilli(), throttled, r.UserNotesCount, pull.Head, pull.Base, pull.State, pull.Draft, pull.Labels)
	return pull
}

func (p *project) Edit(ctx context.Context, number queue.PullNumber, edit forge.Edit) error {
	if edit == (forge.Edit{}) {
		return nil
	}
	change := &gl.UpdateMergeRequestOptions{TargetBranch: unlessEmpty(edit.Base)}
	if edit.Close {
		change.StateEvent = new("close")
	}
	if edit.Unlabel != "" {
		change.RemoveLabels = &gl.LabelOptions{string(edit.Unlabel)}
	}
	_, _, err := p.api.MergeRequests.UpdateMergeRequest(p.Repo, int64(number), change, gl.WithContext(ctx))
	if gl.HasStatusCode(err, http.StatusConflict) || gl.HasStatusCode(err, http.StatusUnprocessableEntity) || gl.HasStatusCode(err, http.StatusBadRequest) {
		return fmt.Errorf("%w: %w", forge.ErrRefused, p.failed(err, "edit "+mention(number)))
	}
	return p.failed(orNotFound(err), "edit "+mention(number))
}

// MarkMerged changes nothing: GitLab goes by the push alone. It only spares a wait in vain.
func (p *project) MarkMerged(ctx context.Context, pull *forge.Pull, commit queue.Commit) error {
	request, _, err := p.mergeRequest(ctx, pull.Number)
	if err != nil || forge.PullState(request.State) == forge.Merged || request.SHA == string(commit) {
		return err
	}
	base, _, err := p.api.Repositories.MergeBase(p.Repo, &gl.MergeBaseOptions{Ref: &[]string{request.SHA, string(commit)}}, gl.WithContext(ctx))
	if err != nil {
		return p.failed(err, "find whether the head of "+mention(pull.Number)+" has landed")
	}
	if base.ID != request.SHA {
		return fmt.Errorf("%w: GitLab does that only when the source branch's own commits land", forge.ErrUnmarkable)
	}
	return nil
}

func mention(number queue.PullNumber) string { return forge.GitLab.Mention(number) }

// clock is zero if the answer has no date.
func clock(response *gl.Response) time.Time {
	now, _ := http.ParseTime(response.Header.Get("Date"))
	return now
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func orZero(at *time.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return *at
}
