// Package gitlab is the forge.Forge for GitLab, where a pull request is a merge request.
package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/forge"
)

// project is one repository. Its path, which may have subgroups, is its id in every call.
type project struct {
	forge.Settings
	api *gl.Client
	// self is the id of the token's account, once it has been asked for.
	self atomic.Int64
}

// New makes the adapter for a project.
func New(settings forge.Settings) (forge.Forge, error) {
	if settings.Token == "" {
		return nil, errors.New("GitLab needs an access token")
	}
	api, err := gl.NewClient(settings.Token,
		gl.WithBaseURL(settings.URL+"/api/v4"),
		gl.WithHTTPClient(&http.Client{
			Transport: settings.Transport,
			// Go would hand the PRIVATE-TOKEN header to whichever host a redirect names.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}),
		gl.WithoutRetries(), gl.WithCustomLimiter(unlimited{}), gl.WithDetailedNotFoundErrors(), gl.WithUserAgent("interlock"))
	if err != nil {
		return nil, fmt.Errorf("GitLab's address: %w", err)
	}
	return &project{Settings: settings, api: api}, nil
}

// unlimited leaves rate limits to the transport.
type unlimited struct{}

func (unlimited) Wait(context.Context) error { return nil }

func (p *project) Login(context.Context) (user, password string, err error) {
	return "oauth2", p.Token, nil
}

func (p *project) CanWrite(ctx context.Context, user forge.User) (bool, error) {
	member, _, err := p.api.ProjectMembers.GetInheritedProjectMember(p.Repo, user.ID, gl.WithContext(ctx))
	if absent(err) {
		return false, nil
	}
	if err != nil {
		return false, p.failed(err, "read the role of "+user.Login)
	}
	return member.AccessLevel >= gl.DeveloperPermissions && member.State == "active", nil
}

// Protected leaves out the project's merge checks, which hold for every branch alike.
func (p *project) Protected(ctx context.Context, branch string) (bool, error) {
	found, _, err := p.api.Branches.GetBranch(p.Repo, branch, gl.WithContext(ctx))
	if absent(err) {
		return false, nil
	}
	if err != nil {
		return false, p.failed(err, "read the branch "+branch)
	}
	return found.Protected, nil
}

func (p *project) account(ctx context.Context) (int64, error) {
	if id := p.self.Load(); id != 0 {
		return id, nil
	}
	user, _, err := p.api.Users.CurrentUser(gl.WithContext(ctx))
	if err != nil {
		return 0, p.failed(err, "read the token's account")
	}
	p.self.Store(user.ID)
	return user.ID, nil
}

func (p *project) settings(ctx context.Context) (*gl.Project, error) {
	found, _, err := p.api.Projects.GetProject(p.Repo, nil, gl.WithContext(ctx))
	return found, p.failed(err, "read the project "+p.Repo)
}

// options is what each call of a listing is to pass on.
type options = []gl.RequestOptionFunc

var fullPages = gl.ListOptions{PerPage: 100}

// all reads every page of a listing.
func all[T any](ctx context.Context, list func(options) ([]T, *gl.Response, error)) ([]T, error) {
	return gl.ScanAndCollect(func(page gl.PaginationOptionFunc) ([]T, *gl.Response, error) {
		return list(options{gl.WithContext(ctx), page})
	})
}
