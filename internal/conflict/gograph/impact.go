// Package gograph finds the Go packages that a change affects.
//
// It reads git objects only: no checkout, no go tool and no network. It ignores
// build constraints, so the files of every platform count.
package gograph

import (
	"context"
	"fmt"

	"github.com/interlock/interlock/internal/git"
)

// Impact is what a change does to a repository's Go packages.
type Impact struct {
	// Packages is those affected, by directory; "." is the root.
	Packages map[string]Reach
	// Modules is the directories of the modules whose requirements it changes, or
	// newly relies on by adding a package.
	Modules map[string]Reach
	// Unplaced is the changed files that belong to no package or module.
	Unplaced []string
	// NewEdge describes one edge that it adds, such as "y imports x"; empty if it adds none.
	NewEdge string
	// Reshapes is set if the graph differs in any way afterwards.
	Reshapes bool
}

// Reach is how a change gets to a package or a module.
type Reach struct {
	// Steps is 0 if the change edits it, and else the number of edges on the way.
	Steps int
	// How completes "the change …", such as "edits it" or "edits pkg/db, which it imports".
	How string
}

// Impact follows a diff's Paths, which may be only some of those that differ, through the graphs of its two sides.
func (g *Graphs) Impact(ctx context.Context, diff git.Diff) (Impact, error) {
	from, to, err := g.mirror.Trees(ctx, diff)
	if err != nil {
		return Impact{}, fmt.Errorf("find the trees of the change: %w", err)
	}
	before, err := g.graph(ctx, from)
	if err != nil {
		return Impact{}, fmt.Errorf("read the Go packages before the change: %w", err)
	}
	after, err := g.graph(ctx, to)
	if err != nil {
		return Impact{}, fmt.Errorf("read the Go packages after the change: %w", err)
	}

	c := newChange(before, after)
	impact := Impact{NewEdge: newEdge(before, after), Reshapes: !sameShape(before, after)}
	for _, file := range diff.Paths {
		if !c.place(file) {
			impact.Unplaced = append(impact.Unplaced, file)
		}
	}
	impact.Modules = c.spreadOverModules()
	impact.Packages = c.spreadOverPackages()
	return impact, nil
}
