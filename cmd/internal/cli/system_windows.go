package cli

import (
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

const errClosedPipe = windows.ERROR_NO_DATA

func shortTempDir() string { return os.TempDir() }

// checkPrivate relies on the access list that a user's profile folders hand down.
func checkPrivate(string) error { return nil }

// hasQueue cannot tell here.
func hasQueue(net.Listener) bool { return false }

// detach keeps cmd from our console and its signals.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}
