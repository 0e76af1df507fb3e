package sim_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/sim"
)

func FuzzAWorkloadThatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(`{"budget": 1, "flaky_builds": [2], "changes": [{"id": 0, "arrive_s": 0, "keys": ["a"], "build_s": 5},
		{"id": 1, "arrive_s": 1.5, "keys": [], "everything": true, "build_s": 5, "needs": [0], "priority": "high"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		w, err := sim.ReadWorkload(strings.NewReader(text))
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := w.Write(&written); err != nil {
			t.Fatal(err)
		}
		if again, err := sim.ReadWorkload(&written); err != nil || len(again.Changes) != len(w.Changes) {
			t.Errorf("%q cannot be read again: %v", text, err)
		}
	})
}
