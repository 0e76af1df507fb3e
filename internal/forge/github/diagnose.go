package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// examination is one call of Diagnose.
type examination struct {
	*adapter
	needs    forge.Needs
	findings []forge.Finding
}

func (e *examination) find(level forge.Level, text, fix string) {
	e.findings = append(e.findings, forge.Finding{Level: level, Text: text, Fix: fix})
}

func refused(err error) bool {
	return answered(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound)
}

func (a *adapter) Diagnose(ctx context.Context, needs forge.Needs) ([]forge.Finding, error) {
	e := &examination{adapter: a, needs: needs}
	for _, step := range []func(context.Context) error{e.rights, e.trunk, e.ci, e.label, e.webhook} {
		err := step(ctx)
		if refused(err) {
			e.find(forge.Fault, fmt.Sprintf("GitHub refused a call: %v.", err),
				"Check the names of the repository and the trunk, and that the token is valid, or the App installed, with the rights in docs/github.md.")
			return e.findings, nil
		} else if err != nil {
			return nil, err
		}
	}
	if needs.Strategy != queue.Merge && !needs.Rewrites {
		e.find(forge.Warning, "Pull requests will show as closed, not merged, since their branches may not be rewritten.",
			"Set rewrite_branches: true, or use the strategy merge.")
	}
	return e.findings, nil
}

func (e *examination) rights(ctx context.Context) error {
	repository, response, err := e.client.Repositories.Get(ctx, e.owner, e.name)
	if err != nil {
		return err
	}
	self, err := e.self(ctx)
	if err != nil {
		return err
	}
	if repository.GetArchived() {
		e.find(forge.Fault, "The repository is archived.", "Unarchive it.")
	}
	if e.app != nil {
		err = e.appRights(ctx)
	} else {
		e.tokenRights(self, repository, response.Header)
	}
	if err == nil && len(e.findings) == 0 {
		e.find(forge.Fine, fmt.Sprintf("%s can write to %s.", self, e.settings.Repo), "")
	}
	return err
}

func (e *examination) tokenRights(self string, repository *gh.Repository, header http.Header) {
	if !repository.GetPermissions().GetPush() {
		e.find(forge.Fault, fmt.Sprintf("%s cannot write to %s.", self, e.settings.Repo), "Give the account the role Write.")
	}
	if header.Values("X-OAuth-Scopes") == nil {
		e.find(forge.Warning, "GitHub does not tell the rights of a fine-grained token.", "Use an App, or a classic token with the scopes repo and workflow.")
		return
	}
	scopes := strings.Split(header.Get("X-OAuth-Scopes"), ", ")
	if !slices.Contains(scopes, "repo") && (repository.GetPrivate() || !slices.Contains(scopes, "public_repo")) {
		e.find(forge.Fault, "The token lacks the scope repo.", "Add it in the token's settings.")
	}
	if !slices.Contains(scopes, "workflow") {
		e.find(forge.Warning, "The token lacks the scope workflow, so no change to .github/workflows can land.", "Add it in the token's settings.")
	}
}

func (e *examination) appRights(ctx context.Context) error {
	grant, err := e.app.grant(ctx)
	if err != nil {
		return err
	}
	has := grant.GetPermissions()
	for _, right := range []struct {
		name, has, needs string
		level            forge.Level
	}{
		{"Contents", has.GetContents(), "write", forge.Fault},
		{"Pull requests", has.GetPullRequests(), "write", forge.Fault},
		{"Commit statuses", has.GetStatuses(), "write", forge.Fault},
		{"Checks", has.GetChecks(), "read", forge.Fault},
		{"Actions", has.GetActions(), "write", forge.Warning},
		{"Workflows", has.GetWorkflows(), "write", forge.Warning},
	} {
		if right.has != "write" && right.has != right.needs {
			e.find(right.level, fmt.Sprintf("The App lacks the permission %s: %s.", right.name, right.needs),
				"Add it in the App's settings, and accept the change in its installation.")
		}
	}
	return nil
}

func (e *examination) label(ctx context.Context) error {
	if e.needs.Label == "" {
		return nil
	}
	_, _, err := e.client.Issues.GetLabel(ctx, e.owner, e.name, url.PathEscape(string(e.needs.Label)))
	if answered(err, http.StatusNotFound) {
		e.find(forge.Warning, fmt.Sprintf("The label %s does not exist.", e.needs.Label), "Create it under Issues, Labels.")
		return nil
	}
	return err
}

func (e *examination) webhook(ctx context.Context) error {
	if e.needs.WebhookPath == "" {
		return nil
	}
	ours := func(config *gh.HookConfig) bool { return strings.HasSuffix(config.GetURL(), e.needs.WebhookPath) }
	if e.app != nil {
		config, _, err := e.app.client.Apps.GetHookConfig(ctx)
		if err != nil && !refused(err) {
			return fmt.Errorf("reading the App's webhook: %w", err)
		}
		if ours(config) {
			e.find(forge.Fine, "The App's webhook points at the queue.", "")
			return nil
		}
	}
	fix := fmt.Sprintf("Under Settings, Webhooks, see that an active one ends in %s and has the queue's secret.", e.needs.WebhookPath)
	hooks, err := collect(e.client.Repositories.ListHooksIter(ctx, e.owner, e.name, &gh.ListOptions{PerPage: pageSize}))
	i := slices.IndexFunc(hooks, func(h *gh.Hook) bool { return h.GetActive() && ours(h.GetConfig()) })
	switch {
	case refused(err):
		e.find(forge.Warning, "The webhook could not be checked, since only an admin may list webhooks.", fix)
	case err != nil:
		return fmt.Errorf("listing webhooks: %w", err)
	case i < 0:
		e.find(forge.Warning, "No webhook points at the queue, so it relies on polling.", fix)
	case hooks[i].GetConfig().GetSecret() == "":
		e.find(forge.Warning, "The webhook has no secret, so the queue ignores it.", fix)
	default:
		e.find(forge.Fine, "A webhook points at the queue.", "")
	}
	return nil
}
