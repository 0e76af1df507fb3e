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
	url, credentials := splitCredentials(src.url)
	call, remote := gitCall{dir: c.dir, settings: credentials}, "origin"
	if src.url != c.origin {
		remote = "upstream"
		call.settings = append(call.settings, setting{"remote.upstream.url", url})
	}
	// Git LFS looks in the store beside each alternate before it downloads.
	var alternates []string
	for _, gitDir := range src.local {
		if _, err := os.Stat(filepath.Join(gitDir, "lfs")); err == nil {
			alternates = append(alternates, quoteAlternate(filepath.Join(gitDir, "objects")))
		}
	}
	if len(alternates) > 0 {
		call.env = []string{"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(alternates, ":")}
	}
	if _, err := call.run(ctx, "lfs", "pull", remote); err != nil {
		return err
	}
	return c.saveIndex()
}

func quoteAlternate(path string) string {
	if strings.Contains(path, ":") {
		return strconv.Quote(path)
	}
	return path
}
