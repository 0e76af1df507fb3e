package api

import (
	"io"
	"net/http"

	"github.com/interlock/interlock/internal/queue"
)

// largestDelivery is GitHub's own limit.
const largestDelivery = 25 << 20

// WebhookPath is where a queue's forge delivers its events.
func WebhookPath(name queue.Name) string { return "/webhooks/" + string(name) }

// webhooks needs no token, and answers to any host name: a delivery is signed, and is only a hint.
func webhooks(backend Backend) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largestDelivery))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if err := backend.Webhook(queue.Name(r.PathValue("queue")), r.Header, body); err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}
}
