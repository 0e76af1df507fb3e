package git

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/queue"
)

// scaffoldIdent is on the commits that only carry a tree into a merge. It is
// dated late, since git looks for merge bases newest first.
const scaffoldIdent = "Interlock <interlock@localhost> 4102444799 +0000"

// merged is the outcome of merging two trees.
type merged struct {
	// tree holds conflict markers unless clean.
	tree      queue.Commit
	clean     bool
	conflicts []string
	// mentioned is the paths that took more than picking one side.
	mentioned []string
}

// merge applies to a tree what head changed since the bases.
func (m *Mirror) merge(ctx context.Context, tree queue.Commit, bases []queue.Commit, head queue.Commit) (merged, error) {
	// Before 2.40, merge-tree cannot be told its base. A commit of our tree whose
	// parents are the bases leaves it no other choice.
	ours, err := m.store(ctx, commitText(tree, bases, scaffoldIdent, scaffoldIdent, ""))
	if err != nil {
		return merged{}, err
	}
	result, err := m.mergeTree(ctx, ours, head, "")
	if err != nil || len(result.mentioned) == 0 {
		return result, err
	}

	// `git merge` obeys the work tree's .gitattributes. Give it one that holds only those.
	attributes, err := m.attributeFiles(ctx, tree, result.mentioned)
	if err != nil || len(attributes) == 0 {
		return result, err
	}
	dir, err := os.MkdirTemp(m.Dir, "attributes-")
	if err != nil {
		return merged{}, err
	}
	defer os.RemoveAll(dir)
	for name, content := range attributes {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return merged{}, err
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			return merged{}, err
		}
	}
	return m.mergeTree(ctx, ours, head, dir)
}

func (m *Mirror) mergeTree(ctx context.Context, ours, theirs queue.Commit, workTree string) (merged, error) {
	cmd := m.command(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--messages", string(ours), string(theirs))
	if workTree != "" {
		cmd.Dir, cmd.Env = workTree, append(cmd.Env, "GIT_WORK_TREE="+workTree)
	}
	out, err := output(cmd)
	// Status 1 is also an unknown commit, but then there is no tree.
	if err != nil && (!exitedWith(err, 1) || out == "") {
		return merged{}, err
	}
	names, messages, _ := strings.Cut(out, "\x00\x00")
	fields := nulFields(names)
	result := merged{tree: queue.Commit(fields[0]), clean: err == nil, conflicts: fields[1:]}
	// Each message is a count, that many paths, a kind and a sentence.
	for rest := nulFields(messages); len(rest) > 0; {
		n, err := strconv.Atoi(rest[0])
		if err != nil || len(rest) < n+3 {
			break // advice on submodules follows the messages, as plain text
		}
		result.mentioned, rest = append(result.mentioned, rest[1:n+1]...), rest[n+3:]
	}
	if !result.clean && len(result.conflicts) == 0 {
		result.conflicts = result.mentioned
	}
	return result, nil
}

// attributeFiles reads the .gitattributes files of a tree that bear on the paths.
func (m *Mirror) attributeFiles(ctx context.Context, tree queue.Commit, paths []string) (map[string]string, error) {
	wanted := map[string]bool{}
	for _, p := range paths {
		for filepath.IsLocal(p) && p != "." {
			p = path.Dir(p)
			wanted[path.Join(p, ".gitattributes")] = true
		}
	}
	out, err := m.run(ctx, "", append([]string{"ls-tree", "-z", string(tree), "--"}, slices.Sorted(maps.Keys(wanted))...)...)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, entry := range nulFields(out) {
		details, name, _ := strings.Cut(entry, "\t")
		if f := strings.Fields(details); wanted[name] && strings.HasPrefix(f[0], "100") {
			if files[name], err = m.run(ctx, "", "cat-file", "blob", f[2]); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}
