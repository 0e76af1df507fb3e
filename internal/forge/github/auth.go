package github

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v93/github"

	"github.com/interlock/interlock/internal/forge"
)

// renewAhead leaves git the time to use a token that it was given.
const renewAhead = 10 * time.Minute

// app buys the tokens of a GitHub App's installation.
type app struct {
	// client speaks as the App itself.
	client      *gh.Client
	owner, name string

	mu      sync.Mutex
	current *grant
}

type grant struct {
	*gh.InstallationToken
	login string
}

func newApp(settings *forge.App, restURL, owner, name string, next http.RoundTripper) (*app, error) {
	signer, err := ghinstallation.NewAppsTransport(next, settings.ID, settings.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("reading the GitHub App's key: %w", err)
	}
	client, err := newClient(restURL, signer)
	return &app{client: client, owner: owner, name: name}, err
}

// grant finds the installation anew for each token, since a reinstalled App has another.
func (p *app) grant(ctx context.Context) (*grant, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil && time.Until(p.current.GetExpiresAt().Time) > renewAhead {
		return p.current, nil
	}
	installation, _, err := p.client.Apps.GetRepositoryInstallation(ctx, p.owner, p.name)
	if err != nil {
		return nil, fmt.Errorf("finding the App's installation: %w", err)
	}
	token, _, err := p.client.Apps.CreateInstallationToken(ctx, installation.GetID(), &gh.InstallationTokenOptions{Repositories: []string{p.name}})
	if err != nil {
		return nil, fmt.Errorf("getting a token for the App: %w", err)
	}
	p.current = &grant{token, installation.GetAppSlug() + "[bot]"}
	return p.current, nil
}

func (p *app) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = nil
}

func (a *adapter) Login(ctx context.Context) (user, password string, err error) {
	const gitUser = "x-access-token"
	if a.app == nil {
		return gitUser, a.settings.Token, nil
	}
	grant, err := a.app.grant(ctx)
	if err != nil {
		return "", "", err
	}
	return gitUser, grant.GetToken(), nil
}

// self is the login of the queue's own account.
func (a *adapter) self(ctx context.Context) (string, error) {
	if a.app != nil {
		grant, err := a.app.grant(ctx)
		if err != nil {
			return "", err
		}
		return grant.login, nil
	}
	if login := a.login.Load(); login != nil {
		return *login, nil
	}
	user, _, err := a.client.Users.Get(ctx, "")
	if err != nil {
		return "", fmt.Errorf("asking whose the token is: %w", err)
	}
	a.login.Store(user.Login)
	return user.GetLogin(), nil
}

// authorizer puts the token on each call, and takes it out of a refusal that echoes it.
type authorizer struct {
	*adapter
	next http.RoundTripper
}

func (a authorizer) RoundTrip(r *http.Request) (*http.Response, error) {
	_, token, err := a.Login(r.Context())
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := a.next.RoundTrip(r)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	if response.StatusCode == http.StatusUnauthorized && a.app != nil {
		a.app.forget()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	body = bytes.ReplaceAll(body, []byte(token), []byte("[token]"))
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}
