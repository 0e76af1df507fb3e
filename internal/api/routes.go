package api

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/interlock/interlock/internal/config"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

const (
	prefix = "/api/v1"
	// maxBodyBytes has room for some 100,000 refs in one call.
	maxBodyBytes = 8 << 20
)

type reply[T any] struct{ Body T }

type queuePath struct {
	Queue queue.Name `path:"queue"`
}

type requestPath struct {
	Queue  queue.Name          `path:"queue"`
	Number queue.RequestNumber `path:"number"`
}

type logInput struct {
	Queue  queue.Name    `path:"queue"`
	Build  queue.BuildID `path:"build"`
	Follow bool          `query:"follow" doc:"Keep the answer open until the build ends."`
}

type commitPath struct {
	Commit queue.Commit `path:"commit"`
}

type route struct {
	id, method, path string
	needs            config.Role
	summary          string
}

// NewHandler serves the API, its OpenAPI document and /healthz.
func NewHandler(backend Backend, access Access) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	settings := huma.DefaultConfig("Interlock", "1")
	// The docs page would load scripts from another host, and the hook would add $schema to every reply.
	settings.DocsPath, settings.SchemasPath, settings.CreateHooks = "", "", nil
	settings.Info.Description = "A merge queue. Where the server has tokens, every operation needs one with the role that it names."
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	api := humago.New(mux, settings)

	handle(api, route{"list-queues", http.MethodGet, "/queues", config.Read, "List the queues"},
		func(ctx context.Context, _ queue.Actor, _ *struct{}) ([]report.Queue, error) {
			return backend.Queues(ctx)
		})
	handle(api, route{"land", http.MethodPost, "/requests", config.Land, "Ask for refs to be landed"},
		func(ctx context.Context, actor queue.Actor, in *struct{ Body Land }) ([]report.Request, error) {
			return backend.Land(ctx, actor, in.Body)
		})
	handle(api, route{"list-requests", http.MethodGet, "/requests", config.Read, "List requests"},
		func(ctx context.Context, _ queue.Actor, in *Filter) ([]report.Request, error) {
			return backend.Requests(ctx, *in)
		})
	handle(api, route{"get-request", http.MethodGet, "/requests/{queue}/{number}", config.Read, "Read a request, with its history"},
		func(ctx context.Context, _ queue.Actor, in *requestPath) (report.Request, error) {
			return backend.Request(ctx, in.Queue.ID(in.Number))
		})
	handle(api, route{"cancel-request", http.MethodPost, "/requests/{queue}/{number}/cancel", config.Land, "Cancel a request"},
		func(ctx context.Context, actor queue.Actor, in *requestPath) (report.Request, error) {
			return backend.Cancel(ctx, actor, in.Queue.ID(in.Number))
		})
	handle(api, route{"explain-request", http.MethodGet, "/requests/{queue}/{number}/why", config.Read, "Explain a request"},
		func(ctx context.Context, _ queue.Actor, in *requestPath) (report.Why, error) {
			return backend.Why(ctx, in.Queue.ID(in.Number))
		})
	handle(api, route{"trace-commit", http.MethodGet, "/commits/{commit}/why", config.Read, "Explain the request that landed a commit"},
		func(ctx context.Context, _ queue.Actor, in *commitPath) (report.Why, error) {
			return backend.Trace(ctx, in.Commit)
		})
	handleQueue(api, "get-overview", "/overview", "Read a queue at a glance", backend.Overview)
	handleQueue(api, "get-insights", "/insights", "Read how a queue has fared lately", backend.Insights)
	handleControls(api, backend)
	handleLog(api, backend)
	outer := http.NewServeMux()
	outer.Handle("/", access.guard(mux))
	outer.Handle("POST "+WebhookPath("{queue}"), webhooks(backend))
	return outer
}

func (r route) operation(api huma.API) huma.Operation {
	return huma.Operation{
		OperationID: r.id, Method: r.method, Path: prefix + r.path, Summary: r.summary, Description: "Needs the role " + string(r.needs) + ".",
		Security: []map[string][]string{{"token": {}}, {}}, MaxBodyBytes: maxBodyBytes,
		Middlewares: huma.Middlewares{require(api, r.needs)},
	}
}

func handle[In, Out any](api huma.API, r route, fn func(context.Context, queue.Actor, *In) (Out, error)) {
	huma.Register(api, r.operation(api), func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := fn(ctx, callerOf(ctx).actor, in)
		if err != nil {
			return nil, huma.NewError(statusOf(err), err.Error())
		}
		return &reply[Out]{out}, nil
	})
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	if errors.Is(err, context.Canceled) {
		return http.StatusServiceUnavailable // the server is stopping
	}
	return http.StatusInternalServerError
}

func handleLog(api huma.API, backend Backend) {
	operation := route{"get-log", http.MethodGet, "/queues/{queue}/builds/{build}/log", config.Read, "Read or follow a build's log"}.operation(api)
	operation.Responses = map[string]*huma.Response{"200": {Description: "The log", Content: map[string]*huma.MediaType{"text/plain": {}}}}
	huma.Register(api, operation, func(_ context.Context, in *logInput) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			_, w := humago.Unwrap(ctx)
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			out := &flusher{w: w}
			if err := backend.Log(ctx.Context(), out, in.Queue, in.Build, in.Follow); err != nil && !out.started {
				_ = huma.WriteErr(api, ctx, statusOf(err), err.Error()) // the caller has gone if this fails
			}
		}}, nil
	})
}

// flusher sends each write at once.
type flusher struct {
	w       http.ResponseWriter
	started bool
}

func (f *flusher) Write(p []byte) (int, error) {
	f.started = true
	n, err := f.w.Write(p)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}
