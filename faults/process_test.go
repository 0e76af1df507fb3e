//go:build linux

package faults

import (
	"bufio"
	"os"
	"os/exec"
	"syscall"
)

// process is a server that the run has started. Its log comes by a pipe, which no full disk can stop.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	// last is the signal that ends it at once, with all that it has started.
	last syscall.Signal
}

func (w *world) launch(who string, cmd *exec.Cmd, last syscall.Signal, logged func(line string)) *process {
	w.must(w.ctx.Err())
	cmd.SysProcAttr.Pdeathsig = last
	log, err := cmd.StderrPipe()
	w.must(err)
	w.must(cmd.Start())
	p := &process{cmd: cmd, exited: make(chan struct{}), last: last}
	go func() {
		defer close(p.exited)
		for lines := bufio.NewReader(log); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				break
			}
			w.note(who, line[:len(line)-1])
			logged(line)
		}
		_ = cmd.Wait() // ProcessState has the answer
		w.note(who, cmd.ProcessState.String())
	}()
	return p
}

func (p *process) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// terminate sends a signal that the process must still be there to get, and waits for it to exit.
func (w *world) terminate(p *process, signal syscall.Signal) *os.ProcessState {
	w.must(p.cmd.Process.Signal(signal))
	w.await("an exit on "+signal.String(), p.gone)
	return p.cmd.ProcessState
}

func (p *process) end() {
	if p != nil {
		_ = p.cmd.Process.Signal(p.last) // it may have gone
		<-p.exited
	}
}
