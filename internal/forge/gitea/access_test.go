package gitea

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/forge/gitea/giteatest"
	"github.com/interlock/interlock/internal/queue"
)

func (w *world) canWrite(person forgetest.Person) (bool, error) {
	var user sdk.User
	must(0, json.Unmarshal(w.Call(person, http.MethodGet, "/user", nil), &user))(w.t)
	return w.forge.CanWrite(w.t.Context(), asUser(&user))
}

// team makes one for this repository alone, with access by unit, and gives its path.
func (w *world) team(code sdk.AccessMode, member forgetest.Person) string {
	var team sdk.Team
	must(0, json.Unmarshal(w.Call(owner, http.MethodPost, "/orgs/"+giteatest.Org+"/teams", object{
		"name": path.Base(w.Settings().Repo) + string(code), "units_map": object{"repo.code": code, "repo.pulls": "write"},
	}), &team))(w.t)
	at := fmt.Sprint("/teams/", team.ID)
	w.Call(owner, http.MethodPut, at+"/repos/"+w.Settings().Repo, nil)
	w.Call(owner, http.MethodPut, at+"/members/"+string(member), nil)
	return at
}

func TestCanWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Call(owner, http.MethodDelete, "collaborators/dev", nil)
	w.Call(owner, http.MethodDelete, "collaborators/renovate", nil)
	writers := w.team(sdk.AccessModeWrite, dev)
	w.team(sdk.AccessModeRead, forgetest.Robot)
	_, err := w.canWrite(dev)
	says(t, err, "membership")
	w.finds(w.forge, forge.Needs{}, forge.Fault, "cannot see who is in it")

	w.Call(owner, http.MethodPut, writers+"/members/interlock", nil)
	for person, want := range map[forgetest.Person]bool{owner: true, rex: true, dev: true, forgetest.Robot: false, stranger: false} {
		equal(t, string(person), must(w.canWrite(person))(t), want)
	}
	equal(t, "a deleted account", must(w.forge.CanWrite(t.Context(), forge.User{ID: -1, Login: "Ghost"}))(t), false)

	w.Grant(forgetest.Queue, sdk.AccessModeWrite)
	equal(t, "a stranger, to a writer", must(w.canWrite(stranger))(t), false)
	equal(t, "a team mate, to a writer", must(w.canWrite(dev))(t), true)
	_, err = w.canWrite(rex)
	says(t, err, "administrator")
}

func TestAWriterKnowsTheWritersOfAPersonsRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ForkURL()
	repo := "stranger/" + path.Base(w.Settings().Repo)
	for person, access := range map[forgetest.Person]string{forgetest.Queue: "write", dev: "write", rex: "read"} {
		w.Call(stranger, http.MethodPut, "/repos/"+repo+"/collaborators/"+string(person), object{"permission": access})
	}
	w.forge = w.with(func(s *forge.Settings) { s.Repo = repo })
	for person, want := range map[forgetest.Person]bool{stranger: true, dev: true, rex: false, owner: false} {
		equal(t, string(person), must(w.canWrite(person))(t), want)
	}
	w.finds(w.forge, forge.Needs{Label: "land"}, forge.Warning, "no administrator")
}

func (w *world) finds(f forge.Forge, needs forge.Needs, level forge.Level, texts ...string) {
	w.t.Helper()
	needs.Trunk = "main"
	findings, found := must(f.Diagnose(w.t.Context(), needs))(w.t), ""
	for _, finding := range findings {
		if finding.Level == level {
			found += finding.Text
		}
	}
	for _, text := range texts {
		if !strings.Contains(found, text) {
			w.t.Errorf("no %s has %q: %v", level, text, findings)
		}
	}
	if len(texts) == 0 && found != "" {
		w.t.Errorf("there should be no %s: %s", level, found)
	}
}

func TestDiagnose(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	needs := forge.Needs{Strategy: queue.Squash, Checks: true, Label: "land", WebhookPath: "/webhooks/main"}
	w.finds(w.forge, needs, forge.Warning, "not protected", "no active webhook")
	w.Protect("main", forgetest.Rules{Approvals: 1})
	w.Hook(w.Settings().URL+needs.WebhookPath, "secret")
	w.finds(w.forge, needs, forge.Warning)
	w.finds(w.forge, needs, forge.Fault)

	weak := w.Token(forgetest.Queue, "read:repository")
	w.finds(w.with(func(s *forge.Settings) { s.Token = weak }), needs, forge.Fault, "lacks read:user and write:issue and write:repository")
	w.finds(w.with(func(s *forge.Settings) { s.Token = "wrong" }), needs, forge.Fault, "401")

	w.Protect("main", forgetest.Rules{LockOut: true})
	w.editRule(object{"require_signed_commits": true, "enable_merge_whitelist": true})
	w.finds(w.forge, forge.Needs{DryRun: true}, forge.Fault)
	w.Protect("**", forgetest.Rules{})
	w.finds(w.forge, needs, forge.Fault, "may not push main", "signs none", "builds' branches")
	w.finds(w.forge, forge.Needs{Label: "ship"}, forge.Warning, "show as closed", "does not limit", "ship was not found")

	w.Grant(forgetest.Queue, sdk.AccessModeWrite)
	w.finds(w.forge, needs, forge.Fault, "who has write access", "every pull request will wait")
}
