package gitlab

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/interlock/interlock/internal/forge"
)

// longestError keeps a gateway's whole HTML page out of the log.
const longestError = 500

type callError struct {
	text  string
	cause error
}

func (e callError) Error() string { return e.text }
func (e callError) Unwrap() error { return e.cause }

// failed says what was being done, without the token, which an error page may echo. It passes nil on.
func (p *project) failed(err error, doing string) error {
	if err == nil {
		return nil
	}
	text := strings.ReplaceAll(doing+": "+err.Error(), p.Token, "[token]")
	if len(text) > longestError {
		text = strings.ToValidUTF8(text[:longestError], "") + "…"
	}
	return callError{text, err}
}

// absent reports whether GitLab says that something in the project does not exist. A 404
// is also how it refuses a token that has lost the project, and how a gateway can fail.
func absent(err error) bool {
	answer, ok := errors.AsType[*gl.ErrorResponse](err)
	return ok && answer.StatusCode == http.StatusNotFound &&
		strings.HasPrefix(answer.Message, "{message: 404 ") && !strings.Contains(answer.Message, "Project Not Found")
}

// orNotFound marks the error of a call about a merge request or a note that is absent.
func orNotFound(err error) error {
	if absent(err) {
		return fmt.Errorf("%w: %w", forge.ErrNotFound, err)
	}
	return err
}

// withheld reports whether something is beyond the token's role or the project's tier.
func withheld(err error) bool {
	answer, ok := errors.AsType[*gl.ErrorResponse](err)
	return ok && (answer.StatusCode == http.StatusForbidden || answer.StatusCode == http.StatusNotFound)
}
