//go:build unix

package upstream

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardScript ends its process group when its input does, which the kernel sees
// to however the gateway dies. Unlike a parent-death signal, that reaches
// grandchildren and works on every Unix.
const guardScript = `trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 1; kill -s KILL 0`

// family is a child's process group. The guard is in it, so the group's id
// cannot pass to a stranger before kill.
type family struct {
	group int
	guard *exec.Cmd // nil where there is no shell
	leash io.Closer // the guard's input
}

func startFamily(cmd *exec.Cmd) (family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return family{}, err
	}
	f := family{group: cmd.Process.Pid}
	guard := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", guardScript}, Dir: "/", Env: environment(nil),
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pgid: f.group},
	}
	if leash, err := guard.StdinPipe(); err == nil && guard.Start() == nil {
		f.guard, f.leash = guard, leash
	}
	return f, nil
}

func (f family) terminate() { _ = syscall.Kill(-f.group, syscall.SIGTERM) }

func (f family) kill() {
	_ = syscall.Kill(-f.group, syscall.SIGKILL)
	if f.guard != nil {
		_ = f.leash.Close()
		_ = f.guard.Wait()
	}
}

// exitStatus reports death by a signal as shells do.
func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func (p *process) hasUnreadInput() (unread bool) {
	control(p.input, func(fd int) {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, err := unix.Poll(fds, 0)
		unread = errors.Is(err, unix.EINTR) || fds[0].Revents&unix.POLLIN != 0
	})
	return unread
}

// hungUp reports whether the peer has closed a socket, without reading from it.
func hungUp(conn syscall.Conn) bool {
	closed := true // if net/http has closed it already
	control(conn, func(fd int) {
		n, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		closed = n == 0 && err == nil || errors.Is(err, unix.ECONNRESET)
	})
	return closed
}

func control(conn syscall.Conn, f func(fd int)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}
