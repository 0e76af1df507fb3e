package gitlab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

const expiryNotice = 30 * 24 * time.Hour

// diagnosis gathers findings. A check returns an error only if GitLab did not answer it.
type diagnosis struct {
	*project
	needs    forge.Needs
	findings []forge.Finding
}

func (d *diagnosis) fine(text string) {
	d.findings = append(d.findings, forge.Finding{Level: forge.Fine, Text: text})
}

func (d *diagnosis) warn(text, fix string) {
	d.findings = append(d.findings, forge.Finding{Level: forge.Warning, Text: text, Fix: fix})
}

func (d *diagnosis) fault(text, fix string) {
	d.findings = append(d.findings, forge.Finding{Level: forge.Fault, Text: text, Fix: fix})
}

func (p *project) Diagnose(ctx context.Context, needs forge.Needs) ([]forge.Finding, error) {
	d := &diagnosis{project: p, needs: needs}
	for _, check := range []func(context.Context) error{d.projectSettings, d.token, d.role, d.trunk, d.buildBranches, d.pushRules, d.label, d.webhook} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	return d.findings, nil
}

func (d *diagnosis) projectSettings(ctx context.Context) error {
	settings, err := d.settings(ctx)
	if err != nil {
		return err
	}
	if settings.Archived {
		d.fault("The project is archived.", "Unarchive it in Settings > General > Advanced.")
	}
	if settings.BuildsAccessLevel == gl.DisabledAccessControl {
		d.fault("CI/CD is off, so the project can hold no pipelines or statuses.", "Turn on CI/CD in Settings > General > Visibility.")
	}
	if settings.MergeTrainsEnabled {
		d.warn("Merge trains are on, and each of their merges makes the queue build again.", "Turn them off in Settings > Merge requests.")
	}
	if settings.MergeMethod == gl.FastForwardMerge && d.needs.Strategy == queue.Merge {
		d.warn("The project keeps a linear history, but the queue makes merge commits.", "Set strategy to squash or rebase.")
	}
	if d.needs.Strategy != queue.Merge && !d.needs.Rewrites {
		d.warn("Merge requests will show as closed, since their own commits do not land.", "Set rewrite_branches to true, or strategy to merge.")
	}
	return nil
}

func (d *diagnosis) token(ctx context.Context) error {
	token, _, err := d.api.PersonalAccessTokens.GetSinglePersonalAccessToken(gl.WithContext(ctx))
	const fix = "Use a token with the scopes api and write_repository."
	switch {
	case err != nil && !withheld(err):
		return d.failed(err, "read the token's scopes")
	case err != nil || len(token.GranularScopes) > 0:
		d.warn("The token's scopes could not be checked.", fix)
	case !slices.Contains(token.Scopes, "api"):
		d.fault("The token lacks the scope api.", fix)
	case token.ExpiresAt != nil && time.Until(time.Time(*token.ExpiresAt)) < expiryNotice:
		d.warn(fmt.Sprintf("The token expires on %s.", token.ExpiresAt), "Rotate it before then.")
	default:
		d.fine("The token has the scope api.")
	}
	return nil
}

func (d *diagnosis) role(ctx context.Context) error {
	self, err := d.account(ctx)
	if err != nil {
		return err
	}
	switch writes, err := d.CanWrite(ctx, forge.User{ID: self, Login: "the token's account"}); {
	case err != nil:
		return err
	case writes:
		d.fine("The token's account is at least a Developer.")
	default:
		d.fault("The token's account is not a Developer or above in the project.", "Give it the role Maintainer.")
	}
	return nil
}

func (d *diagnosis) label(ctx context.Context) error {
	if d.needs.Label == "" {
		return nil
	}
	switch _, _, err := d.api.Labels.GetLabel(d.Repo, string(d.needs.Label), gl.WithContext(ctx)); {
	case err == nil:
		d.fine(fmt.Sprintf("The label %s exists.", d.needs.Label))
	case absent(err):
		d.warn(fmt.Sprintf("There is no label %s.", d.needs.Label), "Create it in Manage > Labels.")
	default:
		return d.failed(err, "read the label")
	}
	return nil
}

func (d *diagnosis) webhook(ctx context.Context) error {
	if d.needs.WebhookPath == "" {
		return nil
	}
	hooks, err := all(ctx, func(o options) ([]*gl.ProjectHook, *gl.Response, error) {
		return d.api.Projects.ListProjectHooks(d.Repo, &gl.ListProjectHooksOptions{ListOptions: fullPages}, o...)
	})
	const fix = "In Settings > Webhooks, send it push, comment, merge request and pipeline events, with the secret token."
	switch i := slices.IndexFunc(hooks, func(h *gl.ProjectHook) bool { return strings.HasSuffix(h.URL, d.needs.WebhookPath) }); {
	case withheld(err):
		d.warn("The webhook could not be checked, which takes the role Maintainer.", fix)
	case err != nil:
		return d.failed(err, "list webhooks")
	case i < 0:
		d.warn(fmt.Sprintf("No webhook of the project ends in %s, so news may wait for a poll.", d.needs.WebhookPath), fix)
	case strings.Contains(hooks[i].AlertStatus, "disabled"):
		d.warn("GitLab has disabled the webhook after failed deliveries.", "Make its address reachable, then test it in Settings > Webhooks.")
	case !hooks[i].PushEvents || !hooks[i].NoteEvents || !hooks[i].MergeRequestsEvents || !hooks[i].PipelineEvents:
		d.warn("The webhook leaves out events that the queue uses.", fix)
	default:
		d.fine("The webhook is set up.")
	}
	return nil
}
