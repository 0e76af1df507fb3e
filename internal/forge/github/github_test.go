package github

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/forge/github/githubtest"
	"github.com/interlock/interlock/internal/gittest"
)

func TestEndpoints(t *testing.T) {
	for web, want := range map[string]string{
		"https://github.com":           "https://api.github.com/ https://api.github.com/graphql",
		"https://acme.ghe.com":         "https://api.acme.ghe.com/ https://api.acme.ghe.com/graphql",
		"https://git.example.com:8443": "https://git.example.com:8443/api/v3/ https://git.example.com:8443/api/graphql",
		"github.com":                   " ",
		"https://me:token@github.com":  " ",
	} {
		rest, graphQL, err := endpoints(web)
		equal(t, web, rest+" "+graphQL, want)
		equal(t, web+" is refused", err != nil, want == " ")
	}
}

func TestBadSettings(t *testing.T) {
	for name, settings := range map[string]forge.Settings{
		"no owner":       {Repo: "app", Token: "t"},
		"a group":        {Repo: "a/b/c", Token: "t"},
		"no credentials": {Repo: "a/b"},
		"a bad key":      {Repo: "a/b", App: &forge.App{ID: 1, PrivateKey: []byte("x")}},
	} {
		settings.URL = "https://github.invalid"
		if _, err := New(settings); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestAnAppBuysOneTokenAndAnotherWhenThatIsRevoked(t *testing.T) {
	f := start(t)
	f.connect(f.host.AppSettings())
	n := f.open("a", "main", "a")
	must(f.Comment(t.Context(), n, "", "hello"))
	equal(t, "its own comment", must(f.Events(t.Context(), f.pull(n)))[0].Mine, true)
	equal(t, "calls for a token in hand", f.spent(func() {
		user, token, err := f.Login(t.Context())
		f.ok(err)
		f.work.Git("push", "--quiet", strings.Replace(f.host.Proxy().URL, "://", "://"+user+":"+token+"@", 1)+"/acme/app.git", "a:refs/heads/b")
	}), nil)

	f.host.RevokeAppTokens()
	if _, err := f.Pull(t.Context(), n); err == nil {
		t.Error("a revoked token worked")
	}
	equal(t, "after renewal", f.pull(n).Number, n)

	other := f.host.AppSettings()
	other.App.ID++
	f.connect(other)
	if _, _, err := f.Login(t.Context()); err == nil || !strings.Contains(err.Error(), "Bad credentials") {
		t.Errorf("another App's JWT: %v", err)
	}
}

func TestARateLimitIsAWaitError(t *testing.T) {
	f := start(t)
	f.host.Protect("main", forgetest.Rules{Approvals: 1})
	pull := f.pull(f.open("a", "main", "a"))
	for _, suffix := range []string{"/branches/main", "/access_tokens", "/graphql"} {
		f.connect(f.host.AppSettings())
		f.answer(suffix, http.StatusForbidden, `{"message":"secondary rate limit"}`, "Retry-After", "60")
		if suffix == "/graphql" {
			f.answer(suffix, http.StatusOK, `{"errors":[{"type":"RATE_LIMITED","message":"API rate limit exceeded"}]}`,
				"X-RateLimit-Limit", "5000", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "4000000000")
		}
		_, err := f.Verdict(t.Context(), pull)
		if _, waits := errors.AsType[forge.WaitError](err); !waits {
			t.Errorf("%s: %v", suffix, err)
		}
	}
}

func TestTheTokenStaysAtHome(t *testing.T) {
	f := start(t)
	token := f.host.Settings().Token
	f.answer("", http.StatusBadRequest, `{"message":"bad header `+token+`"}`)
	if _, err := f.Pull(t.Context(), 1); err == nil || strings.Contains(err.Error(), token) || !strings.Contains(err.Error(), "bad header") {
		t.Errorf("an echo: %v", err)
	}

	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	f.answer("", http.StatusMovedPermanently, "", "Location", elsewhere.URL)
	if _, err := f.Pull(t.Context(), 1); err == nil {
		t.Error("a redirect passed for an answer")
	}
}

func TestALostRepositoryIsNoAnswer(t *testing.T) {
	f := start(t)
	_, err := f.Pull(t.Context(), 9)
	equal(t, "a missing pull request", errors.Is(err, forge.ErrNotFound), true)

	f.answer("", http.StatusNotFound, `{"message":"Not Found"}`)
	_, pullErr := f.Pull(t.Context(), 9)
	_, rightsErr := f.CanWrite(t.Context(), forge.User{Login: "dev"})
	_, rulesErr := f.Protected(t.Context(), "main")
	for _, err := range []error{pullErr, rightsErr, rulesErr, f.Edit(t.Context(), 9, forge.Edit{Unlabel: "land"})} {
		if err == nil || errors.Is(err, forge.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	}
}

func TestEveryRouteFitsGitHubsDescription(t *testing.T) {
	if os.Getenv(githubtest.SpecVariable) == "" {
		gittest.Need(t, githubtest.SpecVariable)
	}
	f, ctx := start(t), t.Context()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	f.host.Hook(receiver.URL+"/webhooks/main", secret)
	f.host.SetQuirks(githubtest.Quirks{Admin: true})
	f.host.Protect("main", forgetest.Rules{Approvals: 1, Checks: []forge.CheckName{"ci"}, Unknowable: true})
	f.open("a", "main", "a")
	n := f.open("b", "a", "b")
	for _, settings := range []forge.Settings{f.host.Settings(), f.host.AppSettings()} {
		f.connect(settings)
		f.host.Label(n, forgetest.Dev, "land", true)
		pull := f.pull(n)
		must(f.List(ctx, forge.Filter{Since: pull.UpdatedAt}))
		must(f.CanWrite(ctx, pull.Author))
		must(f.Comment(ctx, n, must(f.Comment(ctx, n, "", "one")), "two"))
		must(f.Events(ctx, pull))
		f.ok(f.Edit(ctx, n, forge.Edit{Base: "main", Unlabel: "land"}))
		must(f.Verdict(ctx, f.pull(n)))
		f.ok(f.SetStatus(ctx, pull, pull.Head, forge.Status{State: forge.Pending, Text: "queued", URL: pull.URL}))
		f.host.Report(pull.Head, forgetest.Report{Name: "ci", Conclusion: forge.Pending})
		must(f.Runs(ctx, pull.Head))
		f.ok(f.CancelRuns(ctx, "b", pull.Head))
		must(f.Diagnose(ctx, forge.Needs{Trunk: "main", Checks: true, Label: "land", WebhookPath: "/webhooks/main"}))
	}
	equal(t, "routes that were not checked", f.host.Unused(), nil)
}
