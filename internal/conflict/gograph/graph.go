package gograph

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/queue"
)

// graph is one tree's packages and modules, by directory. Once built it never changes.
type graph struct {
	tree     queue.Commit
	packages []string          // sorted
	moduleOf map[string]string // of each package
	modules  map[string]*manifest
	// workspaces has the modules that each go.work uses.
	workspaces map[string][]string
	// parses tells, of each .go file, go.mod and go.work, whether it does.
	parses map[string]bool

	edges map[edge]bool
	// into has the edges between packages, and between modules, by their target. An
	// import's target need not exist.
	into map[string][]edge
	// embedsOf has each package's edges to patterns.
	embedsOf map[string][]edge
	// includers has the packages that include each base name, directly or not.
	includers map[string][]string
	// aliases has the paths that lead, by symlinks, to or through each path.
	aliases map[string][]string
}

// builder holds what is needed only until the graph is built.
type builder struct {
	*graph
	t *tree
	// roots has the directories that may hold each module path.
	roots map[string][]string
	// usedBy has each module's workspaces.
	usedBy map[string][]string
	// vendors is the modules and workspaces that have vendored packages.
	vendors map[string]bool
}

func newGraph(id queue.Commit, t *tree) *graph {
	b := builder{t: t, roots: map[string][]string{}, usedBy: map[string][]string{}, vendors: map[string]bool{}, graph: &graph{
		tree: id, moduleOf: map[string]string{}, modules: map[string]*manifest{}, workspaces: map[string][]string{},
		parses: make(map[string]bool, len(t.facts)), edges: map[edge]bool{}, into: map[string][]edge{},
		embedsOf: map[string][]edge{}, includers: map[string][]string{}, aliases: map[string][]string{},
	}}
	b.addModules()
	b.addPackages()
	b.addImportsAndEmbeds()
	b.addIncludes()
	b.addSymlinks()
	b.index()
	return b.graph
}

func (b builder) addModules() {
	for file, f := range b.t.facts {
		if f.manifest == nil {
			continue
		}
		dir := parent(file)
		b.parses[file] = !f.broken
		if syntaxOf(file) == goMod {
			b.modules[dir] = f.manifest
			b.roots[f.manifest.modulePath] = append(b.roots[f.manifest.modulePath], dir)
		} else {
			b.addWorkspace(dir, f.manifest)
		}
		for _, r := range f.manifest.redirects {
			if target, ok := inside(dir, r.dir); ok && !slices.Contains(b.roots[r.modulePath], target) {
				b.roots[r.modulePath] = append(b.roots[r.modulePath], target)
			}
		}
	}
	for dir, m := range b.modules {
		for _, required := range m.requires {
			for _, root := range b.roots[required] {
				if target, _ := b.t.resolve(root); target != "" {
					b.connect(dir, requires, target)
				}
			}
		}
	}
}

func (b builder) addWorkspace(dir string, m *manifest) {
	b.workspaces[dir] = nil
	for _, written := range m.uses {
		used, ok := inside(dir, written)
		if used, _ = b.t.resolve(used); ok && used != "" {
			b.workspaces[dir] = append(b.workspaces[dir], used)
			b.usedBy[used] = append(b.usedBy[used], dir)
			b.edges[edge{dir, uses, used}] = true
		}
	}
}

func (b builder) addPackages() {
	for file, f := range b.t.facts {
		if syntaxOf(file) != goSource {
			continue
		}
		b.parses[file] = !f.broken
		dir := parent(file)
		if module, ok := b.moduleAround(dir); ok {
			b.moduleOf[dir] = module
		}
	}
	for dir := range b.moduleOf {
		for at := range lineage(dir) {
			if path.Base(at) == "vendor" && (b.modules[parent(at)] != nil || b.isWorkspace(parent(at))) {
				b.vendors[parent(at)] = true
			}
		}
	}
}

func (b builder) connect(from string, kind relation, to string) {
	if from != to {
		b.edges[edge{from, kind, to}] = true
	}
}

func (b builder) index() {
	b.packages = slices.Sorted(maps.Keys(b.moduleOf))
	for e := range b.edges {
		if stronger := e.beyondTests(); stronger != e && b.edges[stronger] {
			delete(b.edges, e)
			continue
		}
		switch e.kind {
		case embeds, testEmbeds:
			b.embedsOf[e.from] = append(b.embedsOf[e.from], e)
		case imports, testImports, requires:
			b.into[e.to] = append(b.into[e.to], e)
		case linksTo:
			if b.isPackage(e.from) {
				b.into[e.to] = append(b.into[e.to], e)
			}
		}
	}
}

func (g *graph) isPackage(dir string) bool {
	_, ok := g.moduleOf[dir]
	return ok
}

func (g *graph) isWorkspace(dir string) bool {
	_, ok := g.workspaces[dir]
	return ok
}

// moduleAround finds the nearest module at or above dir. A workspace stands in
// as the module of what it vendors.
func (g *graph) moduleAround(dir string) (string, bool) {
	for at := range lineage(dir) {
		if g.modules[at] != nil {
			return at, true
		}
		if path.Base(at) == "vendor" && g.isWorkspace(parent(at)) {
			return parent(at), true
		}
	}
	return "", false
}

// packagesFrom gives the packages at or below dir.
func (g *graph) packagesFrom(dir string) []string {
	if dir == "." {
		return g.packages
	}
	var found []string
	if g.isPackage(dir) {
		found = append(found, dir)
	}
	i, _ := slices.BinarySearch(g.packages, dir+"/")
	for ; i < len(g.packages) && strings.HasPrefix(g.packages[i], dir+"/"); i++ {
		found = append(found, g.packages[i])
	}
	return found
}
