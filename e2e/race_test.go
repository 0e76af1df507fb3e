//go:build race

package e2e

// The race detector needs cgo.
func init() { buildFlags, cgo = []string{"-race"}, "1" }
