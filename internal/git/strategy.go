package git

import (
	"context"
	"maps"
	"slices"

	"github.com/interlock/interlock/internal/queue"
)

// draft is a commit that is yet to be written.
type draft struct {
	tree queue.Commit
	// merges is a second parent. A commit that has one is authored by the queue.
	merges  queue.Commit
	author  string // with its date
	message string
}

// draft works out the commits that a request becomes, and the tree that
// `git merge` gives. Under every strategy the last commit has that tree.
func (c Composition) draft(ctx context.Context, r *queue.Request) ([]draft, queue.Commit, error) {
	c, err := c.absorb(ctx, r)
	if err != nil {
		return nil, "", err
	}
	fresh, bases := c.history.walk(r.Head, c.had)
	if len(fresh) == 0 {
		return nil, c.at.tree, nil
	}
	if len(bases) == 0 {
		return nil, c.at.tree, &ApplyError{Reason: queue.Unsupported,
			Detail: "unrelated histories: it shares no commit with the trunk; branch from the trunk instead, or deepen the clone if it is shallow"}
	}
	result := merged{tree: fresh[len(fresh)-1].tree, clean: true}
	if !slices.Contains(bases, c.at.commit) || len(bases) > 1 {
		if result, err = c.mirror.merge(ctx, c.at.tree, bases, r.Head); err != nil {
			return nil, "", err
		}
	}
	switch {
	case !result.clean:
		return nil, result.tree, &ApplyError{Reason: queue.MergeConflict, Paths: result.conflicts}
	case result.tree == c.at.tree:
		return nil, result.tree, nil
	case r.Strategy == queue.Merge:
		return []draft{{tree: result.tree, merges: r.Head, message: mergeMessage(r)}}, result.tree, nil
	case r.Strategy == queue.Squash:
		return []draft{squash(fresh, result.tree, givenMessage(r))}, result.tree, nil
	case len(fresh) == 1 && len(fresh[0].parents) == 1:
		return []draft{squash(fresh, result.tree, "")}, result.tree, nil
	}
	drafts, err := c.rebase(ctx, fresh, result.tree)
	return drafts, result.tree, err
}

// absorb takes in the requests below this one whose changes the trunk already has.
// They land with no commit, so nothing else tells git to merge from their heads,
// and whatever this request undoes of them would be lost.
func (c Composition) absorb(ctx context.Context, r *queue.Request) (Composition, error) {
	fresh, _ := c.history.walk(r.Head, c.had)
	for _, own := range fresh {
		if !slices.Contains(r.HeadsBelow, own.id) {
			continue
		}
		_, bases := c.history.walk(own.id, c.had)
		if len(bases) == 0 {
			break
		}
		result, err := c.mirror.merge(ctx, c.at.tree, bases, own.id)
		if err != nil || !result.clean || result.tree != c.at.tree {
			return c, err
		}
		c.had = maps.Clone(c.had)
		c.had[own.id] = true
	}
	return c, nil
}

// squash makes one commit of a branch, by the first commit's author.
func squash(fresh []*commit, tree queue.Commit, message string) draft {
	head := fresh[len(fresh)-1]
	commits := slices.DeleteFunc(slices.Clone(fresh), func(c *commit) bool { return len(c.parents) > 1 })
	if len(commits) == 0 {
		commits = []*commit{head}
	}
	first := commits[0]
	return draft{tree: tree, author: first.author + " " + first.date, message: squashMessage(commits, head.id, message)}
}

// rebase replays a branch's commits one by one, as `git rebase` does: it leaves
// out merges, and commits that have become empty.
func (c Composition) rebase(ctx context.Context, fresh []*commit, want queue.Commit) ([]draft, error) {
	unsupported := func(why string) error {
		return &ApplyError{Reason: queue.Unsupported, Detail: "it cannot be rebased, because " + why +
			"; rebase it yourself, or land it with the merge or squash strategy"}
	}
	var drafts []draft
	var last *commit
	tree := c.at.tree
	for _, own := range fresh {
		if len(own.parents) == 0 {
			return nil, unsupported("it merges in an unrelated history")
		}
		if len(own.parents) > 1 {
			continue
		}
		parent, result := c.history.own[own.parents[0]], merged{tree: own.tree, clean: true}
		if parent == nil || parent.tree != tree {
			var err error
			if result, err = c.mirror.merge(ctx, tree, own.parents, own.id); err != nil {
				return nil, err
			}
		}
		if !result.clean {
			return nil, &ApplyError{Reason: queue.MergeConflict, Paths: result.conflicts}
		}
		if alwaysEmpty := parent != nil && parent.tree == own.tree; result.tree != tree || alwaysEmpty {
			tree, last = result.tree, own
			drafts = append(drafts, draft{tree: tree, author: own.author + " " + own.date, message: plain(own.message)})
		}
	}
	if tree != want {
		return nil, unsupported("its commits, one by one, give other files than merging it does (a merge commit in it may hold changes of its own)")
	}
	drafts[len(drafts)-1].message = last.messageNaming(fresh[len(fresh)-1].id)
	return drafts, nil
}
