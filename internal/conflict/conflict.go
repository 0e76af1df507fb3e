// Package conflict holds the analyzers, which say what a change affects and so
// which changes must be built together.
package conflict

import (
	"context"
	"fmt"

	"github.com/interlock/interlock/internal/git"
	"github.com/interlock/interlock/internal/queue"
)

// Analyzer works out footprints, and compares them.
type Analyzer interface {
	// Keys is what a change affects beyond its own paths. It may be slow, and is
	// never called under the queue's lock.
	Keys(ctx context.Context, diff git.Diff) (queue.Footprint, error)
	// Conflicting picks the candidates that conflict with a batch, in their
	// order. It is called under the lock, and only compares stored footprints.
	Conflicting(ctx context.Context, batch *queue.Batch, candidates []queue.Batch) ([]queue.BatchID, error)
}

// Factory gives each queue's analyzer.
type Factory func(queue.Name) (Analyzer, error)

// Kind names an analyzer.
type Kind string

// The analyzers.
const (
	All       Kind = "all"
	File      Kind = "file"
	Directory Kind = "directory"
)

// Spec chooses an analyzer and its options.
type Spec struct {
	By Kind `yaml:"by"`
	// Depth makes Directory look at only the first so many parts of a path; 0 for all.
	Depth int `yaml:"depth"`
}

// Validate refuses an unknown analyzer, or an option that it does not have.
func (s Spec) Validate() error {
	switch err := queue.OneOf("analyzer", s.By, All, File, Directory); {
	case err != nil:
		return err
	case s.Depth < 0:
		return fmt.Errorf("depth must not be negative, but is %d", s.Depth)
	case s.Depth > 0 && s.By != Directory:
		return fmt.Errorf("depth is an option of the analyzer %s, not of %s", Directory, s.By)
	}
	return nil
}

// String is the same for two specs only if their footprints can be compared.
func (s Spec) String() string {
	if s.Depth > 0 {
		return fmt.Sprintf("%s (depth %d)", s.By, s.Depth)
	}
	return string(s.By)
}

// New makes the analyzer of a valid spec.
func New(s Spec) Analyzer {
	switch s.By {
	case File:
		return byFile{}
	case Directory:
		return byDirectory{depth: s.Depth}
	default:
		return byAll{}
	}
}

// attempts is how often an analyzer is asked before it is given up on.
const attempts = 3

// Footprint is a change's paths, plus what the analyzer adds. If the analyzer
// keeps failing, the footprint is everything, and its error is returned with it.
func Footprint(ctx context.Context, a Analyzer, diff git.Diff) (queue.Footprint, error) {
	keys := make([]queue.Key, len(diff.Paths))
	for i, path := range diff.Paths {
		keys[i] = queue.PathKey(path)
	}
	footprint := queue.NewFootprint(keys...)
	var err error
	for range attempts {
		var added queue.Footprint
		if added, err = a.Keys(ctx, diff); err == nil {
			return footprint.Union(added), nil
		}
	}
	footprint.Everything = true
	return footprint, err
}
