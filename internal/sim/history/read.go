// Package history makes workloads from a trunk's history, real or made up. A
// history has arrivals, authors, sizes and paths. It does not record what failed
// or how long CI took, so those are assumed.
package history

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/sim"
)

// History is what landed on a trunk.
type History struct {
	Kind sim.SourceKind
	Name string
	// Dir is the repository, if there is one.
	Dir string
	// Commits is oldest first, but their dates may be in any order.
	Commits []Commit
	// Arrivals and Authors say, for people, what those are taken from.
	Arrivals, Authors string
	analyzer          string
}

// Commit is one move of a trunk.
type Commit struct {
	// Date is in seconds, from any fixed moment.
	Date      int64
	Author    string
	Diff      git.Diff
	Footprint queue.Footprint
	// merged is the head that a merge commit brought in.
	merged queue.Commit
}

// Read takes the latest commits of a branch's first-parent history, with the
// same few git processes however many there are. No branch means the trunk.
func Read(ctx context.Context, path, branch string, limit int) (*History, error) {
	dir, err := locate(ctx, path)
	if err != nil {
		return nil, err
	}
	branch, tip, err := findTip(ctx, dir, branch)
	if err != nil {
		return nil, err
	}
	h := &History{
		Kind: sim.FromRepository, Name: branch + " of " + dir, Dir: dir,
		Arrivals: "the commit dates of the first-parent history", Authors: "each commit's; for a merge, the merged head's",
	}
	if err := h.read(ctx, dir, tip, limit); err != nil {
		return nil, fmt.Errorf("read the history of %s: %w", h.Name, err)
	}
	cure := ""
	if shallow, _ := git.Run(ctx, dir, "rev-parse", "--is-shallow-repository"); shallow == "true" && len(h.Commits) < limit {
		cure = "; the clone is shallow, and `git fetch --unshallow` gets more"
	}
	h.Arrivals += cure
	h.Commits = slices.DeleteFunc(h.Commits, func(c Commit) bool { return len(c.Diff.Paths) == 0 })
	if len(h.Commits) == 0 {
		return nil, fmt.Errorf("%s has nothing to replay: that takes a commit that has a parent and changes a file%s", h.Name, cure)
	}
	return h, nil
}

// locate finds the top of a repository, since git would diff only what is below a subdirectory.
func locate(ctx context.Context, path string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	remote := git.NewRemote(path, here)
	dir, local := remote.Path()
	if !local {
		return "", fmt.Errorf("%s is not on this machine: clone it, and give the clone's path", remote)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory: give the path of a git repository", dir)
	}
	if top, ok := remote.WorkingClone(ctx); ok {
		return top, nil
	}
	if _, err := git.Run(ctx, dir, "rev-parse", "--git-dir"); err != nil {
		return "", fmt.Errorf("%s is not a git repository that can be used: %w", dir, err)
	}
	return dir, nil
}

func findTip(ctx context.Context, dir, branch string) (string, queue.Commit, error) {
	if branch == "" {
		return git.At(dir).Trunk(ctx, "")
	}
	for _, prefix := range []string{git.BranchPrefix, "", "refs/remotes/origin/"} {
		if tip, err := git.Run(ctx, dir, "rev-parse", "--quiet", "--verify", "--end-of-options", prefix+branch+"^{commit}"); err == nil {
			return branch, queue.Commit(tip), nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", "", err
	}
	return "", "", fmt.Errorf("the repository %s has no branch %q: check the spelling of --branch", dir, branch)
}

// read uses only plumbing, which the user's log and diff settings do not change.
func (h *History) read(ctx context.Context, dir string, tip queue.Commit, limit int) error {
	out, err := git.Run(ctx, dir, "rev-list", "--first-parent", "--reverse", "--max-count="+strconv.Itoa(limit),
		"--no-commit-header", "--format=%H%x00%P%x00%ct%x00"+authorFormat, string(tip), "--")
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.SplitN(line, "\x00", 4)
		// A root, or the edge of a shallow clone, would seem to add every file.
		if len(fields) < 4 || fields[1] == "" {
			continue
		}
		parents := strings.Fields(fields[1])
		c := Commit{Author: fields[3], Diff: git.Diff{From: queue.Commit(parents[0]), To: queue.Commit(fields[0])}}
		c.Date, _ = strconv.ParseInt(fields[2], 10, 64) // a date that git cannot read is one more skewed date
		if len(parents) > 1 {
			c.merged = queue.Commit(parents[1])
		}
		h.Commits = append(h.Commits, c)
	}
	if err := h.readMergedAuthors(ctx, dir); err != nil {
		return err
	}
	return h.readDiffs(ctx, dir)
}

const authorFormat = "%aN <%aE>"

// readMergedAuthors credits a merge to whoever wrote the branch, not to whoever pressed the button.
func (h *History) readMergedAuthors(ctx context.Context, dir string) error {
	var heads bytes.Buffer
	for _, c := range h.Commits {
		if c.merged != "" {
			fmt.Fprintln(&heads, c.merged)
		}
	}
	out, err := feed(ctx, dir, &heads, "rev-list", "--no-walk", "--no-commit-header", "--format=%H "+authorFormat, "--stdin")
	authors := map[queue.Commit]string{}
	for line := range strings.SplitSeq(out, "\n") {
		if id, author, ok := strings.Cut(line, " "); ok {
			authors[queue.Commit(id)] = author
		}
	}
	for i, c := range h.Commits {
		if author, ok := authors[c.merged]; ok {
			h.Commits[i].Author = author
		}
	}
	return err
}

func (h *History) readDiffs(ctx context.Context, dir string) error {
	var pairs bytes.Buffer
	diffs := map[string]*git.Diff{}
	for i := range h.Commits {
		d := &h.Commits[i].Diff
		diffs[string(d.To)] = d
		fmt.Fprintln(&pairs, d.To, d.From)
	}
	out, err := feed(ctx, dir, &pairs, "diff-tree", "--stdin", "-r", "-z", "--numstat", "--no-renames", "--ignore-submodules=none")
	// Each commit's id is followed by its files, as "ADDED\tDELETED\tPATH".
	var d *git.Diff
	for entry := range strings.SplitSeq(out, "\x00") {
		if columns := strings.SplitN(entry, "\t", 3); len(columns) < 3 {
			d = diffs[entry]
		} else if d != nil {
			// A binary file's counts are "-", which reads as 0.
			added, _ := strconv.Atoi(columns[0])
			deleted, _ := strconv.Atoi(columns[1])
			d.Paths, d.Lines = append(d.Paths, columns[2]), d.Lines+added+deleted
		}
	}
	return err
}

// feed runs git on some input, unless there is none.
func feed(ctx context.Context, dir string, input *bytes.Buffer, args ...string) (string, error) {
	if input.Len() == 0 {
		return "", nil
	}
	var stderr strings.Builder
	cmd := git.Command(ctx, dir, args...)
	cmd.Stdin, cmd.Stderr = input, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}
