// Package storagetest opens real databases for tests.
package storagetest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/gittest"
	"github.com/interlock/interlock/internal/storage"
)

// PostgreSQL gives the URL of an empty schema on the server that
// INTERLOCK_TEST_POSTGRES names, and drops it after the test.
func PostgreSQL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("INTERLOCK_TEST_POSTGRES")
	if server == "" {
		gittest.Need(t, "PostgreSQL: set INTERLOCK_TEST_POSTGRES to a server's URL")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	admin, err := sql.Open("pgx", server)
	if err != nil {
		t.Fatal(err)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	if _, err := admin.ExecContext(t.Context(), "CREATE SCHEMA "+schema); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer admin.Close()
		if _, err := admin.ExecContext(context.Background(), "DROP SCHEMA "+schema+" CASCADE"); err != nil {
			t.Error(err)
		}
	})
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

// Open opens an empty database, and closes it after the test.
func Open(t testing.TB, dialect storage.Dialect) *storage.DB {
	t.Helper()
	var db *storage.DB
	var err error
	if dialect == storage.PostgreSQL {
		db, err = storage.OpenPostgreSQL(t.Context(), PostgreSQL(t))
	} else {
		db, err = storage.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "odd ?#% name.db"), storage.Temporary)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

// Each runs a test on each kind of database.
func Each(t *testing.T, test func(*testing.T, *storage.DB)) {
	t.Helper()
	for _, dialect := range []storage.Dialect{storage.SQLite, storage.PostgreSQL} {
		t.Run(string(dialect), func(t *testing.T) { test(t, Open(t, dialect)) })
	}
}
