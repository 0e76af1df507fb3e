package gograph

import "path"

// change gathers what a diff's files touch, on both of its sides.
type change struct {
	before, after *graph
	// code is the packages whose importers are affected too; tests, those whose are not.
	code, tests trails
	modules     trails
	// grown is the modules that gain a package.
	grown map[string]Reach
	// repinned has, by module, the go.mod files that it edits.
	repinned map[string]string
	// swept has the testdata parents already visited, and whether each has packages.
	swept map[string]bool
}

func newChange(before, after *graph) *change {
	return &change{
		before: before, after: after, code: trails{}, tests: trails{}, modules: trails{},
		grown: map[string]Reach{}, repinned: map[string]string{}, swept: map[string]bool{},
	}
}

func (c *change) sides() [2]*graph { return [2]*graph{c.before, c.after} }

// touch is a changed file under one of its names.
type touch struct {
	// name differs from file if it gets there by a symlink.
	file, name string
}

// editOf is the trail to a package that the file is part of.
func (t touch) editOf(dir string) trail {
	if t.name != t.file {
		return startAt(dir, t.file, Reach{1, "edits " + t.file + ", which it links to"})
	}
	return trail{Reach: Reach{0, "edits it"}, origin: dir, cause: "edits " + dir}
}

// place records what a file touches, and reports whether that is the whole of it.
func (c *change) place(file string) bool {
	placed := c.placeAs(touch{file, file})
	for _, g := range c.sides() {
		for at := range lineage(file) {
			for _, alias := range g.aliases[at] {
				name := path.Join(alias, below(at, file))
				placed = c.placeAs(touch{file, name}) || placed
			}
		}
	}
	return placed && !c.unreadable(file)
}

// unreadable reports whether a file's last version does not parse, so that its
// edges are unknown. Testdata is often broken on purpose.
func (c *change) unreadable(file string) bool {
	parses, exists := c.after.parses[file]
	if !exists {
		parses, exists = c.before.parses[file]
	}
	_, inTestdata := testdataParent(file)
	return exists && !parses && !inTestdata
}

func (c *change) placeAs(t touch) bool {
	placed := c.placeTestdata(t)
	for _, g := range c.sides() {
		for _, rule := range []func(*graph, touch) bool{c.placeSource, c.placeEmbedded, c.placeIncluded, c.placeManifest} {
			placed = rule(g, t) || placed
		}
	}
	return placed
}

func (c *change) placeSource(g *graph, t touch) bool {
	dir := parent(t.name)
	switch {
	case g.isPackage(t.name): // a symlink to a package
		dir = t.name
	case !g.isPackage(dir) || syntaxOf(t.name) != goSource && !isNative(t.name):
		return false
	}
	if isTest(t.name) {
		c.tests.offer(dir, t.editOf(dir))
	} else {
		c.code.offer(dir, t.editOf(dir))
	}
	if !c.before.isPackage(dir) {
		if _, noted := c.grown[g.moduleOf[dir]]; !noted {
			c.grown[g.moduleOf[dir]] = Reach{0, "adds the package " + dir + " to it"}
		}
	}
	return true
}

func (c *change) placeTestdata(t touch) bool {
	top, ok := testdataParent(t.name)
	if _, done := c.swept[top]; !ok || done {
		return c.swept[top]
	}
	c.swept[top] = false
	for _, g := range c.sides() {
		for _, dir := range g.packagesFrom(top) {
			c.swept[top] = true
			c.code.offer(dir, startAt(dir, t.file, Reach{0, "edits " + t.file + ", which is its testdata"}))
		}
	}
	return c.swept[top]
}

func (c *change) placeEmbedded(g *graph, t touch) (placed bool) {
	for dir := range lineage(parent(t.name)) {
		for _, e := range g.embedsOf[dir] {
			if !covers(e.to, below(dir, t.name)) {
				continue
			}
			placed = true
			if e.kind == testEmbeds {
				c.tests.offer(dir, startAt(dir, t.file, Reach{0, "edits " + t.file + ", which its tests embed"}))
			} else {
				c.code.offer(dir, startAt(dir, t.file, Reach{0, "edits " + t.file + ", which it embeds"}))
			}
		}
	}
	return placed
}

// covers reports whether an embed pattern matches a file, or a directory above it.
func covers(pattern, file string) bool {
	for at := range lineage(file) {
		if matched, _ := path.Match(pattern, at); matched && at != "." {
			return true
		}
	}
	return false
}

// placeIncluded trusts only a native file to be what its name suggests: <version> is no script.
func (c *change) placeIncluded(g *graph, t touch) bool {
	includers := g.includers[path.Base(t.name)]
	for _, dir := range includers {
		c.code.offer(dir, startAt(dir, t.file, Reach{1, "edits " + t.file + ", which it includes"}))
	}
	return len(includers) > 0 && isNative(t.name)
}
