package gitlab

import (
	"context"
	"errors"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/queue"
)

// rule identifies one of GitLab's mergeability checks.
type rule string

const (
	ruleApprovals rule = "NOT_APPROVED"
	ruleChanges   rule = "REQUESTED_CHANGES"
	rulePipeline  rule = "CI_MUST_PASS"
)

// ruling is a mergeability check's status.
type ruling string

const (
	met      ruling = "SUCCESS"
	warned   ruling = "WARNING"
	inactive ruling = "INACTIVE"
	checking ruling = "CHECKING"
)

func (r ruling) holds() bool { return r != met && r != warned && r != inactive }

// mergeability has every rule's own ruling, whoever asks. REST's detailed_merge_status
// has only the first that fails, which may be the pipeline that the queue itself holds open.
type mergeability struct {
	Head   queue.Commit `json:"diffHeadSha"`
	Checks []struct {
		Rule   rule   `json:"identifier"`
		Ruling ruling `json:"status"`
	} `json:"mergeabilityChecks"`
}

// of is inactive for a rule that this edition of GitLab lacks.
func (m *mergeability) of(r rule) ruling {
	for _, check := range m.Checks {
		if check.Rule == r {
			return check.Ruling
		}
	}
	return inactive
}

const mergeabilityQuery = `query($project: ID!, $iid: String!) {
  project(fullPath: $project) { mergeRequest(iid: $iid) { diffHeadSha mergeabilityChecks { identifier status } } }
}`

func (p *project) mergeability(ctx context.Context, number queue.PullNumber) (*mergeability, error) {
	var answer struct {
		Data struct {
			Project struct{ MergeRequest mergeability }
		}
		Errors []struct{ Message string }
	}
	query := gl.GraphQLQuery{Query: mergeabilityQuery, Variables: map[string]any{"project": p.Repo, "iid": number.String()}}
	_, err := p.api.GraphQL.Do(query, &answer, gl.WithContext(ctx))
	found := &answer.Data.Project.MergeRequest
	// GraphQL fails with a 200, and refuses with a null.
	switch {
	case err != nil:
	case len(answer.Errors) > 0:
		err = errors.New(answer.Errors[0].Message)
	case len(found.Checks) == 0:
		err = errors.New("GitLab shows none to this token")
	}
	return found, p.failed(err, "read the merge checks of "+mention(number))
}
