package github

import (
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/forge/github/githubtest"
	"github.com/interlock/interlock/internal/gittest"
	"github.com/interlock/interlock/internal/queue"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(m.Run())
}

const secret = "hook secret"

type fixture struct {
	forge.Forge
	t    *testing.T
	host *githubtest.Host
	work *gittest.Repo
}

func start(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, host: githubtest.Start(t), work: &gittest.Repo{T: t, Dir: t.TempDir()}}
	f.work.Git("clone", "--quiet", f.host.GitURL(forgetest.Dev), ".")
	f.connect(f.host.Settings())
	return f
}

func (f *fixture) connect(settings forge.Settings) {
	settings.Transport, settings.WebhookSecret = &forge.Transport{}, secret
	f.Forge = must(New(settings))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// push puts a commit that adds a file on a branch.
func (f *fixture) push(url, branch, from, file string) queue.Commit {
	head := f.work.Branch(branch, from, gittest.Files{file: branch})
	f.work.Git("push", "--quiet", "--force", url, branch)
	return head
}

func (f *fixture) open(branch, base, file string) queue.PullNumber {
	f.push("origin", branch, base, file)
	return f.host.Open(forgetest.NewPull{As: forgetest.Dev, Branch: branch, Base: base, Title: branch})
}

func (f *fixture) pull(n queue.PullNumber) *forge.Pull { return new(must(f.Pull(f.t.Context(), n))) }

// answer has the proxy answer the calls whose paths end so.
func (f *fixture) answer(suffix string, status int, body string, header ...string) {
	f.host.Proxy().SetFault(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			return false
		}
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	})
}

// spent is the calls to the API that something makes, and that cost quota.
func (f *fixture) spent(do func()) []string {
	before := len(f.host.Proxy().Calls())
	do()
	var paths []string
	for _, call := range f.host.Proxy().Calls()[before:] {
		if !call.Git() && call.Status != http.StatusNotModified {
			paths = append(paths, call.Path)
		}
	}
	return paths
}
