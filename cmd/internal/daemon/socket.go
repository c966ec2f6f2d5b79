package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"mcpgw/config/state"
)

// A private socket needs no key, because only its user can enter its folder.
// It belongs to whoever listens on it; a file that nobody answers is stale.

const (
	socketSuffix      = ".sock"
	socketLockTimeout = time.Minute
)

var errSocketTaken = errors.New("another gateway serves this config")

// socketPath decides which commands share a gateway: those of one binary, one
// config file, and the same values of the variables that its settings name.
func (s Setup) socketPath() (string, error) {
	var identity string
	build, err := buildID()
	if s.hasFile() {
		identity = s.Source.Identity()
	}
	return filepath.Join(socketDir(s.Home), s.socketPrefix()+shortDigest(build+identity, 16)+socketSuffix), err
}

// socketPrefix starts the name of every socket that serves this config file.
func (s Setup) socketPrefix() string { return shortDigest(s.Source.Path, 8) + "-" }

func shortDigest(text string, digits int) string { return state.Digest([]byte(text))[:digits] }

// buildID tells this binary from an older one at the same path.
var buildID = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	return fmt.Sprintln(info.Size(), info.ModTime().UnixNano()), nil
})

// socketDir is in the state folder, unless a socket's path there would be too long.
func socketDir(home string) string {
	const longest = 103 - len("/01234567-0123456789abcdef"+socketSuffix)
	if dir := filepath.Join(home, "run"); len(dir) <= longest {
		return dir
	}
	return filepath.Join(shortTempDir(), "mcpgw-"+shortDigest(home, 16))
}

// listSockets returns the sockets of a state folder whose names start with prefix.
func listSockets(home, prefix string) (paths []string) {
	dir := socketDir(home)
	entries, _ := os.ReadDir(dir) // without the folder there are no sockets
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, prefix) && strings.HasSuffix(name, socketSuffix) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	if err := checkPrivate(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// lockSockets takes a lock among the processes that share a folder of sockets:
// "start" to spawn a gateway, or "bind" to add or remove a socket.
func lockSockets(ctx context.Context, dir, name string) (unlock func(), err error) {
	if err := checkPrivate(dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, socketLockTimeout)
	defer cancel()
	file := flock.New(filepath.Join(dir, name+".lock"))
	if _, err := file.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}

// socket is a private socket that this process listens on.
type socket struct {
	*net.UnixListener
	path string
	file fs.FileInfo
}

// claimSocket listens at path. With takeOver, a background gateway there is asked to retire.
func claimSocket(path string, takeOver bool) (*socket, error) {
	ctx := context.Background()
	if err := os.MkdirAll(filepath.Dir(path), state.PrivateFolder); err != nil {
		return nil, err
	}
	unlock, err := lockSockets(ctx, filepath.Dir(path), "bind")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if holder, err := dialSocket(ctx, path); err == nil {
		defer holder.Close()
		if !takeOver {
			return nil, errSocketTaken
		}
		if agreed, err := sendControl(holder, retireRoute); !agreed {
			return nil, cmp.Or(err, errSocketTaken)
		}
	}
	_ = os.Remove(path) // if it stays, Listen says so
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // by then the path may belong to another gateway
	s := &socket{UnixListener: l, path: path}
	if err = os.Chmod(path, state.PrivateFile); err == nil {
		s.file, err = os.Lstat(path)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return s, nil
}

// reachable reports whether the socket's path still leads to it.
func (s *socket) reachable() bool {
	if s == nil {
		return false
	}
	file, err := os.Lstat(s.path)
	return err == nil && os.SameFile(file, s.file)
}

// release gives up the path. Callers that have already dialled are still accepted.
func (s *socket) release() {
	if s == nil {
		return
	}
	if unlock, err := lockSockets(context.Background(), filepath.Dir(s.path), "bind"); err == nil {
		if s.reachable() {
			_ = os.Remove(s.path) // if it stays, it is stale
		}
		unlock()
	}
	go closeListener(s.UnixListener)
}
