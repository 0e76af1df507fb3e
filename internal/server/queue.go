package server

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/buildlog"
	"github.com/interlock/interlock/internal/ci"
	"github.com/interlock/interlock/internal/ci/checks"
	"github.com/interlock/interlock/internal/ci/command"
	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// trunk is a queue's branch, and some commit that it has been at.
type trunk struct {
	branch string
	tip    queue.Commit
}

func findTrunk(ctx context.Context, name queue.Name, settings config.Queue) (t trunk, err error) {
	if t.branch, t.tip, err = settings.Repo.Trunk(ctx, settings.Branch); err != nil {
		return t, fmt.Errorf("queue %s: %w", name, err)
	}
	return t, nil
}

// openQueue puts a queue's parts together. The remote is asked only about a queue
// that is new or has been pointed elsewhere, so a restart works during an outage.
func (s *Server) openQueue(ctx context.Context, name queue.Name, found trunk) (*pipeline.Queue, error) {
	settings, store := s.options.Queues[name], s.db.Store(name)
	state, err := storage.Read(ctx, store, (*storage.Tx).State)
	if err != nil {
		return nil, err
	}
	branch := strings.TrimPrefix(settings.Branch, git.BranchPrefix)
	if state.Repo == settings.Repo.String() && cmp.Or(branch, state.Branch) == state.Branch {
		found = trunk{state.Branch, state.RemoteTip}
	} else if found.tip == "" {
		if found, err = findTrunk(ctx, name, settings); err != nil {
			return nil, err
		}
	}

	q := &pipeline.Queue{Name: name, Branch: found.branch, Strategy: settings.Strategy, Rules: settings.Rules, DryRun: settings.DryRun,
		RefusalIsFinal: s.options.OneShot, Store: store, Topics: s.engine.Registry(),
		Logger: s.options.Logger.With("queue", name), Metrics: s.metrics, Freezes: settings.Freezes, StallAfter: settings.StallAfter, PublicURL: s.options.URL}
	for _, w := range s.options.Webhooks {
		if slices.Contains(w.Queues, name) {
			q.Subscribers = append(q.Subscribers, w.Subscriber)
		}
	}
	q.Rules.Budget, q.Rules.ConfirmAlone = cmp.Or(q.Rules.Budget, config.DefaultBudget), s.options.OneShot
	if err := q.Decide(ctx, func(d pipeline.Decision) error { return adopt(d, settings, found) }); err != nil {
		return nil, fmt.Errorf("queue %s: %w", name, err)
	}

	dir := filepath.Join(s.options.Data, "queues", string(name))
	q.Mirror, err = git.Open(ctx, git.Options{Dir: filepath.Join(dir, "mirror.git"), Remote: settings.Repo, Sample: found.tip, Borrow: s.options.OneShot,
		Committer: settings.Committer, Sign: settings.Sign})
	if err != nil {
		return nil, err
	}
	site := command.Site{Dir: filepath.Join(dir, "analyses"), Mirror: q.Mirror.Dir, Repo: settings.Repo, Secrets: s.options.Secrets}
	if s.options.OneShot {
		site.Source, _ = settings.Repo.WorkingClone(ctx)
	}
	q.Analyzer = conflict.New(settings.Conflicts, q.Mirror, site)
	site.Dir, q.Logs = filepath.Join(dir, "checkouts"), buildlog.New(filepath.Join(dir, "logs"))
	q.Runner = NewRunner(&settings, site, &s.slots, checks.Options{Queue: name, Forge: s.forges[name], Mirror: q.Mirror, Logs: q.Logs, Logger: q.Logger,
		Done:   func() { q.Wake(s.lifetime, pipeline.Build) },
		Active: func(ctx context.Context) ([]queue.BuildID, error) { return storage.Read(ctx, store, activeBuilds) }})
	return q, nil
}

// NewRunner makes the CI that a queue's settings name, from the parts that are not settings.
func NewRunner(settings *config.Queue, site command.Site, slots *command.Slots, parts checks.Options) ci.Runner {
	if len(settings.Checks) == 0 {
		return command.New(command.Options{Command: settings.Command, Setup: settings.Setup, Timeout: settings.Timeout,
			Site: site, Slots: slots, Logs: parts.Logs, Done: parts.Done})
	}
	parts.Checks, parts.Timeout, parts.StartTimeout, parts.Poll = settings.Checks, settings.Timeout, settings.StartTimeout, settings.Poll
	return checks.New(parts)
}

func activeBuilds(tx *storage.Tx) (ids []queue.BuildID, _ error) {
	active, err := tx.ActiveBuilds()
	for _, b := range active {
		ids = append(ids, b.ID)
	}
	return ids, err
}

// adopt brings a queue's stored state in line with its settings.
func adopt(d pipeline.Decision, settings config.Queue, found trunk) error {
	state, err := d.State()
	if err != nil {
		return err
	}
	live, err := d.LiveRequests()
	if err != nil {
		return err
	}
	if state.Branch == "" {
		first := queue.Trunk{Moves: []queue.Move{{Seq: 1, Commit: found.tip, Health: queue.Unseen, Footprint: queue.Footprint{Everything: true}}}}
		if err := d.PutTrunk(&first, first.Tip()); err != nil {
			return err
		}
		state.RemoteTip = found.tip
	} else if state.Branch != found.branch && len(live) > 0 {
		return fmt.Errorf("its trunk has changed from %s to %s, but %d requests for %[1]s are still live: change it back until they end, or give the new queue another name",
			state.Branch, found.branch, len(live))
	}
	if i := slices.IndexFunc(live, func(r queue.Request) bool { return r.Pull != nil }); i >= 0 && settings.Forge == nil {
		return fmt.Errorf("it no longer has a forge, but the pull request %s is still queued: put the key forge back until that ends", live[i].Ref)
	}
	if state.Analyzer != settings.Conflicts.Fingerprint() {
		if err := distrustFootprints(d, live); err != nil {
			return err
		}
	}
	state.Repo, state.Branch, state.Analyzer = settings.Repo.String(), found.branch, settings.Conflicts.Fingerprint()
	return d.PutState(&state)
}

// distrustFootprints makes all that another analyzer has seen conflict with
// everything, since its keys cannot be compared with the new one's.
func distrustFootprints(d pipeline.Decision, live []queue.Request) error {
	unknown := queue.Everything("the analyzer's settings changed while it was queued")
	for _, r := range live {
		r.Footprint = r.Footprint.Union(unknown)
		if err := d.PutRequest(&r); err != nil {
			return err
		}
	}
	batches, err := d.BatchesInFlight()
	if err != nil {
		return err
	}
	for i := range batches {
		batches[i].Footprint = batches[i].Footprint.Union(unknown)
	}
	return d.Rewire(batches)
}
