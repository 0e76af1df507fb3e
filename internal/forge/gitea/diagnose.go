package gitea

import (
	"context"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/interlock/interlock/internal/forge"
)

// diagnosis gathers findings. Its checks give an error only when the forge could not be asked.
type diagnosis struct {
	*adapter
	needs    forge.Needs
	repo     *repository
	findings []forge.Finding
}

func (d *diagnosis) fine(text string) { d.found(forge.Fine, text, "") }

func (d *diagnosis) found(level forge.Level, text, fix string) {
	d.findings = append(d.findings, forge.Finding{Level: level, Text: text, Fix: fix})
}

func (d *diagnosis) admin() bool { return d.repo.Permissions != nil && d.repo.Permissions.Admin }

const (
	fixToken = "Make a token with the scopes write:repository, write:issue, read:user and read:organization."
	fixAdmin = "Add the queue's account as an Administrator, under the repository's Settings > Collaborators."
)

func (a *adapter) Diagnose(ctx context.Context, needs forge.Needs) ([]forge.Finding, error) {
	repo, err := a.repository(ctx)
	d := &diagnosis{adapter: a, needs: needs, repo: repo}
	if refused(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMovedPermanently) {
		d.found(forge.Fault, "The token failed at "+err.Error()+".", "Check the forge's url, repo and token, and that the queue's account is a collaborator.")
		return d.findings, nil
	}
	if err != nil {
		return nil, err
	}
	if repo.Archived || !repo.HasPullRequests {
		d.found(forge.Fault, a.settings.Repo+" takes no pull requests.", "Unarchive it and enable pull requests, in its Settings.")
		return d.findings, nil
	}
	for _, check := range []func(context.Context) error{d.scopes, d.account, d.trunk, d.label, d.webhook} {
		if err := check(ctx); err != nil {
			return d.findings, err
		}
	}
	return d.findings, nil
}

// scopes edits what cannot exist, since a token may not read its own scopes, and they are checked first.
func (d *diagnosis) scopes(ctx context.Context) error {
	_, user := d.selfID(ctx)
	_, _, issue := d.client(ctx).EditIssueComment(d.owner, d.name, 0, sdk.EditIssueCommentOption{Body: "-"})
	_, _, repo := d.client(ctx).EditPullRequest(d.owner, d.name, 0, sdk.EditPullRequestOption{})
	var lacking []string
	for scope, err := range map[string]error{"read:user": user, "write:issue": issue, "write:repository": repo} {
		if refused(err, http.StatusForbidden) {
			lacking = append(lacking, scope)
		} else if err != nil && !refused(err, http.StatusNotFound) {
			return failed(err, "trying the scope %s", scope)
		}
	}
	if slices.Sort(lacking); len(lacking) > 0 {
		d.found(forge.Fault, "The token lacks "+strings.Join(lacking, " and ")+".", fixToken)
	} else {
		d.fine("The token may write to the repository and its pull requests.")
	}
	return nil
}

func (d *diagnosis) account(ctx context.Context) error {
	teams, _, err := d.client(ctx).GetRepoTeams(d.owner, d.name)
	personal := refused(err, http.StatusMethodNotAllowed)
	switch {
	case err != nil && !personal:
		return failed(err, "listing the repository's teams")
	case d.admin():
		d.fine("The queue's account is an administrator of " + d.settings.Repo + ".")
	case d.repo.Permissions == nil || !d.repo.Permissions.Push:
		d.found(forge.Fault, "The queue's account may not write to "+d.settings.Repo+".", fixAdmin)
	case personal:
		d.found(forge.Warning, "The queue's account is no administrator, so it can serve only branches that are not protected.", fixAdmin)
	default:
		d.found(forge.Fault, "The queue's account is no administrator, so it may not ask who has write access.", fixAdmin)
	}
	for _, team := range slices.DeleteFunc(teams, func(t *sdk.Team) bool { return !writesByUnit(t) }) {
		if err := d.seeTeam(ctx, team); refused(err, http.StatusForbidden, http.StatusNotFound) {
			d.found(forge.Fault, "The team "+team.Name+" may write, but the queue cannot see who is in it, so their commands fail.",
				"Add the queue's account to that team, and give its token the scope read:organization.")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d *diagnosis) label(ctx context.Context) error {
	if d.needs.Label == "" {
		return nil
	}
	labels, err := all(func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return d.client(ctx).ListRepoLabels(d.owner, d.name, sdk.ListLabelsOptions{ListOptions: page})
	})
	if err != nil && !refused(err, http.StatusForbidden) {
		return failed(err, "listing the labels")
	}
	shared, err := all(func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return d.client(ctx).ListOrgLabels(d.owner, sdk.ListOrgLabelsOptions{ListOptions: page})
	})
	if err != nil && !refused(err, http.StatusForbidden, http.StatusNotFound) {
		return failed(err, "listing the organization's labels")
	}
	if name := string(d.needs.Label); slices.ContainsFunc(append(labels, shared...), func(l *sdk.Label) bool { return l.Name == name }) {
		d.fine("The label " + name + " exists.")
	} else {
		d.found(forge.Warning, "The label "+name+" was not found, so only comments can queue a pull request.", "Create it under Issues > Labels.")
	}
	return nil
}

func (d *diagnosis) webhook(ctx context.Context) error {
	if d.needs.WebhookPath == "" {
		return nil
	}
	hooks, err := all(func(page sdk.ListOptions) ([]*sdk.Hook, *sdk.Response, error) {
		return d.client(ctx).ListRepoHooks(d.owner, d.name, sdk.ListHooksOptions{ListOptions: page})
	})
	if refused(err, http.StatusForbidden) {
		d.found(forge.Warning, "The webhooks could not be checked, since the queue's account may not list them.", fixAdmin)
		return nil
	}
	if err != nil {
		return failed(err, "listing the webhooks")
	}
	i := slices.IndexFunc(hooks, func(h *sdk.Hook) bool { return h.Active && strings.HasSuffix(h.Config["url"], d.needs.WebhookPath) })
	switch {
	case i < 0:
		d.found(forge.Warning, "The repository has no active webhook to "+d.needs.WebhookPath+", so the queue may learn of changes only by polling.",
			"Add one under Settings > Webhooks, with the queue's secret, for all events.")
	case hooks[i].Config["content_type"] != "json" || !slices.Contains(hooks[i].Events, "pull_request") || !slices.Contains(hooks[i].Events, "pull_request_comment"):
		d.found(forge.Warning, "The webhook does not send pull requests and their comments as JSON.", "Set it to application/json, for all events.")
	default:
		d.fine("A webhook is sent to " + d.needs.WebhookPath + ".")
	}
	return nil
}
