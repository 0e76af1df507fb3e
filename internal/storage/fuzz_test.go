package storage

import (
	"slices"
	"testing"

	"github.com/interlock/interlock/internal/queue"
)

func FuzzRangesReadBackAsWritten(f *testing.F) {
	f.Add([]byte{3, 4, 1, 1, 1, 9})
	f.Fuzz(func(t *testing.T, gaps []byte) {
		var ids, read []queue.BatchID
		last := queue.BatchID(0)
		for _, gap := range gaps {
			last += queue.BatchID(max(gap, 1))
			ids = append(ids, last)
		}
		text, _ := rangesColumn{&ids}.Value()
		if err := (rangesColumn{&read}).Scan(text); err != nil || !slices.Equal(read, ids) {
			t.Errorf("%v is written as %q, and read as %v (%v)", ids, text, read, err)
		}
	})
}
