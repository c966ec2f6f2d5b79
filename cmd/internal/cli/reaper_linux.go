package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// reaper returns the job of a container's first process, or nil for any other.
// Every orphan becomes that process's child, and stays a zombie until it waits.
// Waiting for any child would take exit statuses from os/exec, so the command
// runs in a second process, and this one only reaps and passes signals on.
func (a *app) reaper(argv []string) func() error {
	if os.Getpid() != 1 {
		return nil
	}
	return func() error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, append(endSignals(), syscall.SIGQUIT)...)
		child, err := os.StartProcess(self, argv, &os.ProcAttr{
			Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
			Sys:   &syscall.SysProcAttr{Setsid: true}, // or it would get a terminal's signals twice
		})
		if err != nil {
			return err
		}
		go func() {
			for s := range signals {
				_ = child.Signal(s) // it fails only if the child has exited
			}
		}()
		a.exit, err = reapUntil(child.Pid)
		return err
	}
}

// reapUntil reaps every child until one of them exits, and returns its status as shells do.
func reapUntil(pid int) (int, error) {
	for {
		var status syscall.WaitStatus
		switch reaped, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case reaped == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case reaped == pid:
			return status.ExitStatus(), nil
		}
	}
}
