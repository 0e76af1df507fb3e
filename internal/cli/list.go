package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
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
					warnAbout(&q)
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
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func warnAbout(q *report.Queue) {
	if q.Health == queue.Red {
		sentence, _, _ := strings.Cut(q.Message, "\n")
		fmt.Printf("The trunk of %s is red at %s: %s.\n", q.Name, q.Tip.Short(), printable(sentence))
	}
	if q.Warning != "" {
		fmt.Printf("In the queue %s, %s.\n", q.Name, q.Warning)
	}
	if q.Hold != "" {
		fmt.Printf("The queue %s is held: %s\n", q.Name, printable(q.Hold))
	}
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
