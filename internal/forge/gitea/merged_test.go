package gitea

import (
	"errors"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/gittest"
	"github.com/interlock/interlock/internal/queue"
)

// pushAsQueue pushes through the proxy, with the adapter's login.
func (w *world) pushAsQueue(address, refspec string) {
	user, password, err := w.forge.Login(w.t.Context())
	must(0, err)(w.t)
	helper := "credential.helper=!f() { echo username=" + user + "; echo password=" + password + "; }; f"
	w.clone.Git("-c", helper, "push", "--quiet", address, refspec)
}

func (w *world) squash() queue.Commit {
	return w.clone.Commit("Squash", gittest.Files{"a": "a"})
}

func (w *world) address() string { return w.Settings().URL + "/" + w.Settings().Repo + ".git" }

func TestASquashShowsAsMerged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		allow, detect, unlisted, rewrite bool
		needsHead                        bool
		obstacle                         string
	}{
		"told":                          {allow: true},
		"both":                          {allow: true, detect: true},
		"detected":                      {detect: true, needsHead: true, rewrite: true},
		"not rewritten, so undetected":  {detect: true, needsHead: true, obstacle: "allow_manual_merge"},
		"neither":                       {obstacle: "allow_manual_merge"},
		"not on the allowlist":          {allow: true, unlisted: true, obstacle: "merge allowlist"},
		"not on the list, but detected": {allow: true, detect: true, unlisted: true, needsHead: true, rewrite: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.ManualMerges(c.allow, c.detect)
			w.Protect("main", forgetest.Rules{Approvals: 1})
			w.editRule(object{"enable_merge_whitelist": c.unlisted, "merge_whitelist_usernames": []forgetest.Person{owner}})
			n := w.open("a", "a")
			pull, landing := w.pull(n), w.squash()
			equal(t, "NeedsHead", pull.NeedsHead, c.needsHead)
			if c.rewrite {
				w.pushAsQueue(w.address(), "+main:a")
			}
			w.pushAsQueue(w.address(), "main")
			err := w.forge.MarkMerged(t.Context(), pull, landing)
			if c.obstacle != "" {
				equal(t, "unmarkable", errors.Is(err, forge.ErrUnmarkable), true)
				says(t, err, c.obstacle)
				return
			}
			must(0, err)(t)
			w.eventually("it to show as merged", func() bool { return w.pull(n).State == forge.Merged })
			equal(t, "marking it again", w.forge.MarkMerged(t.Context(), pull, landing), nil)
			equal(t, "closing it", w.forge.Edit(t.Context(), n, forge.Edit{Close: true}), nil)
		})
	}
}

func TestASlowHostShowsTheMergeLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Configure(forgetest.Options{SlowToMerge: true, DeleteBranches: true})
	n := w.open("a", "a")
	landing := w.squash()
	w.pushAsQueue(w.address(), "main")
	equal(t, "the trunk", (&gittest.Repo{T: t, Dir: w.Dir()}).Rev("main"), landing)
	must(0, w.forge.MarkMerged(t.Context(), w.pull(n), landing))(t)
	equal(t, "while slow", w.View(n).State, forge.Open)
	equal(t, "DeleteBranch", w.pull(n).DeleteBranch, true)
	w.Configure(forgetest.Options{})
	equal(t, "afterwards", w.View(n).State, forge.Merged)
}
