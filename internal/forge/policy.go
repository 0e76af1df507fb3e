package forge

import (
	"fmt"
	"strings"
	"text/template"
)

// Policy is the operator's settings for a queue's pull requests.
type Policy struct {
	Kind Kind
	// URL and Repo are as in Settings.
	URL, Repo string
	Label     Label
	Status    CheckName
	// Admission is the checks that a head must pass, beyond those that the forge requires.
	Admission []Check
	// Bots is the logins that may label their own pull requests without write access.
	Bots []string
	// Rewrite lets the queue push a squash or a rebase to its branch, so that it shows as merged.
	Rewrite bool
	// Delete says whether a landed branch is deleted; nil leaves it to the forge's settings.
	Delete *bool
	Squash MessageTemplate
}

// MessageTemplate is a text/template for a commit's message.
type MessageTemplate string

// DefaultSquash gives "Title (#12)", and then the body.
const DefaultSquash MessageTemplate = "{{.Title}} ({{.Ref}})\n\n{{.Body}}"

// Render fills the template in. It always gives a message with a subject.
func (t MessageTemplate) Render(kind Kind, p *Pull) (string, error) {
	parsed, err := template.New("").Option("missingkey=error").Parse(string(t))
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = parsed.Execute(&text, map[string]string{"Title": strings.Join(strings.Fields(p.Title), " "), "Body": p.Body,
		"Number": p.Number.String(), "Ref": kind.Mention(p.Number), "URL": p.URL, "Author": p.Author.Login, "Branch": p.Branch})
	if err != nil {
		return "", fmt.Errorf("%w; it can use .Title, .Body, .Number, .Ref, .URL, .Author and .Branch", err)
	}
	if message := strings.TrimSpace(text.String()); message != "" {
		return message, nil
	}
	return kind.Mention(p.Number), nil
}
