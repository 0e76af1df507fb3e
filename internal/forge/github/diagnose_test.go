package github

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/interlock/interlock/internal/forge"
	"github.com/interlock/interlock/internal/forge/forgetest"
	"github.com/interlock/interlock/internal/forge/github/githubtest"
	"github.com/interlock/interlock/internal/queue"
)

// finds wants, in order, one finding that is not fine for each piece of "level: text".
func (f *fixture) finds(needs forge.Needs, want ...string) {
	f.t.Helper()
	var got []string
	for _, finding := range must(f.Diagnose(f.t.Context(), needs)) {
		if finding.Level != forge.Fine {
			got = append(got, string(finding.Level)+": "+finding.Text)
		}
	}
	for i := range min(len(got), len(want)) {
		if strings.Contains(got[i], want[i]) {
			got[i] = want[i]
		}
	}
	equal(f.t, "findings", got, want)
}

func TestDiagnose(t *testing.T) {
	f := start(t)
	needs := forge.Needs{Trunk: "main", Strategy: queue.Merge, Checks: true, Label: "land"}
	sound := forgetest.Rules{Approvals: 1, Checks: []forge.CheckName{"interlock"}}
	f.finds(needs, "warning: The merge button")
	f.host.Protect("main", sound)
	f.finds(needs)

	f.host.Protect("main", forgetest.Rules{LockOut: true, Unknowable: true, Checks: sound.Checks})
	f.finds(needs, `fault: The ruleset "main" keeps the queue`, "fault: The queue cannot evaluate the rule required_deployments")
	f.host.Protect("main", forgetest.Rules{LockOut: true, Checks: sound.Checks})
	f.finds(forge.Needs{Trunk: "main", DryRun: true, Strategy: queue.Squash, Label: "ship"}, "warning: The label ship", "warning: Pull requests will show as closed")
	f.host.SetQuirks(githubtest.Quirks{Classic: true})
	f.finds(needs, "warning: main has classic", "fault: Classic protection keeps")

	f.host.Protect("main", sound)
	f.host.SetQuirks(githubtest.Quirks{Rules: []string{"required_linear_history"}})
	f.finds(needs, "fault: main must have a linear history")
	f.host.SetQuirks(githubtest.Quirks{})
	f.host.Protect(sampleBuildBranch, forgetest.Rules{LockOut: true})
	f.finds(needs, "from pushing interlock/**")
	f.host.Protect(sampleBuildBranch, forgetest.Rules{})

	f.answer("/repos/acme/app", http.StatusOK, `{"private":true}`, "X-OAuth-Scopes", "public_repo")
	f.finds(needs, "fault: interlock cannot write", "fault: The token lacks the scope repo", "warning: The token lacks the scope workflow")
	f.answer("", http.StatusUnauthorized, `{"message":"Bad credentials"}`)
	f.finds(needs, "Bad credentials")
	f.host.Proxy().SetFault(nil)

	needs.WebhookPath = "/webhooks/main"
	f.finds(needs, "warning: The webhook could not be checked")
	f.host.SetQuirks(githubtest.Quirks{Admin: true})
	f.finds(needs, "warning: No webhook")
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	f.host.Hook(receiver.URL+needs.WebhookPath, secret)
	f.finds(needs)
	f.connect(f.host.AppSettings())
	f.finds(needs)
}
