package sim_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/interlock/interlock/internal/sim"
)

const clean = `{
  "budget": 2,
  "changes": [
    {"id": 0, "arrive_s": 5, "keys": ["a"], "build_s": 60, "author": "Zoë"},
    {"id": 1, "arrive_s": 9, "keys": ["b"], "build_s": 40}
  ]
}
`

// rewritten reads a workload and writes it again.
func rewritten(t *testing.T, text string) string {
	t.Helper()
	w, err := sim.ReadWorkload(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := w.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAWorkloadReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       utf16,
		"floats":       strings.Replace(clean, "2,", "2.0,", 1),
		"nulls":        strings.Replace(clean, "40", `40, "lines": null, "breaks_with": null`, 1),
	} {
		if got, want := rewritten(t, text), rewritten(t, clean); got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
	}
}

func TestAWrittenWorkloadReadsBack(t *testing.T) {
	for seed := range uint64(20) {
		var text strings.Builder
		if err := (dice{rand.New(rand.NewPCG(seed, 0))}).workload().Write(&text); err != nil {
			t.Fatal(err)
		}
		if got := rewritten(t, text.String()); got != text.String() {
			t.Errorf("got\n%swant\n%s", got, &text)
		}
	}
}

func TestAMalformedWorkloadNamesTheField(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{clean, " \n", "it is empty"},
		{clean, "[]", "the workload is a list: it must be an object"},
		{clean, `{"budget": 1}`, "changes is missing"},
		{clean, clean + "{}", "line 8, column 1: there is more"},
		{"]\n}", "]", "line 6, column 4: the JSON is cut short"},
		{`"Zoë"}`, `"Zoë",}`, "line 4, column 76: invalid character '}'"},
		{`"budget": 2,`, "", "budget is missing"},
		{"2,", "0,", "budget is 0"},
		{"2,", "2.5,", "budget is 2.5: it must be a whole number"},
		{"2,", "1e30,", "budget is 1e30"},
		{"2,", `2, "flaky_builds": [3, 0],`, "flaky_builds[1] is 0"},
		{"40}", "40}, null", "changes[2] is null: it must be an object"},
		{`"id": 1`, `"id": 3`, "changes[1].id is 3"},
		{`"arrive_s": 9,`, "", "changes[1].arrive_s is missing"},
		{"9,", "null,", "changes[1].arrive_s is null"},
		{"9,", "4,", "changes[1].arrive_s is 4, after one of 5"},
		{"5,", "-5,", "changes[0].arrive_s is -5"},
		{"9,", "1700000000000,", "changes[1].arrive_s is 1700000000000"},
		{`["b"]`, `"b"`, `changes[1].keys is "b": it must be a list`},
		{`["b"]`, `["b", 7]`, "changes[1].keys[1] is 7: it must be a string"},
		{"40", "0", "changes[1].build_s is 0"},
		{"40", `"40"`, `changes[1].build_s is "40"`},
		{"40", `40, "build_s": 4`, "changes[1].build_s is given twice"},
		{"40", `40, "borken": true`, "changes[1].borken is not a known field"},
		{"40", `40, "broken": 1`, "changes[1].broken is 1: it must be true or false"},
		{"40", `40, "lines": -1`, "changes[1].lines is -1"},
		{"40", `40, "expected_s": -1`, "changes[1].expected_s is -1"},
		{"40", `40, "priority": "urgent"`, "changes[1].priority: unknown"},
		{"40", `40, "stacked_on": [0, 1]`, "changes[1].stacked_on[1] is 1"},
		{"40", `40, "breaks_with": [0]`, "changes[1].breaks_with[0] is 0, a change that it shares no key with"},
	} {
		text := strings.Replace(clean, c.from, c.to, 1)
		if _, err := sim.ReadWorkload(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
