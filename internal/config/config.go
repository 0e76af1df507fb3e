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

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/interlock/interlock/internal/conflict"
	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

// The defaults that commands share.
const (
	FileName       = "interlock.yaml"
	DefaultListen  = "127.0.0.1:7420"
	DefaultBudget  = 4
	DefaultTimeout = time.Hour
	defaultPoll    = 3 * time.Second
	maxBudget      = 10000
)

// Config is a whole file, checked, with its defaults filled in and its paths absolute.
type Config struct {
	Listen string
	// Data holds the mirrors, checkouts, logs and the SQLite file.
	Data string
	// Database is a PostgreSQL URL; empty for SQLite.
	Database string
	Tokens   []Token
	Queues   map[queue.Name]Queue
}

// Queue is one queue's settings.
type Queue struct {
	Repo git.Remote
	// Branch is empty for the remote's default branch.
	Branch    string
	Strategy  queue.Strategy
	Conflicts conflict.Spec
	// Rules.Budget is 0 if the file does not set it, since serve and run have
	// different defaults.
	Rules  queue.Rules
	DryRun bool
	// Poll is how often the remote is looked at while requests are live.
	Poll time.Duration

	Command, Setup string
	Timeout        time.Duration
}

// Defaults is a queue of which nothing has been said.
func Defaults() Queue {
	return Queue{Strategy: queue.Merge, Conflicts: conflict.Spec{By: conflict.All},
		Rules: queue.Rules{Order: queue.Flexible, Grouping: true}, Poll: defaultPoll, Timeout: DefaultTimeout}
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
	var f file
	decoder := yaml.NewDecoder(bytes.NewReader(text), yaml.Strict())
	if err := decoder.Decode(&f); err != nil && !errors.Is(err, io.EOF) {
		return nil, explain(err)
	}
	if err := decoder.Decode(&file{}); !errors.Is(err, io.EOF) {
		return nil, errors.New("it has a second document, after a line of ---; put all settings in one")
	}

	c := &Config{Listen: cmp.Or(string(f.Listen), DefaultListen), Data: from(dir, cmp.Or(string(f.Data), "interlock-data")),
		Database: string(f.Database), Queues: map[queue.Name]Queue{}}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return nil, fmt.Errorf("listen: %q is not HOST:PORT, such as %s", c.Listen, DefaultListen)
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
	return c, nil
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// settle fills in a queue's defaults. Its error starts with the key at fault.
func (f fileQueue) settle(dir string) (Queue, error) {
	q := Defaults()
	q.Repo, q.Branch, q.DryRun = git.NewRemote(string(f.Repo), dir), string(f.Branch), f.DryRun
	q.Strategy, q.Rules.Order = cmp.Or(f.Strategy, q.Strategy), cmp.Or(f.Order, q.Rules.Order)
	if f.Conflicts != nil {
		q.Conflicts = conflict.Spec(*f.Conflicts)
	}
	q.Command, q.Setup = string(f.CI.Command), string(f.CI.Setup)
	q.Poll, q.Timeout = cmp.Or(time.Duration(f.Poll), q.Poll), cmp.Or(time.Duration(f.CI.Timeout), q.Timeout)
	if f.Grouping != nil {
		q.Rules.Grouping = *f.Grouping
	}
	if f.Budget != nil {
		q.Rules.Budget = int(*f.Budget)
		if err := ValidateBudget(q.Rules.Budget); err != nil {
			return q, fmt.Errorf("budget: %w", err)
		}
	}
	if f.Repo == "" {
		return q, errors.New("repo: it is missing; give a path or a git URL")
	}
	if strings.TrimSpace(q.Command) == "" {
		return q, errors.New("ci.command: it is missing; give the command that tests a checkout")
	}
	if err := q.Strategy.Validate(); err != nil {
		return q, fmt.Errorf("strategy: %w", err)
	}
	if err := q.Rules.Order.Validate(); err != nil {
		return q, fmt.Errorf("order: %w", err)
	}
	if err := q.Conflicts.Validate(); err != nil {
		return q, fmt.Errorf("conflicts: %w", err)
	}
	return q, nil
}

// ValidateBudget refuses a budget that could run nothing, or is a slip of the hand.
func ValidateBudget(budget int) error {
	if budget < 1 || budget > maxBudget {
		return fmt.Errorf("it must be from 1 to %d, but is %d", maxBudget, budget)
	}
	return nil
}
