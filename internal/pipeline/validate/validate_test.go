package validate_test

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/ci/command"
	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/consumer"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/gittest"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/pipeline/accept"
	"github.com/interlock/interlock/internal/pipeline/validate"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
	"github.com/interlock/interlock/internal/storage/storagetest"
)

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// flakyGit fails to fetch the commits in $FAILING. Once another has been fetched, so can those in $RECOVERS be.
const flakyGit = `#!/bin/sh
case " $* " in *" fetch "*) ;; *) exec %[1]q "$@" ;; esac
wanted=$(cat)
for commit in $FAILING; do
	case $wanted in *$commit*) [ -e "$0.up" ] && [ "$commit" = "$RECOVERS" ] || exit 128 ;; esac
done
: >"$0.up"
echo "$wanted" | %[1]q "$@"
`

func TestARequestIsNotBlamedForAnOutageThatEndsJustAfterItsTurn(t *testing.T) {
	gittest.Isolate()
	ctx, quiet, db := t.Context(), slog.New(slog.DiscardHandler), storagetest.Open(t, storage.SQLite)
	repo := gittest.New(t, gittest.Files{"README": "start"})
	refs, heads := []string{"unlucky", "unreadable", "sound"}, []string{}
	for _, ref := range refs {
		heads = append(heads, string(repo.Branch(ref, "main", gittest.Files{ref: ref})))
	}
	mirror := must(git.Open(ctx, git.Options{Dir: filepath.Join(t.TempDir(), "mirror.git"), Remote: git.At(repo.Dir)}))
	q := &pipeline.Queue{Name: "q", Branch: "main", Strategy: queue.Merge, Store: db.Store("q"), Topics: must(consumer.New(ctx, db, quiet)).Registry(),
		Mirror: mirror, Logger: quiet, Analyzer: conflict.New(conflict.Spec{By: conflict.File}, mirror, command.Site{})}
	ok(q.Decide(ctx, func(d pipeline.Decision) error {
		return d.PutTrunk(&queue.Trunk{}, &queue.Move{Seq: 1, Commit: repo.Rev("main"), Health: queue.Green})
	}))
	numbers := must(accept.Land(ctx, q, accept.Ask{Refs: refs}))
	bin := t.TempDir()
	ok(os.WriteFile(filepath.Join(bin, "git"), fmt.Appendf(nil, flakyGit, must(exec.LookPath("git"))), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("RECOVERS", heads[0])

	stage := validate.NewController(pipeline.Queues{"q": q})
	for _, failing := range [][]string{heads, heads[:2], heads[1:2]} {
		t.Setenv("FAILING", strings.Join(failing, " "))
		t.Log(stage.Process(ctx, consumer.Delivery{Queue: "q"}))
	}

	requests := must(storage.Read(ctx, q.Store, func(tx *storage.Tx) ([]queue.Request, error) { return tx.Requests(numbers) }))
	for i, want := range []queue.Phase{queue.Validated, queue.Rejected, queue.Validated} {
		if got := requests[i]; got.Phase != want {
			t.Errorf("%s is %s, want %s: %s", got.Ref, got.Phase, want, got.Message)
		}
	}
}
