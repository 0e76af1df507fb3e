package git

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/interlock/interlock/internal/queue"
)

const (
	// pinPrefix holds a ref for each commit that the queue needs, named by its
	// id. Git writes the ref only once all of the commit's objects are there.
	pinPrefix    = "refs/pins/"
	fetchTimeout = time.Hour
	sha256Digits = 64
)

// mirrorSettings override the user's configuration, which otherwise applies.
var mirrorSettings = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "maintenance.auto=false", "gc.autoDetach=false",
	"fetch.writeCommitGraph=false", "push.followTags=false", "push.negotiate=false",
}

// Options say where a mirror is, and what it mirrors.
type Options struct {
	Dir    string
	Remote Remote
	// Sample is any commit of the remote. Its length tells the hash function.
	Sample queue.Commit
	// Borrow reads a local remote's objects in place instead of copying them.
	// That suits a short life only, since the remote's gc knows nothing of us.
	Borrow bool
	// Shelf is nil unless other replicas compose for the same queue.
	Shelf Shelf
	// Committer is "Name <email>". If it is empty, git's configuration says who, or else it is Interlock.
	Committer string
	// Sign signs every commit that is written for the trunk or for a build's branch.
	Sign Signer
}

// Mirror is a bare repository that one process owns. It is safe for concurrent use.
type Mirror struct {
	Remote Remote
	Dir    string

	settings  []string
	committer string
	signer    Signer
	emptyTree queue.Commit
	// lender is the git directory whose objects are borrowed, if any, and partial
	// is set if it is a partial clone.
	lender  string
	partial bool

	shelf    Shelf
	fetching sync.Mutex // one fetch or clean-up at a time
	pins     memo[queue.Commit, bool]
	written  memo[string, queue.Commit]
	applied  memo[application, snapshot]
	signed   signedCommits
	// standsFor is the values of a trunk commit's headTrailer, so that an old branch does not have them read for each build.
	standsFor memo[queue.Commit, string]
}

// Open opens a mirror, making it if need be.
func Open(ctx context.Context, o Options) (*Mirror, error) {
	m := &Mirror{Remote: o.Remote, Dir: o.Dir, shelf: o.Shelf, settings: mirrorSettings}
	if err := m.open(ctx, o); err != nil {
		return nil, fmt.Errorf("open the mirror in %s: %w", o.Dir, err)
	}
	return m, nil
}

func (m *Mirror) open(ctx context.Context, o Options) error {
	format := "sha1"
	if len(o.Sample) == sha256Digits {
		format = "sha256"
	}
	if err := removeLocks(m.Dir); err != nil {
		return err
	}
	if _, err := Run(ctx, "", "init", "--quiet", "--bare", "--template=", "--object-format="+format, "--", m.Dir); err != nil {
		return err
	}
	configDir := m.Dir
	if dir, local := m.Remote.Path(); local {
		// A local repository may define merge drivers, and who its owner is.
		if out, err := RunIn(ctx, dir, "config", "-z", "--local", "--get-regexp", `^merge\.`); err == nil {
			for _, entry := range nulFields(out) {
				m.settings = append(slices.Clip(m.settings), strings.Replace(entry, "\n", "=", 1))
			}
		}
		if _, err := os.Stat(dir); err == nil {
			configDir = dir
		}
		if o.Borrow {
			if err := m.borrow(ctx, dir); err != nil {
				return err
			}
		}
	}
	if err := m.identify(ctx, configDir, o); err != nil {
		return err
	}

	tree, err := m.run(ctx, "", "hash-object", "-w", "-t", "tree", "--stdin")
	if err != nil {
		return err
	}
	m.emptyTree = queue.Commit(tree)
	pins, err := m.run(ctx, "", "for-each-ref", "--format=%(objectname)", pinPrefix)
	for id := range strings.FieldsSeq(pins) {
		m.pins.put(queue.Commit(id), true)
	}
	return err
}

// removeLocks clears what a git that was killed left in the way.
func removeLocks(dir string) error {
	for _, pattern := range []string{"*.lock", pinPrefix + "*.lock", "objects/info/*.lock", "objects/info/commit-graphs/*.lock"} {
		locks, err := fs.Glob(os.DirFS(dir), pattern)
		if err != nil {
			return err
		}
		for _, lock := range locks {
			if err := os.RemoveAll(filepath.Join(dir, lock)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Mirror) command(ctx context.Context, args ...string) *exec.Cmd {
	global := []string{"--git-dir=" + m.Dir, "--literal-pathspecs"}
	for _, setting := range m.settings {
		global = append(global, "-c", setting)
	}
	return Command(ctx, m.Dir, append(global, args...)...)
}

func (m *Mirror) run(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := m.command(ctx, args...)
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	out, err := output(cmd)
	return strings.TrimSuffix(out, "\n"), err
}

// EmptyTree is the id of the tree with no files, which git diffs like a commit.
func (m *Mirror) EmptyTree() queue.Commit { return m.emptyTree }
