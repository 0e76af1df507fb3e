package gograph

import (
	"context"
	"slices"
	"sync"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

const (
	keptGraphs = 8
	// spareFacts is how many parsed files are kept beyond twice those of the last tree read.
	spareFacts = 50_000
)

// Graphs reads and caches the graphs of one repository's trees. It is safe for concurrent use.
type Graphs struct {
	mirror *git.Mirror

	mu     sync.Mutex
	recent []*graph // the last used comes first

	// turn lends the parsed files to one caller at a time. Trees share most of
	// their blobs, so whoever waits finds its parsing done.
	turn chan map[source]*facts
}

// New makes an empty cache.
func New(mirror *git.Mirror) *Graphs {
	g := &Graphs{mirror: mirror, turn: make(chan map[source]*facts, 1)}
	g.turn <- map[source]*facts{}
	return g
}

func (g *Graphs) graph(ctx context.Context, id queue.Commit) (*graph, error) {
	if found := g.recall(id); found != nil {
		return found, nil
	}
	var known map[source]*facts
	select {
	case known = <-g.turn:
		defer func() { g.turn <- known }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if found := g.recall(id); found != nil {
		return found, nil
	}
	t, err := readTree(ctx, g.mirror, id, known)
	if err != nil {
		return nil, err
	}
	if len(known) > 2*len(t.used)+spareFacts {
		known = t.used
	}
	built := newGraph(id, t)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recent = append([]*graph{built}, g.recent[:min(len(g.recent), keptGraphs-1)]...)
	return built, nil
}

func (g *Graphs) recall(id queue.Commit) *graph {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.IndexFunc(g.recent, func(known *graph) bool { return known.tree == id })
	if i < 0 {
		return nil
	}
	found := g.recent[i]
	copy(g.recent[1:], g.recent[:i])
	g.recent[0] = found
	return found
}
