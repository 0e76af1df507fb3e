package consumer

import (
	"context"
	"database/sql"

	"github.com/riverqueue/river/riverdriver"

	"github.com/interlock/interlock/internal/queue"
)

// inProcess has River hear of new jobs from a bell, not from the database. On
// SQLite River polls for them every 50 ms, and a request makes eight hops.
type inProcess struct {
	riverdriver.Driver[*sql.Tx]
	bell *bell
}

func (d inProcess) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener { return d.bell }
func (inProcess) SupportsListener() bool                                              { return true }
func (inProcess) SupportsListenNotify() bool                                          { return false }

// bell is a riverdriver.Listener with one thing to say: there is a new job.
type bell struct {
	rung    chan struct{}
	replica queue.ReplicaID
}

func newBell(replica queue.ReplicaID) *bell { return &bell{make(chan struct{}, 1), replica} }

func (b *bell) ring() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

func (b *bell) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case <-b.rung:
		return &riverdriver.Notification{Topic: "river_insert", Payload: `{"queue":"` + string(b.replica) + `"}`}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (*bell) Close(context.Context) error            { return nil }
func (*bell) Connect(context.Context) error          { return nil }
func (*bell) Listen(context.Context, string) error   { return nil }
func (*bell) Unlisten(context.Context, string) error { return nil }
func (*bell) Ping(context.Context) error             { return nil }
func (*bell) Schema() string                         { return "" }
func (*bell) SetAfterConnectExec(string)             {}
