package cli

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A private socket needs no key, because only its user can enter its folder.
// It belongs to whoever listens on it; a file that nobody answers is stale.

const socketSuffix = ".sock"

var errSocketTaken = errors.New("another gateway serves this config")

// socketDir is in the state folder, unless a socket's path there would be too long.
func socketDir(home string) string {
	const longest = 103 - len("/01234567-0123456789abcdef"+socketSuffix)
	if dir := filepath.Join(home, "run"); len(dir) <= longest {
		return dir
	}
	return filepath.Join(shortTempDir(), "mcpgw-"+digest(8, home))
}

// sockets returns the sockets of a state folder whose names start with prefix.
func sockets(home, prefix string) (paths []string) {
	dir := socketDir(home)
	entries, _ := os.ReadDir(dir) // no folder, no sockets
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

// lock takes a lock among all processes that share a folder of sockets.
func lock(ctx context.Context, dir, name string) (unlock func(), err error) {
	if err := checkPrivate(dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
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
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, filepath.Dir(path), "bind")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if holder, err := dialSocket(ctx, path); err == nil {
		defer holder.Close()
		if !takeOver || !ask(holder, retireRoute) {
			return nil, errSocketTaken
		}
	}
	_ = os.Remove(path) // if it stays, Listen says so
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // by then the path may be another's
	s := &socket{UnixListener: l, path: path}
	if err = os.Chmod(path, 0o600); err == nil {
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
	if unlock, err := lock(context.Background(), filepath.Dir(s.path), "bind"); err == nil {
		if s.reachable() {
			_ = os.Remove(s.path) // if it stays, it is stale
		}
		unlock()
	}
	go closeListener(s.UnixListener)
}
