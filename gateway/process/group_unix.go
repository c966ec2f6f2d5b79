//go:build unix

package process

import (
	"errors"
	"io"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardScript ends the process group $1 when its input closes, which the kernel
// sees to however the gateway dies. Unlike a parent-death signal, this reaches
// grandchildren and works on every Unix.
const guardScript = `trap '' HUP INT TERM; read line; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"`

// group is a child's process group, which is also a session of its own. So the
// child has no terminal, where an attempt to use the gateway's would suspend it.
type group struct {
	id         int
	guard      *exec.Cmd // nil where there is no shell
	guardStdin io.Closer
}

func startGroup(cmd *exec.Cmd) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	g := group{id: cmd.Process.Pid}
	guard := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", guardScript, "sh", strconv.Itoa(g.id)}, Dir: "/", Env: environment(nil, nil),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // so that a signal to the gateway's group spares it
	}
	if stdin, err := guard.StdinPipe(); err == nil && guard.Start() == nil {
		g.guard, g.guardStdin = guard, stdin
	}
	return g, nil
}

func (g group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g group) kill() {
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	if g.guard != nil {
		_ = g.guard.Process.Kill()
		_ = g.guardStdin.Close()
		_ = g.guard.Wait()
	}
}

// HasUnreadInput reports whether the child has yet to read something that was
// written to Stdin.
func (p *Process) HasUnreadInput() (unread bool) {
	if raw, err := p.childStdin.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			_, err := unix.Poll(fds, 0)
			unread = errors.Is(err, unix.EINTR) || fds[0].Revents&unix.POLLIN != 0
		})
	}
	return unread
}
