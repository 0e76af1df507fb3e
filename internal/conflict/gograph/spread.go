package gograph

import "cmp"

// trail is a Reach, and what it takes to explain the next step.
type trail struct {
	Reach
	// cause opens each later explanation, such as "edits pkg/db".
	cause string
	// origin is the package that cause ends with.
	origin string
	// member is, for a module, the How of its packages.
	member string
}

// startAt begins a trail at a package that depends on a file.
func startAt(dir, file string, reach Reach) trail {
	return trail{Reach: reach, origin: dir, cause: "edits " + file + ", which affects " + dir}
}

// trails has the best trail to each directory.
type trails map[string]trail

// offer keeps the trail with the fewest steps, and then the fewest letters, so that
// the order of offers does not matter. It reports whether dir is now nearer.
func (ts trails) offer(dir string, t trail) bool {
	old, seen := ts[dir]
	if !seen || cmp.Or(cmp.Compare(t.Steps, old.Steps), cmp.Compare(len(t.How), len(old.How)),
		cmp.Compare(t.How, old.How), cmp.Compare(t.cause, old.cause)) < 0 {
		ts[dir] = t
	}
	return !seen || t.Steps < old.Steps
}

func (ts trails) reaches() map[string]Reach {
	reaches := make(map[string]Reach, len(ts))
	for dir, t := range ts {
		reaches[dir] = t.Reach
	}
	return reaches
}

// walk extends trails backward, breadth first, over the edges of both sides that follow accepts.
func (c *change) walk(found trails, follow func(edge, trail) (trail, bool)) {
	levels := map[int][]string{}
	for dir, t := range found {
		levels[t.Steps] = append(levels[t.Steps], dir)
	}
	for steps := 0; len(levels) > 0; steps++ {
		for _, dir := range levels[steps] {
			t := found[dir]
			if t.Steps != steps {
				continue
			}
			for _, g := range c.sides() {
				for _, e := range g.into[dir] {
					if next, ok := follow(e, t); ok && found.offer(e.from, next) {
						levels[next.Steps] = append(levels[next.Steps], e.from)
					}
				}
			}
		}
		delete(levels, steps)
	}
}

var clauses = map[relation]string{imports: ", which it imports", linksTo: ", which it links to", testImports: ", which its tests import"}

// spreadOverPackages finds every package affected.
func (c *change) spreadOverPackages() map[string]Reach {
	c.walk(c.code, func(e edge, t trail) (trail, bool) {
		if e.kind == requires {
			return t, false
		}
		t.Reach = Reach{t.Steps + 1, t.cause + clauses[e.kind]}
		if e.to != t.origin {
			t.How += " through " + e.to
		}
		// Nothing imports a test, so the trail ends there.
		if e.kind == testImports {
			c.tests.offer(e.from, t)
		}
		return t, e.kind != testImports
	})
	for dir, t := range c.tests {
		c.code.offer(dir, t)
	}
	return c.code.reaches()
}
