package conflict_test

import (
	"context"
	"errors"
	"testing"

	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

func TestWhichPathsConflict(t *testing.T) {
	all, file := conflict.Spec{By: conflict.All}, conflict.Spec{By: conflict.File}
	directory, top := conflict.Spec{By: conflict.Directory}, conflict.Spec{By: conflict.Directory, Depth: 1}
	for _, c := range []struct {
		spec conflict.Spec
		a, b string
		want bool
	}{
		{all, "a/x", "b/y", true},
		{file, "a/x", "a/x", true},
		{file, "a/x", "a/y", false},
		{directory, "a/x", "a/y", true},
		{directory, "x", "y", true},
		{directory, "a/x", "a/b/y", false},
		{directory, "a/x", "ab/x", false},
		{top, "a/x", "a/b/y", true},
		{top, "a/x", "b/x", false},
		{top, "a/x", "x", false},
	} {
		analyzer := conflict.New(c.spec)
		a, errA := conflict.Footprint(t.Context(), analyzer, git.Diff{Paths: []string{c.a}})
		b, errB := conflict.Footprint(t.Context(), analyzer, git.Diff{Paths: []string{c.b}})
		ids, err := analyzer.Conflicting(t.Context(), &queue.Batch{Footprint: a}, []queue.Batch{{ID: 1, Footprint: b}})
		if err := errors.Join(errA, errB, err); err != nil || (len(ids) == 1) != c.want || !a.Has(queue.PathKey(c.a)) {
			t.Errorf("%s: %s and %s: got %v, %v; want %v", c.spec, c.a, c.b, ids, err, c.want)
		}
	}
}

type failing struct {
	conflict.Analyzer
	failures int
}

func (f *failing) Keys(context.Context, git.Diff) (queue.Footprint, error) {
	if f.failures--; f.failures >= 0 {
		return queue.Footprint{}, errors.New("no graph")
	}
	return queue.NewFootprint("pkg:a"), nil
}

func TestAFailingAnalyzerIsRetriedAndThenMeansEverything(t *testing.T) {
	diff := git.Diff{Paths: []string{"a/x"}}
	if got, err := conflict.Footprint(t.Context(), &failing{failures: 2}, diff); err != nil || got.Everything || !got.Has("pkg:a") {
		t.Errorf("after two failures: %+v, %v", got, err)
	}
	if got, err := conflict.Footprint(t.Context(), &failing{failures: 99}, diff); err == nil || !got.Conflicts(queue.Footprint{}) {
		t.Errorf("failing for ever: %+v, %v", got, err)
	}
}
