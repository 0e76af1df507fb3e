package pulls

import (
	"slices"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
	"github.com/interlock/interlock/internal/storage"
)

// notice is a request, as stored and as people are told of it.
type notice struct {
	queue.Request
	report report.Request
	held   bool
	// build blamed it, on the commit base, together with company.
	build   queue.Build
	base    queue.Commit
	company []queue.Request
}

func (k *Desk) readNews(tx *storage.Tx, numbers []queue.RequestNumber) (map[queue.RequestNumber]*notice, error) {
	requests, err := tx.Requests(numbers)
	if err != nil || len(requests) == 0 {
		return nil, err
	}
	reader, err := report.NewReader(tx, k.Queue)
	if err != nil {
		return nil, err
	}
	reports, err := reader.Requests(requests, true)
	news := map[queue.RequestNumber]*notice{}
	for i := 0; err == nil && i < len(requests); i++ {
		n := &notice{Request: requests[i], report: reports[i], held: reader.Hold() != ""}
		if news[n.Number] = n; n.Phase == queue.Rejected && n.Build != 0 {
			err = n.readBuild(tx)
		}
	}
	return news, err
}

func (n *notice) readBuild(tx *storage.Tx) (err error) {
	if n.build, err = tx.Build(n.Build); err != nil {
		return err
	}
	trunk, err := tx.TrunkSince(n.build.Base)
	if err != nil {
		return err
	}
	n.base = trunk.At(n.build.Base).Commit
	n.company, err = tx.RequestsOf(n.build.Batches...)
	n.company = slices.DeleteFunc(n.company, func(r queue.Request) bool { return r.Number == n.Number })
	return err
}
