package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// What one build leaves in .git for the next.
const (
	// savedIndex is the index as it was before the check, which may since have
	// told git to overlook files. It spares rewriting those that did not change.
	savedIndex = "interlock-index"
	// savedAttributes lists the .gitattributes that the files were written under.
	savedAttributes = "interlock-attributes"
)

// renewRepository starts .git afresh but for its caches, which drops the last
// check's config, hooks, refs, locks and unfinished merges in one go.
func (c *checkout) renewRepository(ctx context.Context) error {
	if err := ensureDir(c.dir); err != nil {
		return c.cannotCreate(err)
	}
	keep := []string{savedIndex, savedAttributes, "lfs"}
	if c.mirror == "" {
		keep = append(keep, "objects", "shallow", "refs")
	}
	if err := prune(c.gitPath(""), keep...); err != nil {
		return err
	}
	if err := prune(c.gitPath("refs"), fetchedRefs); err != nil {
		return err
	}
	if err := linkOrSkip(c.gitPath(savedIndex), c.gitPath("index")); err != nil {
		return err
	}

	format := "sha1"
	if len(c.commit) == 64 {
		format = "sha256"
	}
	// HEAD is later written as a plain file, which only this ref format reads.
	call := gitCall{dir: c.dir, env: []string{"GIT_DEFAULT_REF_FORMAT=files"}}
	if _, err := call.run(ctx, "init", "--quiet", "--template=", "--object-format="+format); err != nil {
		return c.cannotCreate(err)
	}
	if err := c.configure(setting{"remote.origin.url", c.origin.String()}, setting{"remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"}); err != nil {
		return err
	}
	if c.mirror == "" {
		return nil
	}
	return ownFault("cannot borrow the mirror's objects", c.borrowObjects())
}

// cannotCreate is our fault, except in a submodule, whose path the change chose.
func (c *checkout) cannotCreate(err error) error {
	if c.mirror == "" {
		return err
	}
	return ownFault("cannot create the checkout", err)
}

func (c *checkout) borrowObjects() error {
	objects := filepath.Join(c.mirror, "objects")
	if _, err := os.Stat(objects); err != nil {
		return err
	}
	if err := os.WriteFile(c.gitPath("objects/info/alternates"), []byte(objects+"\n"), 0o644); err != nil {
		return err
	}
	shallow, err := os.ReadFile(filepath.Join(c.mirror, "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(c.gitPath("shallow"), shallow, 0o644)
}

func (c *checkout) saveIndex() error {
	if err := os.RemoveAll(c.gitPath(savedIndex)); err != nil {
		return err
	}
	return linkOrSkip(c.gitPath("index"), c.gitPath(savedIndex))
}

// linkOrSkip gives an index a second name, if it exists. Git replaces an index
// and never edits it, and needs its modification time to tell which entries to trust.
func linkOrSkip(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Some file systems have no hard links.
	info, statErr := os.Stat(from)
	data, readErr := os.ReadFile(from)
	if err := errors.Join(statErr, readErr); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o644), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// configure adds settings of the form section.subsection.name to the
// repository's config, without the cost of a git process for each.
func (c *checkout) configure(settings ...setting) error {
	file, err := os.OpenFile(c.gitPath("config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, s := range settings {
		section, subsection, name := splitKey(s.key)
		fmt.Fprintf(&text, "[%s \"%s\"]\n\t%s = \"%s\"\n", section, configEscapes.Replace(subsection), name, configEscapes.Replace(s.value))
	}
	_, err = file.WriteString(text.String())
	return errors.Join(err, file.Close())
}

func splitKey(key string) (section, subsection, name string) {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return section, rest[:max(dot, 0)], rest[dot+1:]
}
