package gitlab_test

import (
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/forge/gitlab"
	"github.com/interlock/interlock/internal/forge/gitlab/gitlabtest"
	"github.com/interlock/interlock/internal/gittest"
	"github.com/interlock/interlock/internal/queue"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(m.Run())
}

const secret = "hook-secret"

// world is a host, the adapter for it, and Dev's clone.
type world struct {
	*testing.T
	host    forgetest.Host
	adapter forge.Forge
	clone   *gittest.Repo
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, host: gitlabtest.New(t), clone: &gittest.Repo{T: t, Dir: t.TempDir()}}
	w.adapter = w.adapt(func(*forge.Settings) {})
	w.clone.Git("clone", "--quiet", w.host.GitURL(forgetest.Dev), ".")
	return w
}

func (w *world) adapt(change func(*forge.Settings)) forge.Forge {
	settings := w.host.Settings()
	settings.Transport, settings.WebhookSecret = &forge.Transport{}, secret
	change(&settings)
	adapter, err := gitlab.New(settings)
	w.ok(err)
	return adapter
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func same[T any](w *world, what string, got, want T) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// push replaces a branch with one commit on main, which adds a file.
func (w *world) push(branch, file string) queue.Commit {
	head := w.clone.Branch(branch, "main", gittest.Files{file: branch})
	w.clone.Git("push", "--quiet", "--force", "origin", branch)
	return head
}

func (w *world) open(branch, file string) *forge.Pull {
	w.push(branch, file)
	return w.pull(w.host.Open(forgetest.NewPull{As: forgetest.Dev, Branch: branch, Base: "main", Title: branch}))
}

func (w *world) openFork(branch string, mayPush bool) *forge.Pull {
	w.clone.Branch("forked", "main", gittest.Files{"forked": branch})
	w.clone.Git("push", "--quiet", w.host.ForkURL(), "forked:"+branch)
	return w.pull(w.host.Open(forgetest.NewPull{As: forgetest.Stranger, Branch: branch, Base: "main", Title: branch, MaintainersMayPush: mayPush}))
}

// pull reads a merge request once it has followed every push.
func (w *world) pull(n queue.PullNumber) *forge.Pull {
	w.Helper()
	w.host.View(n)
	pull, err := w.adapter.Pull(w.Context(), n)
	w.ok(err)
	return &pull
}

// answer has the proxy give one answer to every call whose path ends a certain way.
func (w *world) answer(suffix string, status int, body string) {
	w.answers(status, map[string]string{suffix: body})
}

func (w *world) answers(status int, bodies map[string]string) {
	w.host.Proxy().SetFault(func(out http.ResponseWriter, r *http.Request) bool {
		for suffix, body := range bodies {
			if strings.HasSuffix(r.URL.Path, suffix) {
				out.WriteHeader(status)
				_, _ = io.WriteString(out, body)
				return true
			}
		}
		return false
	})
}
