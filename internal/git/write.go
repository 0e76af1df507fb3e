package git

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/queue"
)

var validIdent = regexp.MustCompile(`^[^<>\s[:cntrl:]][^<>[:cntrl:]]* <[^<>\s[:cntrl:]]+>$`)

// identify settles who commits, and proves that the key can sign. With no committer
// given, it is whoever git's configuration names in dir.
func (m *Mirror) identify(ctx context.Context, dir string, o Options) error {
	m.committer, m.signer = o.Committer, o.Sign
	if m.committer == "" {
		ident, _ := RunIn(ctx, dir, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
		m.committer = cmp.Or(ident[:strings.LastIndexByte(ident, '>')+1], "Interlock <interlock@localhost>")
	} else if !validIdent.MatchString(m.committer) {
		return fmt.Errorf("the committer %q is not of the form Name <email>", m.committer)
	}
	if m.signer == (Signer{}) {
		return nil
	}
	m.signed.ids = map[digest]queue.Commit{}
	_, err := m.signer.sign(ctx, "A trial of the key\n")
	return err
}

func (m *Mirror) committerAt(when time.Time) string {
	return fmt.Sprintf("%s %d +0000", m.committer, when.Unix())
}

// commitText is a commit as git stores it. Unlike commit-tree, it keeps any author as it is.
func commitText(tree queue.Commit, parents []queue.Commit, author, committer, message string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "tree %s\n", tree)
	for _, parent := range parents {
		fmt.Fprintf(&text, "parent %s\n", parent)
	}
	fmt.Fprintf(&text, "author %s\ncommitter %s\n\n%s", author, committer, message)
	return text.String()
}

func (m *Mirror) store(ctx context.Context, text string) (queue.Commit, error) {
	if id, ok := m.written.get(text); ok {
		return id, nil
	}
	id, err := m.run(ctx, text, "hash-object", "-w", "-t", "commit", "--literally", "--stdin")
	if err != nil {
		return "", err
	}
	m.written.put(text, queue.Commit(id))
	return queue.Commit(id), nil
}

// Marker is a commit of the queue's own that changes no file.
type Marker struct {
	Parent  queue.Commit
	Message string
	At      time.Time
}

// Mark writes a marker.
func (m *Mirror) Mark(ctx context.Context, marker Marker) (queue.Commit, error) {
	tree, err := m.run(ctx, "", "rev-parse", "--verify", string(marker.Parent)+"^{tree}")
	if err != nil {
		return "", err
	}
	ident := m.committerAt(marker.At)
	return m.publishable(ctx, commitText(queue.Commit(tree), []queue.Commit{marker.Parent}, ident, ident, marker.Message))
}

// IsMarker reports whether a commit of the remote is that marker, however it was signed.
func (m *Mirror) IsMarker(ctx context.Context, id queue.Commit, marker Marker) (bool, error) {
	if err := m.Fetch(ctx, id); err != nil {
		return false, err
	}
	out, err := m.run(ctx, "", "rev-list", "--max-count=1", "--no-commit-header", "--format=%P%n%B", string(id), "--")
	if err != nil || strings.TrimSpace(out) != strings.TrimSpace(string(marker.Parent)+"\n"+marker.Message) {
		return false, err
	}
	from, to, err := m.Trees(ctx, Diff{From: marker.Parent, To: id})
	return err == nil && from == to, err
}
