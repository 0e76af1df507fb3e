package gitea

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/forge/gitea/giteatest"
	"github.com/interlock/interlock/internal/gittest"
	"github.com/interlock/interlock/internal/queue"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	code := m.Run()
	giteatest.Stop()
	os.Exit(code)
}

const (
	owner    = forgetest.Owner
	dev      = forgetest.Dev
	rex      = forgetest.Reviewer
	stranger = forgetest.Stranger
)

type object = giteatest.Object

// world is a repository, the adapter for it, and Dev's clone.
type world struct {
	*giteatest.Host
	t     testing.TB
	forge forge.Forge
	clone *gittest.Repo
}

func newWorld(t testing.TB) *world {
	w := &world{Host: giteatest.NewHost(t), t: t, clone: &gittest.Repo{T: t, Dir: t.TempDir()}}
	w.forge = w.with(func(*forge.Settings) {})
	w.clone.Git("clone", "--quiet", w.GitURL(dev), ".")
	return w
}

func (w *world) with(change func(*forge.Settings)) forge.Forge {
	settings := w.Settings()
	change(&settings)
	return must(New(settings))(w.t)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (w *world) push(branch, from, file string) queue.Commit {
	head := w.clone.Branch(branch, from, gittest.Files{file: branch})
	w.clone.Git("push", "--quiet", "--force", "origin", branch)
	return head
}

func (w *world) open(branch, file string) queue.PullNumber {
	w.push(branch, "main", file)
	return w.Open(forgetest.NewPull{As: dev, Branch: branch, Base: "main"})
}

func (w *world) pull(n queue.PullNumber) *forge.Pull {
	w.t.Helper()
	return new(must(w.forge.Pull(w.t.Context(), n))(w.t))
}

func (w *world) editRule(change object) {
	w.t.Helper()
	w.Call(owner, http.MethodPatch, "branch_protections/main", change)
}

func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatal("gave up waiting for " + what)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func same[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func says(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

// BenchmarkHost is what a story pays the server.
func BenchmarkHost(b *testing.B) {
	w := newWorld(b)
	n, pushes := w.open("a", "a"), 0
	name := func() string { pushes++; return "b" + queue.PullNumber(pushes).String() }
	for _, step := range []struct {
		name string
		do   func(b *testing.B)
	}{
		{"repository", func(b *testing.B) { giteatest.New(b) }},
		{"push", func(*testing.B) { w.push(name(), "main", "b") }},
		{"poll", func(b *testing.B) { must(w.forge.List(b.Context(), forge.Filter{Since: time.Unix(1, 0)}))(b) }},
		{"view", func(*testing.B) { w.View(n) }},
		{"push and pull request", func(*testing.B) { w.open(name(), "b") }},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				step.do(b)
			}
		})
	}
}
