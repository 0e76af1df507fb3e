package github

import (
	"context"
	"fmt"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/queue"
)

// sampleBuildBranch has the shape of a build's branch, for asking which rules would apply.
const sampleBuildBranch = "interlock/queue/1/base"

// barriers are the rules that refuse a plain push.
var barriers = []ruleType{pullRequestRule, statusChecksRule, updateRule, mergeQueueRule}

func (e *examination) trunk(ctx context.Context) error {
	trunk := e.needs.Trunk
	p, err := e.protection(ctx, trunk)
	if err != nil {
		return err
	}
	if !e.needs.DryRun {
		if err := e.bypasses(ctx, p.rules, barriers, trunk, "Add the queue's account to its bypass list, with Always allow."); err != nil {
			return err
		}
	}
	unknowable, err := e.unknowable(ctx, p.rules)
	if err != nil {
		return err
	}
	for _, name := range unknowable {
		fix := "Replace it with a required status check, or with code owners."
		if slices.Contains(commitRules, name) {
			fix = "Move it to a ruleset that the queue cannot bypass, so that GitHub applies it to the queue's push."
		}
		e.find(forge.Fault, fmt.Sprintf("The queue cannot evaluate the rule %s of %s, so every pull request will wait.", name, trunk), fix)
	}
	var classic classicRule
	if p.classic {
		if classic, err = e.classic(ctx); err != nil {
			return err
		}
	}
	if e.needs.Strategy == queue.Merge && (p.has(linearHistoryRule) || classic.RequiresLinearHistory) {
		e.find(forge.Fault, trunk+" must have a linear history, but the strategy is merge.", "Use squash or rebase.")
	}
	if !e.needs.Signs && (p.has(signaturesRule) || classic.RequiresSignatures) {
		e.find(forge.Fault, trunk+" takes only signed commits, but the queue does not sign.", "Set sign in the queue's config.")
	}
	e.pullRequestRules(p)
	if !p.ownRequired && !p.has(updateRule) && !e.needs.DryRun {
		e.find(forge.Warning, "The merge button can go past the queue.", fmt.Sprintf("Require the status %s on %s.", e.settings.Status, trunk))
	}
	return nil
}

func (e *examination) pullRequestRules(p protection) {
	if slices.ContainsFunc(p.rules, func(r rule) bool {
		methods := r.Parameters.AllowedMergeMethods
		return len(methods) > 0 && !slices.Contains(methods, gh.PullRequestMergeMethod(e.needs.Strategy))
	}) {
		e.find(forge.Warning, fmt.Sprintf("The rules of %s do not allow the method %s.", e.needs.Trunk, e.needs.Strategy), "Change the strategy, or the rule.")
	}
	if w := wantedBy(protection{rules: p.rules}, &standing{}); w.approvals == 0 && (w.codeOwners || w.lastPush) {
		e.find(forge.Warning, "With no approval required, GitHub may give no decision on reviews, and a pull request may wait needlessly.",
			"Require at least one approval.")
	}
	if p.has(mergeQueueRule) && !e.needs.DryRun {
		e.find(forge.Warning, "GitHub's own merge queue is on too.", "Remove the rule Require merge queue.")
	}
}

func (e *examination) classic(ctx context.Context) (classicRule, error) {
	const fix = "Move the rules to a ruleset, with the queue's account on its bypass list."
	answer, err := e.query(ctx, "Branch", variables{Ref: "refs/heads/" + e.needs.Trunk})
	if err != nil {
		return classicRule{}, fmt.Errorf("reading the protection of %s: %w", e.needs.Trunk, err)
	}
	e.find(forge.Warning, e.needs.Trunk+" has classic protection, whose lock, required deployments and bypass list the queue cannot read.", fix)
	rule := answer.Ref.RefUpdateRule
	if rule == nil {
		return classicRule{}, nil
	}
	if !rule.ViewerCanPush && !e.needs.DryRun {
		e.find(forge.Fault, "Classic protection keeps the queue from pushing "+e.needs.Trunk+".", fix)
	}
	return *rule, nil
}

// bypasses checks each ruleset that has a rule of these types.
func (e *examination) bypasses(ctx context.Context, rules []rule, types []ruleType, branch, fix string) error {
	seen := map[int64]bool{}
	for _, r := range rules {
		if seen[r.Ruleset] || !slices.Contains(types, r.Type) {
			continue
		}
		seen[r.Ruleset] = true
		set, err := e.ruleset(ctx, r.Ruleset)
		switch {
		case err != nil:
			return err
		case set.Bypass.allowsPush():
			e.find(forge.Fine, fmt.Sprintf("The ruleset %q lets the queue push %s.", set.Name, branch), "")
		case set.Bypass.refusesPush():
			e.find(forge.Fault, fmt.Sprintf("The ruleset %q keeps the queue from pushing %s.", set.Name, branch), fix)
		default:
			e.find(forge.Warning, fmt.Sprintf("GitHub does not say whether the ruleset %q lets the queue push %s.", set.Name, branch), fix)
		}
	}
	return nil
}

func (e *examination) ci(ctx context.Context) error {
	one := &gh.ListCheckRunsOptions{ListOptions: gh.ListOptions{PerPage: 1}}
	if _, _, err := e.client.Checks.ListCheckRunsForRef(ctx, e.owner, e.name, e.needs.Trunk, one); err != nil {
		return fmt.Errorf("reading check runs: %w", err)
	}
	if !e.needs.Checks {
		return nil
	}
	rules, err := e.rules(ctx, sampleBuildBranch)
	if err != nil {
		return err
	}
	return e.bypasses(ctx, rules, slices.Concat(barriers, []ruleType{creationRule, deletionRule}), "interlock/**",
		"Exclude those branches from it, or add the queue's account to its bypass list.")
}
