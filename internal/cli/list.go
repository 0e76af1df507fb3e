package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/printable"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

func listCommand(connect connector) *cobra.Command {
	var filter api.Filter
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the requests in flight",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter.Brief = !asJSON
			requests, err := connect().Requests(cmd.Context(), filter)
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(os.Stdout, requests)
			}
			queues, err := connect().Queues(cmd.Context())
			if err != nil {
				return err
			}
			for _, q := range queues {
				if filter.Queue == "" || filter.Queue == q.Name {
					for _, line := range warnings(&q) {
						fmt.Println(line)
					}
				}
			}
			switch {
			case len(requests) > 0:
				return printRequests(requests, false)
			case filter.All:
				fmt.Println("There are no requests yet; `interlock land BRANCH` makes one.")
			default:
				fmt.Println("Nothing is in flight; --all shows what has ended.")
			}
			return nil
		},
	}
	cmd.Flags().StringVar((*string)(&filter.Queue), "queue", "", "only this `QUEUE`")
	cmd.Flags().BoolVar(&filter.All, "all", false, "finished requests too")
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "with --all, only the latest `N` of each queue")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// warnings is a line for each thing that is amiss with a queue as a whole.
func warnings(q *report.Queue) (lines []string) {
	say := func(is bool, line string) {
		if is {
			lines = append(lines, strings.ReplaceAll(printable.Text(line), "\n", " "))
		}
	}
	sentence, _, _ := strings.Cut(q.Message, "\n")
	say(q.Health == queue.Red, fmt.Sprintf("The trunk of %s is red at %s: %s.", q.Name, q.Tip.Short(), sentence))
	if q.Stop != nil {
		say(true, describeStop(q))
	}
	say(q.Warning != "", fmt.Sprintf("In the queue %s, %s.", q.Name, q.Warning))
	say(q.Hold != "", fmt.Sprintf("The queue %s is held: %s", q.Name, q.Hold))
	say(q.Stalled, fmt.Sprintf("The queue %s has stalled: it is long since anything landed or was rejected.", q.Name))
	return lines
}

func printRequests(requests []report.Request, asJSON bool) error {
	if asJSON {
		return writeJSON(os.Stdout, requests)
	}
	rows := newRows(os.Stdout, requests, true)
	for i := range requests {
		fmt.Println(rows.line(&requests[i]))
	}
	return nil
}
