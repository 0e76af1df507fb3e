package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/internal/queue"
)

// borrow makes the mirror read a local repository's objects in place.
func (m *Mirror) borrow(ctx context.Context, dir string) error {
	common, err := RunIn(ctx, dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	m.lender = common
	_, err = RunIn(ctx, dir, "config", "--get-regexp", `^(extensions\.partialclone|remote\..*\.promisor)$`)
	m.partial = err == nil
	shallow, err := os.ReadFile(filepath.Join(common, "shallow"))
	if err == nil {
		err = os.WriteFile(filepath.Join(m.Dir, "shallow"), shallow, 0o644)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(filepath.Join(m.Dir, "objects", "info", "alternates"), []byte(filepath.Join(common, "objects")+"\n"), 0o644)
}

// backfill has a partial clone download the files of these commits that it has
// put off. Git does that on demand in the clone itself, but not for a borrower.
func (m *Mirror) backfill(ctx context.Context, commits []queue.Commit) error {
	// A tree that is missing hides what is below it, until the second round.
	for range 2 {
		objects, err := m.run(ctx, lines(commits), "rev-list", "--stdin", "--no-walk", "--objects", "--missing=print", "--quiet")
		if err != nil || objects == "" {
			return err
		}
		// Packing them asks for all at once, where reading them would ask for each.
		cmd := Command(ctx, m.lender, "--git-dir=.", "pack-objects", "--quiet", "--window=0", "--stdout")
		cmd.Stdin = strings.NewReader(strings.ReplaceAll(objects, "?", "") + "\n")
		if err := execute(cmd); err != nil {
			return fmt.Errorf("it is a partial clone, and cannot get the files that it lacks: %w", err)
		}
	}
	return nil
}
