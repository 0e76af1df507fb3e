package conflict

import (
	"context"
	"path"

	"github.com/interlock/interlock/internal/conflict/gograph"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

// byGo adds the packages that a change affects, by directory, and the modules whose requirements bear on it.
func byGo(graphs *gograph.Graphs) finder {
	return func(ctx context.Context, diff git.Diff) (finding, error) {
		impact, err := graphs.Impact(ctx, diff)
		found := finding{reach: map[queue.Key]Reach{}, unplaced: impact.Unplaced, newEdge: impact.NewEdge, reshapes: impact.Reshapes}
		for dir, reach := range impact.Packages {
			found.reach[queue.NewKey("go", dir)] = Reach(reach)
		}
		for dir, reach := range impact.Modules {
			found.reach[queue.NewKey("module", path.Join(dir, "go.mod"))] = Reach(reach)
		}
		return found, err
	}
}
