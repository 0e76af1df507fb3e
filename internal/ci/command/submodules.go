package command

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/git"
)

// fetchedRefs is the directory under refs/ that records what a submodule has
// fetched, so that its next fetch brings only what is new.
const fetchedRefs = "interlock"

// submodule is an entry of .gitmodules.
type submodule struct{ name, path, url, update string }

// fillSubmodules makes each submodule a checkout of its own. Unlike `git
// submodule update`, that can draw on a working clone, writes no credentials to
// disk, and resets a submodule just as thoroughly as what holds it.
func (c *checkout) fillSubmodules(ctx context.Context, t tree) error {
	links := t.submodules()
	if len(links) == 0 {
		return nil
	}
	declared, err := c.readGitmodules(ctx, t)
	if err != nil {
		return err
	}
	for _, link := range links {
		if err := c.fillSubmodule(ctx, link, declared[link.path]); err != nil {
			return fmt.Errorf("submodule %s: %w", link.path, err)
		}
	}
	return nil
}

func (c *checkout) fillSubmodule(ctx context.Context, link treeEntry, m submodule) error {
	// Where names are folded, a symbolic link can stand in a submodule's path.
	top, err := filepath.EvalSymlinks(c.dir)
	if err != nil {
		return err
	}
	dir := filepath.Join(top, link.path)
	if resolved, err := filepath.EvalSymlinks(dir); err != nil || resolved != dir {
		return errors.New("its path is not a plain directory")
	}
	if m.url == "" || m.update == "none" {
		c.log.note("submodule " + link.path + " is left empty: .gitmodules gives it no URL, or says update = none")
		unlock(dir)
		return prune(dir)
	}
	src := c.findSource(ctx).of(m)
	sub := &checkout{dir: dir, commit: link.id, origin: src.remote, source: src, log: c.log}
	if err := sub.fill(ctx); err != nil {
		return err
	}
	return c.configure(setting{"submodule." + m.name + ".url", src.remote.String()}, setting{"submodule." + m.name + ".active", "true"})
}

// readGitmodules returns the declared submodules by path.
func (c *checkout) readGitmodules(ctx context.Context, t tree) (map[string]submodule, error) {
	byPath := map[string]submodule{}
	file := slices.IndexFunc(t, func(e treeEntry) bool { return e.path == ".gitmodules" })
	if file < 0 {
		return byPath, nil
	}
	out, err := c.git(ctx, "config", "--no-includes", "--blob", string(t[file].id), "--list", "-z")
	if err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	byName := map[string]submodule{}
	for _, line := range nulFields(out) {
		key, value, _ := strings.Cut(line, "\n")
		section, name, field := splitKey(key)
		if section != "submodule" {
			continue
		}
		m := byName[name]
		m.name = name
		switch field {
		case "path":
			m.path = value
		case "url":
			m.url = value
		case "update":
			m.update = value
		}
		byName[name], byPath[m.path] = m, m
	}
	return byPath, nil
}

// fetch brings a submodule's commit from the first place that has it.
func (c *checkout) fetch(ctx context.Context) error {
	has := func() bool {
		_, err := c.git(ctx, "cat-file", "-e", string(c.commit)+"^{commit}")
		return err == nil
	}
	if has() {
		return nil
	}
	from := func(place git.Remote, refspec string) error {
		// The URL comes from the change, so it gets only the protocols that git allows a submodule.
		call := gitCall{dir: c.dir, remote: place, env: []string{"GIT_PROTOCOL_FROM_USER=0"}}
		_, err := call.run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow", "--end-of-options", place.String(), refspec)
		return err
	}
	wanted := "+" + string(c.commit) + ":refs/" + fetchedRefs + "/last"
	for _, gitDir := range c.source.local {
		if from(git.At(gitDir), wanted) == nil {
			return nil
		}
	}
	err := from(c.source.remote, wanted)
	// Some servers hand out only what a ref names.
	if err != nil && from(c.source.remote, "+refs/*:refs/"+fetchedRefs+"/all/*") == nil && has() {
		return nil
	}
	return err
}
