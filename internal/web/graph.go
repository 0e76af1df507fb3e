package web

import (
	"fmt"
	"slices"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

// A full queue cannot be drawn whole and be read. So the front of each group is drawn with names
// and arrows, and every other request is a small tile.
const (
	mostGroups, mostColumns, mostRows = 6, 5, 4
	mostNamedAlone                    = 10

	nodeWidth, nodeHeight = 148, 44
	columnGap, rowGap     = 28, 12
)

// graph is the requests in flight, laid out.
type graph struct {
	Groups []*group
	// Undrawn is the requests of the groups that are left out.
	Undrawn []*report.Request
	// Alone is the first of those that conflict with no other, and MoreAlone the rest.
	Alone, MoreAlone []*report.Request
}

// group is some requests that dependencies connect. Each is to the right of all that it depends on.
type group struct {
	Nodes []*node
	// Edges is SVG paths.
	Edges         []string
	Width, Height int
	// Behind is the requests that there is no room to draw.
	Behind []*report.Request
}

type node struct {
	*report.Request
	X, Y        int
	column, row int
	drawn       bool
	after       []*node
	// leader leads, in the end, to the one node that stands for its group.
	leader *node
}

func (n *node) root() *node {
	for n.leader != n {
		n.leader, n = n.leader.leader, n.leader
	}
	return n
}

func newGraph(inFlight []report.Node, live []report.Request) (g graph) {
	for _, members := range connect(inFlight, live) {
		switch {
		case len(members) == 1 && len(g.Alone) < mostNamedAlone:
			g.Alone = append(g.Alone, members[0].Request)
		case len(members) == 1:
			g.MoreAlone = append(g.MoreAlone, members[0].Request)
		case len(g.Groups) < mostGroups:
			g.Groups = append(g.Groups, layOut(members))
		default:
			for _, n := range members {
				g.Undrawn = append(g.Undrawn, n.Request)
			}
		}
	}
	return g
}

// connect sorts the nodes into groups, keeping their order.
func connect(inFlight []report.Node, live []report.Request) (groups [][]*node) {
	requests := map[queue.RequestID]*report.Request{}
	for i := range live {
		requests[live[i].ID] = &live[i]
	}
	var nodes []*node
	byID := map[queue.RequestID]*node{}
	for _, in := range inFlight {
		n := &node{Request: requests[in.ID]}
		if n.Request == nil {
			continue
		}
		n.leader = n
		for _, id := range in.After {
			if earlier := byID[id]; earlier != nil {
				n.after = append(n.after, earlier)
				n.root().leader = earlier.root()
			}
		}
		nodes, byID[in.ID] = append(nodes, n), n
	}
	index := map[*node]int{}
	for _, n := range nodes {
		i, ok := index[n.root()]
		if !ok {
			i, groups = len(groups), append(groups, nil)
			index[n.root()] = i
		}
		groups[i] = append(groups[i], n)
	}
	return groups
}

func layOut(members []*node) *group {
	g := &group{}
	var taken [mostColumns][mostRows]bool
	for _, n := range members {
		if n.drawn = n.seat(&taken); !n.drawn {
			g.Behind = append(g.Behind, n.Request)
			continue
		}
		n.X, n.Y = n.column*(nodeWidth+columnGap), n.row*(nodeHeight+rowGap)
		g.Nodes = append(g.Nodes, n)
		g.Width, g.Height = max(g.Width, n.X+nodeWidth), max(g.Height, n.Y+nodeHeight+rowGap)
		for _, earlier := range n.after {
			g.Edges = append(g.Edges, edge(earlier, n))
		}
	}
	return g
}

// seat finds a free cell, level with the node's first dependency if it can.
func (n *node) seat(taken *[mostColumns][mostRows]bool) bool {
	for _, earlier := range slices.Backward(n.after) {
		if !earlier.drawn {
			return false
		}
		n.column, n.row = max(n.column, earlier.column+1), earlier.row
	}
	if n.column >= mostColumns {
		return false
	}
	rows := taken[n.column][:]
	if rows[n.row] {
		if n.row = slices.Index(rows, false); n.row < 0 {
			return false
		}
	}
	rows[n.row] = true
	return true
}

// edge runs from a request back to its dependency. Across columns it keeps to the gap between
// two rows, so as not to seem to join the nodes that it passes.
func edge(earlier, later *node) string {
	const bend = columnGap / 2
	x, y := later.X, later.Y+nodeHeight/2
	toX, toY := earlier.X+nodeWidth, earlier.Y+nodeHeight/2
	path := fmt.Sprintf("M%d %d", x, y)
	if later.column > earlier.column+1 {
		gap := later.Y + nodeHeight + rowGap/2
		path += fmt.Sprintf("C%d %d %d %d %d %dH%d", x-bend, y, x-bend, gap, x-columnGap, gap, toX+columnGap)
		x, y = toX+columnGap, gap
	}
	const arrow = 7
	return path + fmt.Sprintf("C%d %d %d %d %d %dH%d", x-bend, y, toX+bend+arrow/2, toY, toX+arrow, toY, toX+1)
}
