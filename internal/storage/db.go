// Package storage keeps the queues in SQLite or PostgreSQL, with one text of
// SQL for both. All reading and writing is by a transaction on one queue, and a
// writing transaction holds that queue's lock.
package storage

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/interlock/interlock/internal/queue"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Dialect is the kind of a database.
type Dialect string

// The dialects.
const (
	SQLite     Dialect = Dialect(goose.DialectSQLite3)
	PostgreSQL Dialect = Dialect(goose.DialectPostgres)
)

// DB is an open database.
type DB struct {
	Dialect Dialect
	// Writer is the pool for transactions that write. The job engine shares it.
	Writer *sql.DB
	reader *sql.DB
	owner  *sql.Conn
}

// Durability says whether a commit must survive the machine losing power.
type Durability string

// The durabilities, as SQLite spells them.
const (
	Durable   Durability = "FULL"
	Temporary Durability = "OFF"
)

// OpenSQLite opens and migrates a file, which the caller alone must own.
func OpenSQLite(ctx context.Context, path string, durability Durability) (*DB, error) {
	open := func(connections int, options url.Values) (*sql.DB, error) {
		options.Add("_pragma", "busy_timeout(10000)")
		pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
		if err == nil {
			pool.SetMaxOpenConns(connections)
			pool.SetMaxIdleConns(connections)
		}
		return pool, err
	}
	// SQLite has one writer at a time, and waiting for a connection is fairer than for its lock.
	writer, err := open(1, url.Values{"_txlock": {"immediate"}, "_pragma": {"journal_mode(WAL)", "synchronous(" + string(durability) + ")"}})
	if err != nil {
		return nil, err
	}
	reader, err := open(4, url.Values{"_pragma": {"query_only(1)"}})
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	db := &DB{Dialect: SQLite, Writer: writer, reader: reader}
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", path, err), db.Close())
	}
	return db, nil
}

// OpenPostgreSQL opens and migrates a database, and refuses one that another server has open.
func OpenPostgreSQL(ctx context.Context, address string) (*DB, error) {
	pool, err := sql.Open("pgx", address)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	const connections = 16
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	db := &DB{Dialect: PostgreSQL, Writer: pool, reader: pool}
	if err = db.own(ctx); err == nil {
		err = db.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the database: %w", err), db.Close())
	}
	return db, nil
}

// PingPostgreSQL checks that a database can be reached. It changes nothing, and takes no lock.
func PingPostgreSQL(ctx context.Context, address string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

func (db *DB) own(ctx context.Context) (err error) {
	if db.owner, err = db.Writer.Conn(ctx); err != nil {
		return err
	}
	var owned bool
	err = db.owner.QueryRowContext(ctx, `SELECT pg_try_advisory_lock(hashtext('interlock ' || current_schema()))`).Scan(&owned)
	if err == nil && !owned {
		err = errors.New("another interlock server is using it; stop that one, or give this one a database of its own")
	}
	return err
}

func (db *DB) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.Dialect(db.Dialect), db.Writer, files)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("it has format %d, and this interlock knows only up to %d; upgrade interlock", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (db *DB) Close() error {
	var err error
	if db.owner != nil {
		err = db.owner.Close()
	}
	return errors.Join(err, db.reader.Close(), db.Writer.Close())
}

// Factory gives each queue's store.
type Factory func(queue.Name) Store

// Store is one queue's part of the database.
type Store struct {
	db   *DB
	name queue.Name
}

// Store is a Factory.
func (db *DB) Store(name queue.Name) Store { return Store{db, name} }

// Update runs fn in a transaction under the queue's lock, and commits it if fn
// returns nil. fn must be short, and must not wait for git, CI or a forge.
func (s Store) Update(ctx context.Context, fn func(*Tx) error) error {
	return s.transact(ctx, s.db.Writer, nil, func(tx *Tx) error {
		// On SQLite, beginning the transaction took a lock on the whole file.
		lock := `INSERT INTO queues (queue) VALUES ($1) ON CONFLICT DO NOTHING`
		if s.db.Dialect == PostgreSQL {
			lock = `INSERT INTO queues (queue) VALUES ($1) ON CONFLICT (queue) DO UPDATE SET pushes = queues.pushes`
		}
		if err := tx.exec(lock); err != nil {
			return err
		}
		return fn(tx)
	})
}

// View runs fn on a consistent view of the queue. It takes no lock.
func (s Store) View(ctx context.Context, fn func(*Tx) error) error {
	return s.transact(ctx, s.db.reader, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, fn)
}

// Read is View for a function that returns a value.
func Read[T any](ctx context.Context, s Store, fn func(*Tx) (T, error)) (value T, err error) {
	err = s.View(ctx, func(tx *Tx) error {
		value, err = fn(tx)
		return err
	})
	return value, err
}

func (s Store) transact(ctx context.Context, pool *sql.DB, options *sql.TxOptions, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Transactions are short, and interrupting one costs its connection.
	ctx = context.WithoutCancel(ctx)
	inner, err := pool.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer inner.Rollback() //nolint:errcheck // It fails after a commit, and fn's error matters more before one.
	tx := &Tx{Queue: s.name, SQL: inner, ctx: ctx}
	if err := fn(tx); err != nil {
		return err
	}
	if err := inner.Commit(); err != nil {
		return err
	}
	for _, after := range tx.afterCommit {
		after()
	}
	return nil
}
