package sim

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// Write writes the workload as ReadWorkload reads it, with a line for each
// change so that people can edit and compare it.
func (w *Workload) Write(out io.Writer) error {
	head := *w
	head.Changes = []Change{}
	opening, err := json.Marshal(head)
	if err != nil {
		return err
	}
	lines := make([]string, len(w.Changes))
	for i, c := range w.Changes {
		line, err := json.Marshal(c)
		if err != nil {
			return err
		}
		lines[i] = string(line)
	}
	// The changes are the last field.
	_, err = fmt.Fprintf(out, "%s\n%s\n]}\n", strings.TrimSuffix(string(opening), "]}"), strings.Join(lines, ",\n"))
	return err
}
