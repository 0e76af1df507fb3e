package command

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

// checkout is a reused directory, to be made to hold one commit. It is a
// repository of its own, so nothing that a check does in it harms the mirror.
// Each submodule is a checkout too.
type checkout struct {
	dir    string
	commit queue.Commit
	origin git.Remote
	log    *transcript

	// mirror lends its objects. A submodule has none, and fetches from its source.
	mirror string
	// source is found on first need, except for a submodule, which is given one.
	source *source
}

func (c *checkout) git(ctx context.Context, args ...string) (string, error) {
	return gitCall{dir: c.dir}.run(ctx, args...)
}

// fill leaves the commit's files, its submodules, and whatever ignored files were there.
func (c *checkout) fill(ctx context.Context) error {
	t, err := c.resetOrRemake(ctx)
	if err != nil {
		return err
	}
	if err := c.fillLFS(ctx, t); err != nil {
		return err
	}
	return c.fillSubmodules(ctx, t)
}

// resetOrRemake tries the cheap way first. The last check may have left anything
// behind, so only a failure in an empty directory is held against the commit.
func (c *checkout) resetOrRemake(ctx context.Context) (tree, error) {
	if entries, err := os.ReadDir(c.dir); err != nil && !os.IsNotExist(err) || len(entries) > 0 {
		t, err := c.reset(ctx)
		if err != nil && ctx.Err() == nil && unlock(c.dir) {
			t, err = c.reset(ctx)
		}
		if err == nil || ctx.Err() != nil {
			return t, err
		}
		c.log.note("making " + c.dir + " anew, after: " + err.Error())
	}
	if err := discard(c.dir); err != nil {
		return nil, c.cannotCreate(err)
	}
	return c.reset(ctx)
}

func (c *checkout) reset(ctx context.Context) (tree, error) {
	if err := c.renewRepository(ctx); err != nil {
		return nil, err
	}
	if c.mirror == "" {
		if err := c.fetch(ctx); err != nil {
			return nil, err
		}
	}
	t, err := c.listTree(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.writeFiles(ctx, t); err != nil {
		return nil, err
	}
	if err := t.tidy(c.dir); err != nil {
		return nil, err
	}
	for {
		// An untracked .gitignore hides files from the very pass that removes it.
		removed, err := c.git(ctx, "clean", "-ffd")
		if err != nil || !strings.Contains(removed, ".gitignore") {
			return t, err
		}
	}
}

// writeFiles rewrites the tracked files that differ from the commit's.
func (c *checkout) writeFiles(ctx context.Context, t tree) error {
	readTree := func() error {
		_, err := gitCall{dir: c.dir, settings: lfsOff}.run(ctx, "read-tree", "--reset", "-u", string(c.commit))
		return err
	}
	if err := readTree(); err != nil {
		return err
	}
	// Attributes decide how files are written, yet git does not rewrite a file
	// when only its attributes change. With no index, it rewrites them all.
	var attributes strings.Builder
	for _, e := range t.attributeFiles() {
		fmt.Fprintln(&attributes, e.id, e.path)
	}
	if last, err := os.ReadFile(c.gitPath(savedAttributes)); err == nil && string(last) != attributes.String() {
		if err := os.Remove(c.gitPath("index")); err != nil {
			return err
		}
		if err := readTree(); err != nil {
			return err
		}
	}
	// The check may have made the old list read-only.
	if err := os.RemoveAll(c.gitPath(savedAttributes)); err != nil {
		return err
	}
	if err := os.WriteFile(c.gitPath(savedAttributes), []byte(attributes.String()), 0o644); err != nil {
		return err
	}
	if err := os.WriteFile(c.gitPath("HEAD"), []byte(c.commit+"\n"), 0o644); err != nil {
		return err
	}
	return c.saveIndex()
}

func (c *checkout) gitPath(name string) string { return filepath.Join(c.dir, ".git", name) }
