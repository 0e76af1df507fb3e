package gitea

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/interlock/interlock/internal/forge"
)

func writes(mode sdk.AccessMode) bool {
	return mode == sdk.AccessModeWrite || mode == sdk.AccessModeAdmin || mode == sdk.AccessModeOwner
}

// CanWrite cannot rest on the user's permission alone. Only an administrator may ask for it, and it
// leaves out what a team grants unit by unit, which is how the web pages make teams.
func (a *adapter) CanWrite(ctx context.Context, user forge.User) (bool, error) {
	if user.ID <= 0 { // a deleted account, or Actions
		return false, nil
	}
	can, err := a.canWrite(ctx, user)
	return can, failed(err, "asking whether %s may write", user.Login)
}

func (a *adapter) canWrite(ctx context.Context, user forge.User) (bool, error) {
	client := a.client(ctx)
	access, _, err := client.CollaboratorPermission(a.owner, a.name, user.Login)
	told := err == nil && access != nil
	if err != nil && !refused(err, http.StatusForbidden, http.StatusNotFound) {
		return false, err
	}
	if told && writes(access.Permission) {
		return true, nil
	}

	// Every writer can be assigned. In an organization, so can some who only read.
	assignees, _, err := client.GetAssignees(a.owner, a.name)
	if err != nil || !slices.ContainsFunc(assignees, func(u *sdk.User) bool { return u.ID == user.ID }) {
		return false, err
	}
	teams, _, err := client.GetRepoTeams(a.owner, a.name)
	if refused(err, http.StatusMethodNotAllowed) { // a person owns the repository
		return true, nil
	}
	if err != nil {
		return false, err
	}

	var doubt error
	for _, team := range slices.DeleteFunc(teams, func(t *sdk.Team) bool { return !writesByUnit(t) && (told || !writes(t.Permission)) }) {
		if err := a.seeTeam(ctx, team); refused(err, http.StatusForbidden, http.StatusNotFound) {
			doubt = fmt.Errorf("%w: %w", forge.ErrRefused, err)
			continue
		} else if err != nil {
			return false, err
		}
		if _, _, err := client.GetTeamMember(team.ID, user.Login); !refused(err, http.StatusNotFound) {
			return err == nil, err
		}
	}
	if !told {
		return false, fmt.Errorf("%w to tell any but an administrator of %s, which the queue's account is not", forge.ErrRefused, a.settings.Repo)
	}
	return false, doubt
}

// writesByUnit reports whether a team may push, though its members' permission does not show it.
func writesByUnit(team *sdk.Team) bool {
	return !writes(team.Permission) && writes(sdk.AccessMode(team.UnitsMap[string(sdk.RepoUnitCode)]))
}

// seeTeam tells "no member" from "none of your business", for both of which Gitea has a 404.
func (a *adapter) seeTeam(ctx context.Context, team *sdk.Team) error {
	_, _, err := a.client(ctx).GetTeam(team.ID)
	return failed(err, "reading the team %s, which takes membership of it and the scope read:organization", team.Name)
}
