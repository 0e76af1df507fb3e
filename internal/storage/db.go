// Package storage keeps the queues in SQLite or PostgreSQL, with one text of
// SQL for both. All reading and writing is by a transaction on one queue, and a
// writing transaction holds that queue's lock.
package storage

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/interlock/interlock/internal/queue"
)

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
	// Replica is who this process is, for as long as it has the database open.
	Replica queue.ReplicaID
	// Writer is the pool for transactions that write. The job engine shares it.
	Writer *sql.DB
	reader *sql.DB
	// Listener is for the job engine to hear of jobs on; nil for SQLite.
	Listener *pgxpool.Pool
	// members is for heartbeats, which must not wait behind transactions that wait for a dead replica's lock.
	members *sql.DB
	joined  atomic.Bool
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
	db, err := connectSQLite(path, durability)
	if err != nil {
		return nil, err
	}
	if err := db.migrate(ctx, Format); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", path, err), db.Close())
	}
	return db, nil
}

func connectSQLite(path string, durability Durability) (*DB, error) {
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
	return &DB{Dialect: SQLite, Replica: newReplicaID(), Writer: writer, reader: reader, members: writer}, nil
}

// OpenPostgreSQL opens and migrates a database, which any number of replicas may share.
func OpenPostgreSQL(ctx context.Context, address string) (*DB, error) {
	db, err := connectPostgreSQL(ctx, address)
	if err != nil {
		return nil, err
	}
	if err := db.migrate(ctx, Format); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database: %w", err), db.Close())
	}
	return db, nil
}

func connectPostgreSQL(ctx context.Context, address string) (*DB, error) {
	settings, err := pgxpool.ParseConfig(address)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	db := &DB{Dialect: PostgreSQL, Replica: newReplicaID()}
	settings.ConnConfig.RuntimeParams["application_name"] = connectionName(db.Replica)
	// A replica that stops in mid-transaction before it has joined, or after it was deposed, is nobody's to cut off.
	settings.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "25s"
	settings.ConnConfig.ConnectTimeout = cmp.Or(settings.ConnConfig.ConnectTimeout, 10*time.Second)
	open := func(connections int) *sql.DB {
		pool := stdlib.OpenDB(*settings.ConnConfig)
		pool.SetMaxOpenConns(connections)
		pool.SetMaxIdleConns(connections)
		return pool
	}
	db.Writer, db.reader, db.members = open(10), open(6), open(2)
	settings.MaxConns = 1
	db.Listener, err = pgxpool.NewWithConfig(ctx, settings)
	return db, err
}

// PingPostgreSQL checks that a database can be reached. It changes nothing, and takes no lock.
func PingPostgreSQL(ctx context.Context, address string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// Close closes the database.
func (db *DB) Close() error {
	if db.Listener != nil {
		db.Listener.Close()
	}
	return errors.Join(db.members.Close(), db.reader.Close(), db.Writer.Close())
}
