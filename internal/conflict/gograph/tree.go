package gograph

import (
	"context"
	"path"
	"strings"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

// maxHops ends a loop of symlinks.
const maxHops = 40

// source is a blob and a way to read it.
type source struct {
	blob git.Blob
	as   syntax
}

// tree is a git tree with the files that bear on the graph parsed.
type tree struct {
	files []git.File
	blobs map[string]git.Blob // of regular files
	links map[string]string   // each symlink's target, as written
	// facts is by path. A symlink has those of its target.
	facts map[string]*facts
	// named has the paths that bear each base name that some file includes.
	named map[string][]string

	mirror      *git.Mirror
	known, used map[source]*facts
}

// readTree parses only what known lacks, and adds that to it.
func readTree(ctx context.Context, mirror *git.Mirror, id queue.Commit, known map[source]*facts) (*tree, error) {
	files, err := mirror.Files(ctx, id)
	if err != nil {
		return nil, err
	}
	t := &tree{
		files: files, blobs: make(map[string]git.Blob, len(files)), links: map[string]string{},
		facts: map[string]*facts{}, named: map[string][]string{},
		mirror: mirror, known: known, used: map[source]*facts{},
	}
	links := map[string]source{}
	for _, file := range files {
		switch file.Kind {
		case git.Regular:
			t.blobs[file.Path] = file.Content
		case git.Symlink:
			links[file.Path] = source{file.Content, linkTarget}
		}
	}
	if err := t.load(ctx, links, func(link string, f *facts) { t.links[link] = f.target }); err != nil {
		return nil, err
	}
	wanted := map[string]source{}
	for _, file := range files {
		if as := syntaxOf(file.Path); as != opaque {
			t.want(wanted, file.Path, as)
		}
	}
	for len(wanted) > 0 {
		var names []string
		err := t.load(ctx, wanted, func(file string, f *facts) {
			t.facts[file], names = f, append(names, f.includes...)
		})
		if err != nil {
			return nil, err
		}
		wanted = t.included(names)
	}
	return t, nil
}

// included gives the unread files with these names: a file of any extension may include others.
func (t *tree) included(names []string) map[string]source {
	fresh := map[string]bool{}
	for _, name := range names {
		fresh[name] = t.named[name] == nil
	}
	wanted := map[string]source{}
	for _, file := range t.files {
		if name := path.Base(file.Path); fresh[name] {
			t.named[name] = append(t.named[name], file.Path)
			if t.facts[file.Path] == nil {
				t.want(wanted, file.Path, nativeSource)
			}
		}
	}
	return wanted
}

func (t *tree) want(wanted map[string]source, file string, as syntax) {
	target, _ := t.resolve(file)
	if blob, ok := t.blobs[target]; ok {
		wanted[file] = source{blob, as}
	}
}

func (t *tree) load(ctx context.Context, wanted map[string]source, each func(file string, f *facts)) error {
	var blobs []git.Blob
	unread := map[git.Blob][]source{}
	for _, s := range wanted {
		if _, seen := t.used[s]; seen {
			continue
		}
		if t.used[s] = t.known[s]; t.used[s] != nil {
			continue
		}
		if unread[s.blob] == nil {
			blobs = append(blobs, s.blob)
		}
		unread[s.blob] = append(unread[s.blob], s)
	}
	err := t.mirror.ReadBlobs(ctx, blobs, func(blob git.Blob, content []byte) {
		for _, s := range unread[blob] {
			f := parse(s.as, content)
			t.known[s], t.used[s] = f, f
		}
	})
	if err != nil {
		return err
	}
	for file, s := range wanted {
		each(file, t.used[s])
	}
	return nil
}

// resolve follows the symlinks on a path, and gives those too. The target is
// empty if they loop or leave the repository.
func (t *tree) resolve(name string) (target string, hops []string) {
	if len(t.links) == 0 {
		return name, nil
	}
	target = "."
	for rest := name; rest != ""; {
		var step string
		var ok bool
		step, rest, _ = strings.Cut(rest, "/")
		if target, ok = inside(target, step); !ok {
			return "", hops
		}
		if next, isLink := t.links[target]; isLink {
			if hops = append(hops, target); len(hops) > maxHops || path.IsAbs(next) {
				return "", hops
			}
			target, rest = parent(target), next+"/"+rest
		}
	}
	return target, hops
}
