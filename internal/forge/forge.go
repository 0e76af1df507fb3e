// Package forge is what a queue needs of GitHub, GitLab or Gitea, in one set of
// words. Each has an adapter in a package below. An adapter only translates: it
// keeps no state that matters, and decides nothing about landing.
package forge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/interlock/interlock/internal/queue"
)

// Forge is one repository on a forge. It is safe for concurrent use. A refusal or an
// outage is always an error, never an answer such as "no access" or "no checks".
type Forge interface {
	Pulls
	CI
	// Login is what git gives as its user and password over HTTP.
	Login(ctx context.Context) (user, password string, err error)
	// Webhook verifies a delivery, and says what it is about. It calls nothing.
	Webhook(header http.Header, body []byte) (Hint, error)
	// Diagnose checks the rights and settings that a queue needs. It changes nothing.
	Diagnose(ctx context.Context, needs Needs) ([]Finding, error)
}

// Pulls is a repository's pull requests.
type Pulls interface {
	// List finds pull requests, with at least the fields that are not marked as Pull's alone.
	List(ctx context.Context, filter Filter) ([]Pull, error)
	// Pull reads one, whole.
	Pull(ctx context.Context, number queue.PullNumber) (Pull, error)
	// Events lists its comments and the labels that were put on it, oldest first.
	Events(ctx context.Context, pull *Pull) ([]Event, error)
	// Verdict asks what the rules of its base branch still want of it.
	Verdict(ctx context.Context, pull *Pull) (Verdict, error)
	// Protected reports whether a branch has any rule for what may be merged into it.
	Protected(ctx context.Context, branch string) (bool, error)
	// CanWrite reports whether a user may push to the repository.
	CanWrite(ctx context.Context, user User) (bool, error)

	// Comment adds a comment or, given an id, replaces that one's text.
	Comment(ctx context.Context, number queue.PullNumber, id EventID, markdown string) (EventID, error)
	// Edit changes a pull request. What is so already is no error.
	Edit(ctx context.Context, number queue.PullNumber, edit Edit) error
	// MarkMerged has an open pull request shown as merged at a commit of its base. Where the
	// forge works that out by itself it does nothing. If it never will, the error is ErrUnmarkable.
	MarkMerged(ctx context.Context, pull *Pull, commit queue.Commit) error
	// SetStatus sets the queue's own status on a commit of a pull request.
	SetStatus(ctx context.Context, pull *Pull, commit queue.Commit, status Status) error
}

// CI is the checks that report to a forge.
type CI interface {
	// Runs lists the latest attempt of each run on a commit, from every system that the
	// forge has. Two runs may share a name. The queue's own status is not among them.
	Runs(ctx context.Context, commit queue.Commit) ([]Run, error)
	// CancelRuns stops what is running on a commit of a branch, as far as the forge can.
	CancelRuns(ctx context.Context, branch string, commit queue.Commit) error
}

// The errors that callers act on.
var (
	// ErrNotFound is a pull request or a comment that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrRefused is an edit, or a question about access, that asking again will not change.
	ErrRefused = errors.New("the forge refuses")
	// ErrUnmarkable is wrapped with the setting that is in the way.
	ErrUnmarkable = errors.New("the forge cannot show it as merged")
	// ErrUnverified is a webhook that does not prove that it knows the secret.
	ErrUnverified = errors.New("the webhook's signature is missing or wrong")
)

// Kind names a forge.
type Kind string

// The forges. Forgejo speaks Gitea's API.
const (
	GitHub  Kind = "github"
	GitLab  Kind = "gitlab"
	Gitea   Kind = "gitea"
	Forgejo Kind = "forgejo"
)

// Mention is how a forge's own text refers to a pull request.
func (k Kind) Mention(number queue.PullNumber) string {
	if k == GitLab {
		return "!" + number.String()
	}
	return "#" + number.String()
}

// Page is the document that sets a queue up on this forge.
func (k Kind) Page() string {
	if k == Forgejo {
		k = Gitea
	}
	return "docs/" + string(k) + ".md"
}

// Settings is what an adapter is made from. Making one calls nothing.
type Settings struct {
	// URL is the web address, such as https://github.com, with no slash at the end.
	URL string
	// Repo is the repository's path, such as acme/app.
	Repo string
	// Token is empty if App is set.
	Token string
	App   *App
	// WebhookSecret may be empty, and then no webhook is believed.
	WebhookSecret string
	// Status names the queue's own commit status. A rule that requires it holds nothing up.
	Status CheckName
	// Transport carries every call to the API.
	Transport http.RoundTripper
}

// App is a GitHub App. Its installation is found from the repository.
type App struct {
	ID         int64
	PrivateKey []byte
}

// Hint is what a webhook is about. It says where to look, and is never believed beyond that.
type Hint struct {
	// Pull is 0 if it names none.
	Pull queue.PullNumber
	// Commit is set for news of a check.
	Commit queue.Commit
}

// Filter picks pull requests. Its zero value picks the open ones.
type Filter struct {
	// Since picks those, open or not, that were updated then or later. It is asked
	// every few seconds, so it must cost next to no quota while nothing happens.
	Since time.Time
	// Base picks the open ones into a branch, and Branch those from a branch of the repository itself.
	Base, Branch string
}

// Needs is what Diagnose is to check.
type Needs struct {
	Trunk    string
	Strategy queue.Strategy
	// DryRun needs no right to push the trunk, Checks is set if builds use the
	// forge's CI, Rewrites if branches may be rewritten, and Signs if commits are signed.
	DryRun, Checks, Rewrites, Signs bool
	Label                           Label
	// WebhookPath is how the address of the queue's webhook ends; empty if it has no secret.
	WebhookPath string
}

// Level is how bad a finding is.
type Level string

// The levels.
const (
	Fine    Level = "ok"
	Warning Level = "warning" // it works, but less well, or it could not be checked
	Fault   Level = "fault"   // it will not work
)

// Finding is one thing that was checked.
type Finding struct {
	Level Level `json:"level"`
	// Text says what was found, and Fix what to do about it, each in one sentence.
	Text string `json:"text"`
	Fix  string `json:"fix,omitempty"`
}
