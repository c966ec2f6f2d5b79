package store

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
)

// A folder reads and atomically replaces private files, named by slash paths.
// It goes through [os.Root], with which Windows too can replace or remove a
// file that is being read.
type folder struct {
	dir  string
	home string // where this process stages files, so that they go when it dies
}

func (f folder) path(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

func (f folder) read(name string) ([]byte, error) {
	data, _, err := f.readRange(name, 0, math.MaxInt64)
	return data, err
}

func (f folder) readRange(name string, offset, n int64) (data []byte, size int64, err error) {
	file, err := os.OpenInRoot(f.dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, ErrNotFound
	} else if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	if size, err = file.Seek(0, io.SeekEnd); err != nil {
		return nil, 0, err
	}
	data = make([]byte, max(0, min(n, size-offset)))
	_, err = file.ReadAt(data, offset)
	return data, size, err
}

// list returns a subfolder's entries in order of name, and none if it is missing.
func (f folder) list(name string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(f.path(name))
	return entries, unlessMissing(err)
}

func (f folder) openLedger() (*os.File, error) {
	return os.OpenFile(f.path("ledger"), os.O_RDWR|os.O_CREATE, 0o600)
}

// stage writes data durably to a file that nobody reads, and returns its name.
// The caller renames or discards it.
func (f folder) stage(data []byte) (string, error) {
	file, err := os.CreateTemp(f.path(f.home), "staged-")
	if err != nil {
		return "", err
	}
	staged := f.home + "/" + filepath.Base(file.Name())
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		f.discard(staged)
	}
	return staged, err
}

// discard removes a staged file, unless it was renamed.
func (f folder) discard(staged string) { _ = f.remove(staged) }

func (f folder) rename(staged, name string) error {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Rename(staged, name)
}

func (f folder) put(name string, data []byte) error {
	staged, err := f.stage(data)
	if err != nil {
		return err
	}
	defer f.discard(staged)
	return f.rename(staged, name)
}

func (f folder) remove(name string) error { return unlessMissing(os.Remove(f.path(name))) }

// sync makes the names in a subfolder survive a loss of power.
func (f folder) sync(name string) error {
	if runtime.GOOS == "windows" { // it cannot flush a folder, and NTFS journals renames
		return nil
	}
	dir, err := os.Open(f.path(name))
	if err != nil {
		return unlessMissing(err)
	}
	defer dir.Close()
	return dir.Sync()
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
