package gograph

import (
	"iter"
	"path"
	"strings"
)

// lineage yields a clean path and each directory above it, ending with ".".
func lineage(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := name; yield(at) && at != "."; {
			at = parent(at)
		}
	}
}

// parent is path.Dir for a path that is clean already.
func parent(name string) string {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return "."
}

// below gives the path of name from dir, which is in its lineage.
func below(dir, name string) string {
	if dir == "." {
		return name
	}
	return strings.TrimPrefix(name[len(dir):], "/")
}

// inside follows a relative path from dir, unless it leaves the repository.
func inside(dir, relative string) (string, bool) {
	joined := path.Join(dir, relative)
	return joined, !path.IsAbs(relative) && joined != ".." && !strings.HasPrefix(joined, "../")
}

// testdataParent gives the directory that holds the outermost testdata on a path.
func testdataParent(name string) (dir string, found bool) {
	for at := range lineage(name) {
		if path.Base(at) == "testdata" {
			dir, found = parent(at), true
		}
	}
	return dir, found
}
