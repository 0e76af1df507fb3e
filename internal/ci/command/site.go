package command

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

// Site is where commands run, and what they may see.
type Site struct {
	// Dir holds the checkouts. No other Site may share it.
	Dir string
	// Mirror is the git directory that has the commits.
	Mirror string
	// Repo is the real repository: a URL or an absolute path, bare or a working clone.
	Repo git.Remote
	// Source is INTERLOCK_SOURCE, which is unset if this is empty.
	Source string
	// Secrets names the environment variables that a command must not see, besides INTERLOCK_TOKEN.
	Secrets []string
}

// checkOut fills the nth checkout and returns its directory.
func (s *Site) checkOut(ctx context.Context, n int, commit queue.Commit, log *transcript) (string, error) {
	dir, dirErr := filepath.Abs(filepath.Join(s.Dir, strconv.Itoa(n)))
	mirror, mirrorErr := filepath.Abs(s.Mirror)
	if err := errors.Join(dirErr, mirrorErr, os.MkdirAll(s.Dir, 0o700)); err != nil {
		return "", ownFault("cannot create the checkout", err)
	}
	c := &checkout{dir: dir, commit: commit, mirror: mirror, origin: s.Repo, log: log}
	err := c.fill(ctx)
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return dir, err
}

func (s *Site) environmentFor(base, commit queue.Commit) []string {
	env := slices.DeleteFunc(git.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "INTERLOCK_TOKEN" || name == "INTERLOCK_SOURCE" || slices.Contains(s.Secrets, name)
	})
	if s.Source != "" {
		env = append(env, "INTERLOCK_SOURCE="+s.Source)
	}
	// Of two entries for one name, os/exec keeps the later.
	return append(env, "INTERLOCK_BASE="+string(base), "INTERLOCK_COMMIT="+string(commit))
}

// probeDisk fails if the checkouts' disk is full. Another replica's build would then pass, and get a sound change blamed.
func (s *Site) probeDisk() error {
	const room = 1 << 20
	file, err := os.CreateTemp(s.Dir, "probe-")
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the check has removed the directory
	}
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(make([]byte, room))
	return errors.Join(err, file.Close())
}
