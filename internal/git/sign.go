package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/interlock/interlock/internal/queue"
)

const signTimeout = time.Minute

// Signer is the key that signs the queue's commits. It must work with no prompt.
// At most one field is set, and the zero value signs nothing.
type Signer struct {
	// SSHKey is the path of a private key, or of a public one that ssh-agent holds.
	SSHKey string
	// GPGKey names a key in gpg's keyring, by its id or its address.
	GPGKey string
}

// sign gives the armored signature that git would make.
func (s Signer) sign(ctx context.Context, payload string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	var cmd *exec.Cmd
	switch {
	case s.SSHKey != "" && s.GPGKey != "":
		return "", errors.New("cannot sign commits with both an SSH key and a GPG key: name one")
	case s.SSHKey != "":
		cmd = exec.CommandContext(ctx, "ssh-keygen", "-q", "-Y", "sign", "-n", "git", "-f", s.SSHKey)
	default:
		cmd = exec.CommandContext(ctx, "gpg", "--batch", "--pinentry-mode=error", "--armor", "--detach-sign", "--local-user", s.GPGKey)
	}
	var signature, complaint bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(payload), &signature, &complaint
	cmd.Env = append(Environ(), "LC_ALL=C", "SSH_ASKPASS_REQUIRE=never")
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 2*time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("cannot sign commits with the key %s, which must work with no prompt: %s: %w %s",
			s.SSHKey+s.GPGKey, cmd.Args[0], err, strings.Join(strings.Fields(complaint.String()), " "))
	}
	return strings.TrimSpace(signature.String()), nil
}

type digest = [sha256.Size]byte

// signedCommits remembers what each commit became when it was signed. Signing it
// again would give another id, so an entry lasts as long as git keeps the commit.
type signedCommits struct {
	mu  sync.Mutex
	ids map[digest]queue.Commit
}

// publishable stores a commit that will leave the mirror, signed if there is a key.
func (m *Mirror) publishable(ctx context.Context, text string) (queue.Commit, error) {
	if m.signer == (Signer{}) {
		return m.store(ctx, text)
	}
	m.signed.mu.Lock()
	defer m.signed.mu.Unlock()
	key := sha256.Sum256([]byte(text))
	if id, ok := m.signed.ids[key]; ok {
		return id, nil
	}
	signature, err := m.signer.sign(ctx, text)
	if err != nil {
		return "", err
	}
	header := "gpgsig"
	if len(m.emptyTree) == sha256Digits {
		header = "gpgsig-sha256"
	}
	headers, message, _ := strings.Cut(text, "\n\n")
	id, err := m.store(ctx, headers+"\n"+header+" "+strings.ReplaceAll(signature, "\n", "\n ")+"\n\n"+message)
	if err == nil {
		m.signed.ids[key] = id
	}
	return id, err
}

// forgetPruned drops the signed commits that git no longer has.
func (m *Mirror) forgetPruned(ctx context.Context) error {
	m.signed.mu.Lock()
	defer m.signed.mu.Unlock()
	if len(m.signed.ids) == 0 {
		return nil
	}
	out, err := m.run(ctx, lines(slices.Collect(maps.Values(m.signed.ids))), "cat-file", "--batch-check=", "--buffer")
	pruned := map[queue.Commit]bool{}
	for line := range strings.SplitSeq(out, "\n") {
		if id, ok := strings.CutSuffix(line, " missing"); ok {
			pruned[queue.Commit(id)] = true
		}
	}
	maps.DeleteFunc(m.signed.ids, func(_ digest, id queue.Commit) bool { return pruned[id] })
	return err
}
