package queue

import (
	"slices"
	"strings"
)

// Key names one thing that a change affects, such as "file:api/user.go".
type Key string

// PathKey is the key of a file. Bytes that are not UTF-8 are replaced, so that
// the key can be stored as text: at worst, two paths then share a key.
func PathKey(path string) Key { return Key("file:" + strings.ToValidUTF8(path, "\uFFFD")) }

// Footprint is the keys that a batch or a direct push affects.
type Footprint struct {
	// Everything conflicts with any footprint, even an empty one.
	Everything bool `json:"everything,omitempty"`
	// Keys is sorted, with no repeats.
	Keys []Key `json:"keys,omitempty"`
}

// NewFootprint makes a footprint from keys in any order.
func NewFootprint(keys ...Key) Footprint {
	return Footprint{Keys: slices.Compact(slices.Sorted(slices.Values(keys)))}
}

// Has reports whether key is one of the footprint's own keys.
func (f Footprint) Has(key Key) bool {
	_, found := slices.BinarySearch(f.Keys, key)
	return found
}

// HasAnyPath reports whether the change touches one of these files.
func (f Footprint) HasAnyPath(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return f.Has(PathKey(path)) })
}

// Conflicts reports whether two footprints share a key.
func (f Footprint) Conflicts(other Footprint) bool {
	if f.Everything || other.Everything {
		return true
	}
	few, many := f, other
	if len(few.Keys) > len(many.Keys) {
		few, many = many, few
	}
	return slices.ContainsFunc(few.Keys, many.Has)
}

// Union is the footprint of both changes together.
func (f Footprint) Union(other Footprint) Footprint {
	union := NewFootprint(slices.Concat(f.Keys, other.Keys)...)
	union.Everything = f.Everything || other.Everything
	return union
}
