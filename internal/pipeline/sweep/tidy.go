package sweep

import (
	"context"
	"time"

	"github.com/interlock/interlock/internal/pipeline"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// tidy lets go of what nothing needs any more: in this replica's mirror and, if it leads, in the database.
func tidy(ctx context.Context, q *pipeline.Queue) error {
	keep, err := storage.Read(ctx, q.Store, func(tx *storage.Tx) ([]queue.Commit, error) { return needed(tx, q) })
	if err == nil {
		err = q.Mirror.Tidy(ctx, keep)
	}
	if err != nil || !q.Topics.Leads(q.Name) {
		return err
	}
	err = q.Store.Update(ctx, func(tx *storage.Tx) error {
		keep, err := needed(tx, q)
		if err != nil {
			return err
		}
		return tx.KeepPacks(keep)
	})
	for more := true; more && err == nil; {
		err = q.Store.Update(ctx, func(tx *storage.Tx) (err error) {
			more, err = tx.DropLogs(time.Now().Add(-q.KeepLogs))
			return err
		})
	}
	return err
}

// needed lists the commits that may yet be built, compared or pushed.
func needed(tx *storage.Tx, q *pipeline.Queue) ([]queue.Commit, error) {
	s, err := tx.Snapshot(q.Rules)
	if err != nil {
		return nil, err
	}
	state, err := tx.State()
	if err != nil {
		return nil, err
	}
	live, err := tx.LiveHeads()
	keep := []queue.Commit{s.Trunk.Tip().Commit, s.Trunk.LastPassed, state.RemoteTip}
	if state.Intent != nil {
		keep = append(keep, state.Intent.Commit)
	}
	for _, b := range s.Builds {
		keep = append(keep, b.Commit, s.Trunk.At(b.Base).Commit)
	}
	for _, r := range live {
		keep = append(keep, r.Head)
	}
	return keep, err
}
