package gograph

import (
	"cmp"
	"maps"
)

// relation is a kind of edge. Where several could explain something, the earliest does.
type relation int

const (
	imports     relation = iota // a package, another
	linksTo                     // a package or a symlink, another package or a path
	testImports                 // a package, another that only its tests import
	embeds                      // a package, a pattern
	testEmbeds                  // a package, a pattern that only its tests embed
	includes                    // a package, the base name of a file outside it
	requires                    // a module, another
	uses                        // a workspace, a module
)

type edge struct {
	from string
	kind relation
	to   string
}

func compareEdges(a, b edge) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
}

func (e edge) String() string {
	switch e.kind {
	case linksTo:
		return e.from + " links to " + e.to
	case testImports:
		return "the tests of " + e.from + " import " + e.to
	case embeds:
		return e.from + " embeds " + e.to
	case testEmbeds:
		return "the tests of " + e.from + " embed " + e.to
	case includes:
		return e.from + " includes " + e.to
	case requires:
		return "the module " + e.from + " requires the module " + e.to
	case uses:
		return "the workspace " + e.from + " uses the module " + e.to
	default:
		return e.from + " imports " + e.to
	}
}

// beyondTests gives the edge that makes a test's edge redundant. Any other is its own.
func (e edge) beyondTests() edge {
	switch e.kind {
	case testImports:
		e.kind = imports
	case testEmbeds:
		e.kind = embeds
	}
	return e
}

// newEdge describes the first edge that only the graph after has.
func newEdge(before, after *graph) string {
	var first edge
	for e := range after.edges {
		// A change to go.work already affects every module that it uses.
		if e.kind == uses || before.edges[e] || before.edges[e.beyondTests()] {
			continue
		}
		if first == (edge{}) || compareEdges(e, first) < 0 {
			first = e
		}
	}
	if first == (edge{}) {
		return ""
	}
	return first.String()
}

func sameShape(a, b *graph) bool {
	return maps.Equal(a.moduleOf, b.moduleOf) && maps.Equal(a.edges, b.edges) &&
		maps.EqualFunc(a.modules, b.modules, func(x, y *manifest) bool { return x.modulePath == y.modulePath })
}
