package cli

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/interlock/interlock/internal/api"
	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/report"
)

func cancelCommand(connect connector) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "cancel ID",
		Short:             "Take a request out of its queue; exit 1 if it is too late",
		Args:              oneID,
		ValidArgsFunction: connect.completeIDs(liveRequest),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := connect().Cancel(cmd.Context(), "", queue.RequestID(args[0]))
			if err != nil {
				return refusedAsNotLanded(err)
			}
			return printRequests([]report.Request{r}, asJSON)
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// refusedAsNotLanded gives exit status 1 to a call that was right in itself, but came too late or too soon.
func refusedAsNotLanded(err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Status == http.StatusConflict {
		return notLanded{refusal.Message}
	}
	return err
}
