// Package process starts a child process, and stops it together with every
// process that it has started. They also end if the gateway is killed.
package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"mcpgw/config"
)

// Process is a running child. Its owner must call [Process.Kill] and then
// [Process.Close], even if the child has exited by itself.
type Process struct {
	Stdin, Stdout, Stderr *os.File
	Exited                <-chan struct{} // closed when the child has exited

	cmd        *exec.Cmd
	group      group
	childStdin *os.File // the child's end of Stdin, kept open to see what it has not read
}

// Start runs the command of a stdio server. It inherits from the environment given,
// or if that is nil, from this process.
func Start(c *config.Connection, from *config.Environment) (*Process, error) {
	if info, err := os.Stat(c.Dir); c.Dir != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("its working directory %s is not a folder", c.Dir)
	}
	env := environment(from, c.Env)
	path, err := lookPath(c.Command, c.Dir, env)
	if err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	p := &Process{Exited: exited}
	var stdout, stderr *os.File
	var errs [3]error
	p.childStdin, p.Stdin, errs[0] = os.Pipe()
	p.Stdout, stdout, errs[1] = os.Pipe()
	p.Stderr, stderr, errs[2] = os.Pipe()
	defer stdout.Close()
	defer stderr.Close()
	if err = errors.Join(errs[:]...); err == nil {
		p.cmd = &exec.Cmd{
			Path: path, Args: append([]string{path}, c.Args...), Dir: c.Dir, Env: env,
			Stdin: p.childStdin, Stdout: stdout, Stderr: stderr,
		}
		p.group, err = startGroup(p.cmd)
	}
	if errors.Is(err, os.ErrNotExist) { // lookPath has seen the file itself
		err = fmt.Errorf("the interpreter of %s is missing, or its #! line ends in a carriage return", path)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	go func() {
		defer close(exited)
		_ = p.cmd.Wait() // ProcessState says how it ended
	}()
	return p, nil
}

// Terminate asks the child and its descendants to exit.
func (p *Process) Terminate() { p.group.terminate() }

// Kill ends the child and its descendants, and waits for the child.
func (p *Process) Kill() {
	p.group.kill()
	_ = p.cmd.Process.Kill() // in case it has left its group
	<-p.Exited
}

// ExitStatus says how the child ended, as a number and in words. The child
// must have exited.
func (p *Process) ExitStatus() (int, string) {
	state := p.cmd.ProcessState
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), state.String() // as shells report it
	}
	return state.ExitCode(), state.String()
}

// DiscardInput empties the child's input, and returns how many bytes the child
// had not read. Stdin must be closed first.
func (p *Process) DiscardInput() int64 {
	n, _ := io.Copy(io.Discard, p.childStdin)
	return n
}

// Close closes the pipes.
func (p *Process) Close() {
	for _, f := range []*os.File{p.Stdin, p.childStdin, p.Stdout, p.Stderr} {
		_ = f.Close()
	}
}
