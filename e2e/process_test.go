package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// process is one run of the program, in a process group of its own as under a shell.
type process struct {
	w        *world
	cmd      *exec.Cmd
	out, err string
	exited   chan struct{}
}

func (w *world) start(args ...string) *process {
	w.t.Helper()
	output := func() *os.File {
		file, err := os.CreateTemp(w.signals, "output.")
		must(w.t, err)
		return file
	}
	stdout, stderr := output(), output()
	defer stdout.Close()
	defer stderr.Close()
	// Not a URL, so that no command falls back on the default address, where a real server may be.
	address := "no server"
	if w.server != nil {
		address = w.server.url
	}
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = w.cwd, stdout, stderr, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = slices.Concat(os.Environ(), []string{"INTERLOCK_SERVER=" + address, "INTERLOCK_TOKEN=", "TMPDIR=" + w.tmp,
		"SIGNALS=" + w.signals, "no_proxy=127.0.0.1", "GORACE=atexit_sleep_ms=0 log_path=" + w.signal("race")}, w.env)
	must(w.t, cmd.Start())
	p := &process{w: w, cmd: cmd, out: stdout.Name(), err: stderr.Name(), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the status is in cmd.ProcessState
	}()
	w.processes = append(w.processes, p)
	return p
}

// do runs a command to its end, which must have this exit status.
func (w *world) do(status int, args ...string) *process {
	w.t.Helper()
	return w.start(args...).wantExit(status)
}

func (p *process) stdout() string { return contents(p.out) }
func (p *process) stderr() string { return contents(p.err) }
func (p *process) output() string { return p.stdout() + p.stderr() }

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) wait() int {
	p.w.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.w.t.Fatalf("%v does not end", p.cmd.Args[1:])
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) wantExit(status int) *process {
	p.w.t.Helper()
	if got := p.wait(); got != status {
		p.w.t.Fatalf("%v exited with %d, want %d:\n%s", p.cmd.Args[1:], got, status, clip(p.output()))
	}
	return p
}

func (p *process) awaitOutput(phrase string) {
	p.w.t.Helper()
	eventually(p.w.t, p.cmd.Args[1]+" prints "+phrase, func() bool {
		ended, said := p.ended(), strings.Contains(p.output(), phrase)
		if ended && !said {
			p.w.t.Fatalf("%v ended without printing %q", p.cmd.Args[1:], phrase)
		}
		return said
	})
}

// victim is who gets a signal.
type victim string

const (
	theProcess victim = "process"
	itsGroup   victim = "group"
)

var victims = []victim{theProcess, itsGroup}

// kill sends a signal, and waits for the process to end.
func (p *process) kill(v victim, signal syscall.Signal) {
	p.w.t.Helper()
	pid := p.cmd.Process.Pid
	if p.ended() {
		p.w.t.Fatalf("%v has ended by itself", p.cmd.Args[1:])
	}
	if v == itsGroup {
		pid = -pid
	}
	must(p.w.t, syscall.Kill(pid, signal))
	p.wait()
}

// stop ends the process, if it is still running.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.w.t.Errorf("%v ignores SIGTERM", p.cmd.Args[1:])
		_ = p.cmd.Process.Kill()
	}
}

// requests reads what --json printed, which must be all that is on stdout.
func (p *process) requests() (found []request) {
	p.w.t.Helper()
	p.wait()
	if err := json.Unmarshal([]byte(p.stdout()), &found); err != nil || found == nil {
		p.w.t.Fatalf("%v printed no JSON array (%v):\n%s", p.cmd.Args[1:], err, clip(p.output()))
	}
	return found
}

// begin starts to land refs in the world's mode, with a command that waits for their end.
func (w *world) begin(args ...string) *process {
	w.t.Helper()
	if w.mode == byRun {
		w.writeConfig()
		return w.start(append([]string{"run", "--json", "--repo", strings.Trim(w.settings["repo"], `"`)}, args...)...)
	}
	if w.server == nil {
		w.serve()
	}
	return w.start(append([]string{"land", "--wait", "--json"}, args...)...)
}

// outcomes maps refs to a state, followed by the reason if there is one.
type outcomes map[string]string

const (
	landed         = "landed"
	alreadyApplied = "landed already_applied"
	cancelled      = "cancelled"
	checkFailed    = "rejected check_failed"
	checkTimeout   = "rejected check_timeout"
	mergeConflict  = "rejected merge_conflict"
	headMoved      = "rejected head_moved"
	refDeleted     = "rejected ref_deleted"
	pushRefused    = "rejected push_refused"
	stackFailed    = "rejected stack_failed"
	unsupported    = "rejected unsupported"
	trunkRed       = "queued trunk_red"
)

// want checks how a command's requests ended, and that its exit status agrees.
func (p *process) want(want outcomes) map[string]request {
	p.w.t.Helper()
	got, status := p.w.wantOutcomes(p.requests(), want), 0
	for _, r := range got {
		if r.State != landed {
			status = 1
		}
	}
	p.wantExit(status)
	return got
}

func (w *world) wantOutcomes(requests []request, want outcomes) map[string]request {
	w.t.Helper()
	got := map[string]request{}
	for _, r := range requests {
		if got[r.Ref] = r; r.outcome() != want[r.Ref] {
			w.t.Errorf("%s is %q, want %q: %s", r.Ref, r.outcome(), want[r.Ref], clip(r.Message))
		}
	}
	if wantEqual(w.t, "requests", len(requests), len(want)); w.t.Failed() {
		w.t.FailNow()
	}
	return got
}
