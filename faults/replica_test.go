//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// config keeps logs briefly, which has the replicas clean up as often.
const config = `listen: 127.0.0.1:0
data: ./data
keep_logs: 15s
database: %q
queues:
  main: {repo: %q, branch: main, conflicts: directory, budget: 4, ci: {command: %q}}
`

// replica is a data directory, and the `interlock serve` that is on it for now.
type replica struct {
	// Mutex is held by the fault that is at work on it.
	sync.Mutex
	dir     string
	process atomic.Pointer[process]
	// serving is nil while it cannot be called.
	serving atomic.Pointer[identity]
	// These count the lines of its log that tell of a fault.
	unreachable, unwritable atomic.Int64
}

// identity is what a replica logs when it is ready.
type identity struct{ URL, Replica string }

func (w *world) createReplica(name string) {
	r := &replica{dir: name}
	w.replicas = append(w.replicas, r)
	w.must(os.Mkdir(w.path(name), 0o700))
	w.must(os.WriteFile(w.path(name, "interlock.yaml"), fmt.Appendf(nil, config, w.database.url(), w.remote.link, check), 0o600))
	w.start(r)
}

// start does as a service manager would: a replica exits if it starts during an outage, and is started again.
func (w *world) start(r *replica) {
	w.await(r.dir+" to start", func() bool {
		cmd := exec.Command(w.path("interlock"), "serve", "--log-format", "json")
		cmd.Dir, cmd.SysProcAttr = w.path(r.dir), &syscall.SysProcAttr{}
		cmd.Env = append(os.Environ(), "PATH="+w.path("bin")+":"+os.Getenv("PATH"), "TRAPS="+w.path("traps"),
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=gc.auto", "GIT_CONFIG_VALUE_0=0") // or each clean-up would repack
		p := w.launch(r.dir, cmd, syscall.SIGKILL, func(line string) { w.read(r, line) })
		r.process.Store(p)
		w.await(r.dir+" to be ready", func() bool { return r.serving.Load() != nil || p.gone() })
		return r.serving.Load() != nil
	})
}

func (w *world) read(r *replica, line string) {
	var entry struct {
		Msg string
		identity
	}
	switch err := json.Unmarshal([]byte(line), &entry); {
	case strings.HasPrefix(line, "panic:"), strings.HasPrefix(line, "fatal error:"), strings.Contains(entry.Msg, "panic"):
		w.stop(fmt.Errorf("%s: %s", r.dir, line))
	case err == nil && entry.Msg == "ready":
		r.serving.Store(&entry.identity)
	case isFullDisk(line):
		r.unwritable.Add(1)
	case strings.Contains(line, "cannot reach the repository"):
		r.unreachable.Add(1)
	}
}

func isFullDisk(said string) bool { return strings.Contains(strings.ToLower(said), "file too large") }

func (w *world) shutDown(r *replica, signal syscall.Signal) *os.ProcessState {
	r.serving.Store(nil)
	defer r.serving.Store(nil) // in case it was just joining again
	return w.terminate(r.process.Load(), signal)
}

// limitFiles makes every write past some size fail, in a replica and in what it starts from now on.
func (w *world) limitFiles(r *replica, size uint64) {
	w.must(unix.Prlimit(r.process.Load().cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

// leader is nil if the queue's leader is none that can be called.
func (w *world) leader() *replica {
	name := w.status().Leader
	for _, r := range w.replicas {
		if id := r.serving.Load(); id != nil && id.Replica == name {
			return r
		}
	}
	return nil
}
