package conflict

import (
	"context"
	"path"
	"strings"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

const allKey = queue.Key(All)

// byAll makes every two changes conflict.
func byAll(context.Context, git.Diff) (finding, error) {
	return finding{reach: map[queue.Key]Reach{allKey: edited}}, nil
}

// byFile adds nothing to a change's paths.
func byFile(context.Context, git.Diff) (finding, error) { return finding{}, nil }

// byDirectory adds the directory of each path.
func byDirectory(depth int) finder {
	return func(_ context.Context, diff git.Diff) (finding, error) {
		found := finding{reach: map[queue.Key]Reach{}}
		for _, p := range diff.Paths {
			parts := strings.Split(path.Dir(p), "/")
			if depth > 0 {
				parts = parts[:min(len(parts), depth)]
			}
			found.reach[queue.NewKey("dir", path.Join(parts...))] = edited
		}
		return found, nil
	}
}
