package conflict

import (
	"context"
	"path"
	"strings"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

// sharedKeys finds conflicts by the definition: two footprints share a key.
type sharedKeys struct{}

func (sharedKeys) Conflicting(_ context.Context, batch *queue.Batch, candidates []queue.Batch) ([]queue.BatchID, error) {
	var ids []queue.BatchID
	for i := range candidates {
		if batch.Footprint.Conflicts(candidates[i].Footprint) {
			ids = append(ids, candidates[i].ID)
		}
	}
	return ids, nil
}

// byAll makes every two changes conflict.
type byAll struct{ sharedKeys }

func (byAll) Keys(_ context.Context, diff git.Diff) (queue.Footprint, error) {
	if len(diff.Paths) == 0 {
		return queue.Footprint{}, nil
	}
	return queue.NewFootprint(queue.Key(All)), nil
}

// byFile adds nothing to a change's paths.
type byFile struct{ sharedKeys }

func (byFile) Keys(context.Context, git.Diff) (queue.Footprint, error) { return queue.Footprint{}, nil }

// byDirectory adds the directory of each path.
type byDirectory struct {
	sharedKeys
	depth int
}

func (a byDirectory) Keys(_ context.Context, diff git.Diff) (queue.Footprint, error) {
	keys := make([]queue.Key, len(diff.Paths))
	for i, p := range diff.Paths {
		parts := strings.Split(path.Dir(strings.ToValidUTF8(p, "\uFFFD")), "/")
		if a.depth > 0 {
			parts = parts[:min(len(parts), a.depth)]
		}
		keys[i] = queue.Key("dir:" + path.Join(parts...))
	}
	return queue.NewFootprint(keys...), nil
}
