package gograph

import (
	"maps"
	"path"
	"slices"
)

// placeManifest places the files that settle which versions of modules are built.
func (c *change) placeManifest(g *graph, t touch) bool {
	dir, name := parent(t.name), path.Base(t.name)
	if name == "modules.txt" && path.Base(dir) == "vendor" {
		dir, name = parent(dir), "vendor/modules.txt"
	}
	ofModule := g.modules[dir] != nil && (name == "go.mod" || name == "go.sum" || name == "vendor/modules.txt")
	ofWorkspace := g.isWorkspace(dir) && (name == "go.work" || name == "go.work.sum" || name == "vendor/modules.txt")
	if ofModule || ofWorkspace && name == "vendor/modules.txt" {
		c.modules.offer(dir, trail{Reach: Reach{0, "edits its " + name}, cause: "edits " + t.file, member: "edits " + name + " of its module"})
	}
	if ofWorkspace {
		how := "edits " + name + " of its workspace"
		for _, used := range g.workspaces[dir] {
			c.modules.offer(used, trail{Reach: Reach{0, how}, cause: "edits " + t.file, member: how})
		}
	}
	if ofModule && name == "go.mod" {
		c.repinned[dir] = t.file
		c.placeBoundary(dir, t.file)
	}
	return ofModule || ofWorkspace
}

// placeBoundary affects the module that a new go.mod takes packages from, or a deleted one leaves them to.
func (c *change) placeBoundary(dir, file string) {
	cause := "adds " + file
	if c.after.modules[dir] == nil {
		cause = "deletes " + file
	} else if c.before.modules[dir] != nil {
		return
	}
	for _, g := range c.sides() {
		if outer, ok := g.moduleAround(parent(dir)); ok && outer != dir {
			c.modules.offer(outer, trail{Reach: Reach{0, cause + " inside it"}, cause: cause, member: cause + " inside its module"})
		}
	}
}

// spreadOverModules finds every module affected, and marks its packages.
func (c *change) spreadOverModules() map[string]Reach {
	for _, dir := range slices.Sorted(maps.Keys(c.repinned)) {
		for _, g := range c.sides() {
			c.shareBuildLists(g, dir)
		}
	}
	c.followRequirements(c.modules)
	for _, g := range c.sides() {
		for dir, module := range g.moduleOf {
			if t, ok := c.modules[module]; ok {
				c.code.offer(dir, trail{Reach: Reach{t.Steps, t.member}, origin: dir, cause: t.cause + ", which affects " + dir})
			}
		}
	}
	reached := c.modules.reaches()
	for dir, reach := range c.grown {
		if _, ok := reached[dir]; !ok {
			reached[dir] = reach
		}
	}
	return reached
}

func (c *change) followRequirements(found trails) {
	c.walk(found, func(e edge, t trail) (trail, bool) {
		return trail{
			Reach: Reach{t.Steps + 1, t.cause + ", which affects the module " + e.to + ", which it requires"},
			cause: t.cause, member: t.cause + ", which affects the module " + e.to + ", which its module requires",
		}, e.kind == requires
	})
}

// shareBuildLists affects the modules of a workspace for which another's go.mod
// may select different versions of third-party modules.
func (c *change) shareBuildLists(g *graph, edited string) {
	if len(g.workspaces) == 0 {
		return
	}
	// A module is in a workspace's build list also if a member requires it.
	dependents := trails{edited: {}}
	c.followRequirements(dependents)
	for _, members := range g.workspaces {
		own, listed := map[string]bool{}, false
		for _, dir := range members {
			_, depends := dependents[dir]
			if listed = listed || depends; g.modules[dir] != nil {
				own[g.modules[dir].modulePath] = true
			}
		}
		if !listed || slices.Equal(c.before.modules[edited].pinsBeyond(own), c.after.modules[edited].pinsBeyond(own)) {
			continue
		}
		cause := "edits " + c.repinned[edited]
		how := cause + ", which selects versions for its workspace"
		for _, dir := range members {
			if g.modules[dir].requiresBeyond(own) {
				c.modules.offer(dir, trail{Reach: Reach{1, how}, cause: cause, member: how})
			}
		}
	}
}
