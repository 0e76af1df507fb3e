package consumer

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/interlock/interlock/internal/metrics"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/storage"
)

// Engine delivers the messages of a database that this process alone owns.
type Engine struct {
	// Metrics, if set before Start, is told of each delivery.
	Metrics *metrics.Set

	db     *storage.DB
	logger *slog.Logger
	client *river.Client[*sql.Tx]
	bell   *bell

	controllers map[TopicKey]Controller
	// draining holds a lock per partition, which makes a surplus job harmless.
	draining map[partition]*sync.Mutex
}

// New prepares an engine. Messages can be published before it starts.
func New(ctx context.Context, db *storage.DB, logger *slog.Logger) (*Engine, error) {
	e := &Engine{db: db, logger: logger, bell: newBell(), controllers: map[TopicKey]Controller{}, draining: map[partition]*sync.Mutex{}}
	var driver riverdriver.Driver[*sql.Tx] = riversqlite.New(db.Writer)
	if db.Dialect == storage.PostgreSQL {
		driver = riverdatabasesql.New(db.Writer)
	}
	quiet := slog.New(errorsOnly{logger.Handler()})
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, fmt.Errorf("migrate the job tables: %w", err)
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, &drainer{engine: e})
	e.client, err = river.NewClient[*sql.Tx](inProcess{driver, e.bell}, &river.Config{
		Logger:                      quiet,
		Workers:                     workers,
		Queues:                      map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: river.QueueNumWorkersMax}},
		FetchCooldown:               time.Millisecond,
		FetchPollInterval:           500 * time.Millisecond,
		JobTimeout:                  -1,
		CompletedJobRetentionPeriod: time.Minute,
		ReindexerSchedule:           river.NeverSchedule(),
	})
	return e, err
}

// Start begins to deliver the queues' messages, first those left from an earlier run.
func (e *Engine) Start(ctx context.Context, queues []queue.Name, controllers ...Controller) error {
	for _, c := range controllers {
		e.controllers[c.TopicKey()] = c
		for _, name := range queues {
			e.draining[partition{name, c.TopicKey()}] = new(sync.Mutex)
		}
	}
	// River would take an hour to notice that the last owner's jobs have stopped.
	for _, table := range []string{"river_job", "river_leader"} {
		if _, err := e.db.Writer.ExecContext(ctx, "DELETE FROM "+table); err != nil {
			return err
		}
	}
	for _, name := range queues {
		if err := e.Reissue(ctx, name, 0); err != nil {
			return err
		}
	}
	return e.client.Start(context.WithoutCancel(ctx))
}

// Stop interrupts the deliveries under way, and waits for them. They stay pending.
func (e *Engine) Stop() error { return e.client.StopAndCancel(context.Background()) }

// Reissue enqueues a job for each idle partition of a queue whose first message
// is overdue by some time, since its own job must have been lost.
func (e *Engine) Reissue(ctx context.Context, name queue.Name, overdue time.Duration) error {
	return e.db.Store(name).Update(ctx, func(tx *storage.Tx) error {
		for topic := range e.controllers {
			p := partition{name, topic}
			if !e.draining[p].TryLock() {
				continue
			}
			e.draining[p].Unlock()
			pending, err := tx.Pending(topic, 1)
			if err == nil && len(pending) > 0 && (overdue == 0 || time.Since(pending[0].DueAt) > overdue) {
				err = e.enqueue(tx, topic)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *Engine) enqueue(tx *storage.Tx, topic TopicKey) error {
	tx.AfterCommit(e.bell.ring)
	_, err := e.client.InsertTx(tx.Context(), tx.SQL, partition{tx.Queue, topic}, nil)
	return err
}

// TopicRegistry is how a stage reaches the topics.
type TopicRegistry struct{ engine *Engine }

// Registry gives the engine's topics.
func (e *Engine) Registry() TopicRegistry { return TopicRegistry{e} }

// Publish sends a message if, and when, the transaction commits.
func (r TopicRegistry) Publish(tx *storage.Tx, topic TopicKey, subject int64) error {
	pending, err := tx.Pending(topic, 1)
	if err != nil {
		return err
	}
	if err := tx.AddMessage(topic, subject); err != nil || len(pending) > 0 {
		return err
	}
	return r.engine.enqueue(tx, topic)
}

// Signal asks stages to look at the whole queue. Signals that wait together become one.
func (r TopicRegistry) Signal(tx *storage.Tx, topics ...TopicKey) error {
	for _, topic := range topics {
		if err := r.Publish(tx, topic, 0); err != nil {
			return err
		}
	}
	return nil
}

// Retry brings back a message that was set aside. It returns storage.ErrNotFound if there is none.
func (r TopicRegistry) Retry(tx *storage.Tx, topic TopicKey, subject int64) error {
	failing, err := tx.Failing()
	if err != nil {
		return err
	}
	for _, m := range failing {
		if m.SetAside && m.Topic == topic && m.Subject == subject {
			if err := r.Publish(tx, topic, subject); err != nil {
				return err
			}
			return tx.PutFailure(&storage.Message{Topic: topic, Subject: subject})
		}
	}
	return storage.ErrNotFound
}

// errorsOnly keeps River's running commentary out of the log.
type errorsOnly struct{ slog.Handler }

func (h errorsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError && h.Handler.Enabled(ctx, level)
}
