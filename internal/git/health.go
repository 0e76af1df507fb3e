package git

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"syscall"
)

// shortages are the errors that say nothing of what git was asked to do.
var shortages = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS, syscall.EIO, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE}

// IsShortage reports whether git failed for want of disk or memory, or was killed.
func IsShortage(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && (failed.Status < 0 || slices.ContainsFunc(shortages, func(errno syscall.Errno) bool {
		return strings.Contains(strings.ToLower(failed.Stderr), errno.Error())
	}))
}

// Works reports whether the mirror can be written to just now, and the remote answers.
func (m *Mirror) Works(ctx context.Context) bool {
	_, err := m.run(ctx, rand.Text(), "hash-object", "-w", "--stdin")
	if err == nil {
		_, err = m.Remote.lsRemote(ctx, nil, "HEAD")
	}
	return err == nil
}
