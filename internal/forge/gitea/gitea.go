// Package gitea is the adapter for Gitea and Forgejo.
package gitea

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/interlock/interlock/internal/forge"
)

type adapter struct {
	settings    forge.Settings
	address     *url.URL
	owner, name string
	http        *http.Client
	// self is the id of the queue's account, once it is known.
	self atomic.Int64
}

// New makes the adapter for one repository.
func New(settings forge.Settings) (forge.Forge, error) {
	address, err := url.Parse(settings.URL)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the forge's url must be its web address, such as https://gitea.example.com")
	}
	owner, name, _ := strings.Cut(settings.Repo, "/")
	if owner == "" || name == "" || strings.Contains(name, "/") {
		return nil, fmt.Errorf("the forge's repo must be OWNER/NAME, not %q", settings.Repo)
	}
	if settings.Token == "" {
		return nil, errors.New("the forge needs an access token")
	}
	if settings.Transport == nil {
		settings.Transport = &forge.Transport{}
	}
	client := &http.Client{Transport: refusing{settings.Transport, settings.Token}}
	return &adapter{settings: settings, address: address, owner: owner, name: name, http: client}, nil
}

// Login gives any name, since Gitea knows the account by its token.
func (a *adapter) Login(context.Context) (user, password string, err error) {
	return "interlock", a.settings.Token, nil
}

// client is made for each call, since the SDK keeps the context in it.
func (a *adapter) client(ctx context.Context) *sdk.Client {
	// With no version to check it calls nothing, and cannot fail.
	client, _ := sdk.NewClient(a.settings.URL, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(a.http), sdk.SetToken(a.settings.Token), sdk.SetContext(ctx))
	return client
}

func (a *adapter) selfID(ctx context.Context) (int64, error) {
	if id := a.self.Load(); id != 0 {
		return id, nil
	}
	user, _, err := a.client(ctx).GetMyUserInfo()
	if err != nil {
		return 0, failed(err, "reading the queue's own account")
	}
	a.self.Store(user.ID)
	return user.ID, nil
}

// repository has the settings that the SDK leaves out. They are nil where the server does not tell them.
type repository struct {
	sdk.Repository
	AllowManualMerge      *bool `json:"allow_manual_merge"`
	AutodetectManualMerge *bool `json:"autodetect_manual_merge"`
}

func (a *adapter) repository(ctx context.Context) (*repository, error) {
	repo, _, err := get[repository](ctx, a, "", nil)
	return &repo, failed(err, "reading the repository %s", a.settings.Repo)
}

func (a *adapter) branch(ctx context.Context, name string) (*sdk.Branch, error) {
	branch, _, err := a.client(ctx).GetRepoBranch(a.owner, a.name, name)
	return branch, failed(err, "reading the branch %s", name)
}

func asUser(user *sdk.User) forge.User {
	if user == nil {
		return forge.User{}
	}
	return forge.User{ID: user.ID, Login: user.UserName}
}
