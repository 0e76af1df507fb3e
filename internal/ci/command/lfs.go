package command

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

var (
	// lfsOff has git write LFS pointers as they are, for one `git lfs pull` to fill in.
	lfsOff = []setting{{"filter.lfs.process", ""}, {"filter.lfs.smudge", ""}, {"filter.lfs.clean", ""}, {"filter.lfs.required", "false"}}
	// lfsOn is what `git lfs install` sets. Without it, git shows LFS files as modified.
	lfsOn = []setting{
		{"filter.lfs.process", "git-lfs filter-process"},
		{"filter.lfs.smudge", "git-lfs smudge -- %f"},
		{"filter.lfs.clean", "git-lfs clean -- %f"},
		{"filter.lfs.required", "true"},
	}
)

// fillLFS replaces LFS pointers with their files. A commit whose attributes
// do not mention LFS costs no process.
func (c *checkout) fillLFS(ctx context.Context, t tree) error {
	if !slices.ContainsFunc(t.attributeFiles(), func(e treeEntry) bool {
		text, _ := os.ReadFile(filepath.Join(c.dir, e.path))
		return bytes.Contains(text, []byte("filter=lfs"))
	}) {
		return nil
	}
	if files, err := c.git(ctx, "ls-files", "--", ":(attr:filter=lfs)"); err != nil || files == "" {
		return err
	}
	if err := c.configure(lfsOn...); err != nil {
		return err
	}

	src := c.findSource(ctx)
	call, remote := gitCall{dir: c.dir, remote: src.remote}, "origin"
	if url := src.remote.String(); url != c.origin.String() {
		remote, call.settings = "upstream", []setting{{"remote.upstream.url", url}}
	}
	alternates, err := c.lfsAlternates(ctx, src)
	if err != nil {
		return err
	}
	call.env = []string{"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(alternates, ":")}
	if _, err := call.run(ctx, "lfs", "pull", remote); err != nil {
		return err
	}
	return c.saveIndex()
}

// lfsAlternates lists the object directories that Git LFS must be told of. It
// does not follow an alternate's own alternates, and silently skips pointers
// that it cannot read. It also looks in the LFS store beside each directory
// before it downloads, which is how a working clone's files are found.
func (c *checkout) lfsAlternates(ctx context.Context, src *source) ([]string, error) {
	out, err := gitCall{dir: c.dir, settings: []setting{{"core.quotePath", "false"}}}.run(ctx, "count-objects", "-v")
	if err != nil {
		return nil, err
	}
	var dirs []string
	for line := range strings.SplitSeq(out, "\n") {
		if dir, ok := strings.CutPrefix(line, "alternate: "); ok {
			dirs = append(dirs, dir)
		}
	}
	for _, gitDir := range src.local {
		if _, err := os.Stat(filepath.Join(gitDir, "lfs")); err == nil {
			dirs = append(dirs, filepath.Join(gitDir, "objects"))
		}
	}
	for i, dir := range dirs {
		if strings.Contains(dir, ":") && !strings.HasPrefix(dir, `"`) {
			dirs[i] = strconv.Quote(dir)
		}
	}
	return dirs, nil
}
