package gitlab

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"
)

// buildBranch has the shape of the branches that builds are pushed to.
const buildBranch = "interlock/queue/1/4b825dc642cb6eb9a060e54bf8d69288fbee4904"

func (d *diagnosis) trunk(ctx context.Context) error {
	name := d.needs.Trunk
	branch, _, err := d.api.Branches.GetBranch(d.Repo, name, gl.WithContext(ctx))
	allow := fmt.Sprintf(`In Settings > Repository > Protected branches, put the token's account or role in "Allowed to push and merge" for %s.`, name)
	switch {
	case absent(err):
		d.fault(fmt.Sprintf("There is no branch %s.", name), "Push it, or name another trunk.")
	case err != nil:
		return d.failed(err, "read the branch "+name)
	case !branch.CanPush && d.needs.DryRun:
		d.fine(fmt.Sprintf("The token may not push %s, which a dry run does not need.", name))
	case !branch.CanPush:
		d.fault(fmt.Sprintf("The token may not push %s.", name), allow)
	case !branch.Protected || branch.DevelopersCanPush || branch.DevelopersCanMerge:
		d.warn(fmt.Sprintf("Developers can change %s without the queue.", name), "Restrict it in Settings > Repository > Protected branches.")
	default:
		d.fine(fmt.Sprintf("%s is protected, and the token may push it.", name))
	}
	return nil
}

func (d *diagnosis) buildBranches(ctx context.Context) error {
	if !d.needs.Checks {
		return nil
	}
	rules, err := all(ctx, func(o options) ([]*gl.ProtectedBranch, *gl.Response, error) {
		return d.api.ProtectedBranches.ListProtectedBranches(d.Repo, &gl.ListProtectedBranchesOptions{ListOptions: fullPages}, o...)
	})
	const fix = "Let no rule in Settings > Repository > Protected branches match interlock/*."
	if withheld(err) {
		d.warn("The protected branches could not be checked.", fix)
		return nil
	}
	for _, rule := range rules {
		wildcard := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(rule.Name), `\*`, ".*") + "$")
		if strings.HasPrefix(rule.Name, "interlock/") || wildcard.MatchString(buildBranch) {
			d.fault(fmt.Sprintf("The rule %s protects the builds' branches, so they get protected variables and git cannot delete them.", rule.Name), fix)
		}
	}
	return d.failed(err, "list protected branches")
}

func (d *diagnosis) pushRules(ctx context.Context) error {
	rules, _, err := d.api.Projects.GetProjectPushRules(d.Repo, gl.WithContext(ctx))
	if withheld(err) || err == nil && rules == nil { // the free tier has none
		return nil
	}
	if err != nil {
		return d.failed(err, "read the push rules")
	}
	if rules.RejectUnsignedCommits && !d.needs.Signs {
		d.fault("A push rule rejects unsigned commits.", "Set sign in the queue's config.")
	}
	if rules.CommitCommitterCheck || rules.CommitCommitterNameCheck {
		d.warn("A push rule takes only the pusher's own commits, and the queue pushes other people's.", "Turn it off in Settings > Repository > Push rules.")
	}
	if rules.CommitMessageRegex != "" || rules.RejectNonDCOCommits {
		d.warn("A push rule checks commit messages, the queue's own too.", "Run interlock doctor --ci, and make the squash message fit the rule.")
	}
	if names, err := regexp.Compile(rules.BranchNameRegex); err == nil && d.needs.Checks && !names.MatchString(buildBranch) {
		d.fault("A push rule rejects the names of the builds' branches.", "Add |^interlock/ to the branch name in Settings > Repository > Push rules.")
	}
	return nil
}
