// Package config reads interlock.yaml.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/interlock/interlock/internal/queue"
)

// The defaults that commands share.
const (
	FileName        = "interlock.yaml"
	DefaultListen   = "127.0.0.1:7420"
	DefaultKeepLogs = 14 * 24 * time.Hour
)

// Config is a whole file, checked, with its defaults filled in and its paths absolute.
type Config struct {
	Listen string
	// URL is where others reach the server, if that is known.
	URL string
	// Data holds the mirrors, checkouts and the SQLite file.
	Data string
	// Database is a PostgreSQL URL; empty for SQLite.
	Database string
	// Slots is the most check commands that this server runs at once, over all its queues; 0 for no limit.
	Slots    int
	KeepLogs time.Duration
	Tokens   []Token
	Webhooks []Webhook
	Queues   map[queue.Name]Queue
}

// Load reads and checks a file. It reads no secret.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no config file %s: write one with `interlock init`, or name one with --config", path)
	}
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	c, err := parse(text, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func decodeText(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

func parse(raw []byte, dir string) (*Config, error) {
	text, err := decodeText(raw)
	if err != nil {
		return nil, err
	}
	decoder, err := newDecoder(string(text))
	if err != nil {
		return nil, err
	}
	var f file
	if err := decoder.Decode(&f); err != nil && !errors.Is(err, io.EOF) {
		return nil, explain(err)
	}
	if err := decoder.Decode(&file{}); !errors.Is(err, io.EOF) {
		return nil, errors.New("it has a second document, after a line of ---; put all settings in one")
	}

	c := &Config{Listen: cmp.Or(string(f.Listen), DefaultListen), Data: from(dir, cmp.Or(string(f.Data), "interlock-data")),
		Database: string(f.Database), Slots: int(f.Slots), KeepLogs: cmp.Or(time.Duration(f.KeepLogs), DefaultKeepLogs), Queues: map[queue.Name]Queue{}}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return nil, fmt.Errorf("listen: %q is not HOST:PORT, such as %s", c.Listen, DefaultListen)
	}
	if c.Slots < 0 {
		return nil, fmt.Errorf("slots: it must not be negative, but is %d", c.Slots)
	}
	if c.URL = strings.TrimRight(string(f.URL), "/"); c.URL != "" {
		if err := validateURL(c.URL); err != nil {
			return nil, fmt.Errorf("url: %w", err)
		}
	}
	if scheme, _, _ := strings.Cut(c.Database, "://"); c.Database != "" && scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("database: it must be a postgres:// URL; leave it out to use SQLite")
	}
	if c.Tokens, err = tokens(f.Tokens, dir); err != nil {
		return nil, err
	}
	if len(f.Queues) == 0 {
		return nil, errors.New("queues: there must be at least one")
	}
	for _, name := range slices.Sorted(maps.Keys(f.Queues)) {
		if err := queue.Name(name).Validate(); err != nil {
			return nil, fmt.Errorf("queues: %w", err)
		}
		if c.Queues[queue.Name(name)], err = f.Queues[name].settle(dir); err != nil {
			return nil, fmt.Errorf("queues.%s.%w", name, err)
		}
	}
	c.Webhooks, err = webhooks(f.Webhooks, slices.Sorted(maps.Keys(c.Queues)), dir)
	return c, err
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
