// Package api is the HTTP API: the operations, their routes, who may call them,
// and a client.
package api

import (
	"context"
	"io"
	"net/http"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

// Service is what can be asked of a server, in this process or over HTTP.
type Service interface {
	Queues(ctx context.Context) ([]report.Queue, error)
	Land(ctx context.Context, actor queue.Actor, ask Land) ([]report.Request, error)
	Requests(ctx context.Context, filter Filter) ([]report.Request, error)
	Request(ctx context.Context, id queue.RequestID) (report.Request, error)
	Cancel(ctx context.Context, actor queue.Actor, id queue.RequestID) (report.Request, error)
	// Log writes a build's log so far or, with follow, until the build ends.
	Log(ctx context.Context, w io.Writer, name queue.Name, build queue.BuildID, follow bool) error
}

// Backend is a Service that can also be operated.
type Backend interface {
	Service
	Messages(ctx context.Context, name queue.Name) ([]report.Message, error)
	RetryMessage(ctx context.Context, actor queue.Actor, name queue.Name, topic string, subject int64) error
	// Webhook takes a forge's delivery, which proves itself by its signature.
	Webhook(name queue.Name, header http.Header, body []byte) error
}

// Land asks for refs to be landed.
type Land struct {
	Queue    queue.Name     `json:"queue,omitempty" doc:"Optional where there is one queue, or the first ref is a pull request."`
	Refs     []string       `json:"refs" minItems:"1" nullable:"false" doc:"Branches, or other refs, of the queue's repository; or pull requests, by number or URL."`
	Stack    bool           `json:"stack,omitempty" doc:"Land them together or not at all."`
	Strategy queue.Strategy `json:"strategy,omitempty" doc:"merge, squash or rebase. The default is the queue's."`
	Priority queue.Priority `json:"priority,omitempty" doc:"low, normal, high or hotfix. The default is normal."`
}

// Filter picks requests. Its zero value picks the live ones of every queue.
type Filter struct {
	Queue   queue.Name `query:"queue" doc:"Only this queue's."`
	All     bool       `query:"all" doc:"Finished requests too."`
	Numbers []int64    `query:"numbers" doc:"Only these, live or not, in this order. They are the N of QUEUE/N."`
	Brief   bool       `query:"brief" doc:"Leave depends_on empty, which is much cheaper in a full queue."`
}

// Error is a call that was not carried out, with the HTTP status that says why.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }
