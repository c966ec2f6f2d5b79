// Package state owns the folder in which mcpgw keeps what it must remember: where
// that folder is, the generated key, the trust list, and how files are written.
package state

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"mcpgw/api"
)

const homeVariable = "MCPGW_HOME"

// KeyVariable is the environment variable that replaces the generated key.
const KeyVariable = "MCPGW_KEY"

// These are the modes of a file and of a folder that only the user may open.
const (
	PrivateFile   fs.FileMode = 0o600
	PrivateFolder fs.FileMode = 0o700
)

// Home returns the path of the state folder. It creates nothing.
func Home() (string, error) {
	if home := os.Getenv(homeVariable); home != "" {
		return filepath.Abs(home)
	}
	base, err := systemFolder()
	if err != nil {
		return "", FolderError(err)
	}
	return filepath.Join(base, "mcpgw"), nil
}

// systemFolder returns where programs keep a user's state on this system.
func systemFolder() (string, error) {
	switch xdg := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(xdg):
		return xdg, nil
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // the local application data, which does not roam
	case runtime.GOOS == "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// FolderError tells the user that the state folder cannot be used, and what to do.
func FolderError(cause error) *api.Error {
	return api.Errorf(api.ConfigInvalid, "Cannot use the state folder: %v", cause).
		Suggest("Set " + homeVariable + " to a folder that only you can write to")
}

// GivenKey returns MCPGW_KEY, or "".
func GivenKey() string { return strings.TrimSpace(os.Getenv(KeyVariable)) }

// DefaultKey returns MCPGW_KEY, or else the key in home, which the first
// caller generates.
func DefaultKey(home string) (string, error) {
	if key := GivenKey(); key != "" {
		return key, nil
	}
	path := filepath.Join(home, "key")
	if key, _ := storedKey(path); key != "" {
		return key, nil
	}
	unlock, err := Lock(home)
	if err != nil {
		return "", err
	}
	defer unlock()
	key, err := storedKey(path)
	if err == nil && key == "" {
		key = "mcpgw_" + rand.Text()
		err = WriteFile(path, []byte(key+"\n"))
	}
	if err != nil {
		return "", FolderError(err)
	}
	return key, nil
}

func storedKey(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}

// Lock takes the one lock that guards the key, the trust list and every edit of a
// config file. The lock file is in home, so that none is left in a project.
func Lock(home string) (unlock func(), err error) {
	if err := os.MkdirAll(home, PrivateFolder); err != nil {
		return nil, FolderError(err)
	}
	file := flock.New(filepath.Join(home, "config.lock"))
	if err := file.Lock(); err != nil {
		return nil, FolderError(err)
	}
	return func() { _ = file.Close() }, nil
}

// Digest returns a short hash of data. Stored state holds these hashes, so a
// change to this function needs a migration.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// WriteFile replaces the file at path with data, or leaves it as it was. The file,
// and any folder made for it, is private to the user.
func WriteFile(path string, data []byte) error { return WriteFileMode(path, data, PrivateFile) }

// WriteFileMode is [WriteFile] for a file that is to have the given mode.
func WriteFileMode(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, true)
}

// WriteCache is [WriteFile] without the wait for the disk, which can be long on a
// busy one. A power cut may damage the file, so its reader must check it.
func WriteCache(path string, data []byte) error { return replace(path, data, PrivateFile, false) }

func replace(path string, data []byte, mode fs.FileMode, durable bool) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, PrivateFolder); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".mcpgw-*.tmp")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err == nil && mode != PrivateFile {
		err = temp.Chmod(mode)
	}
	if err == nil && durable {
		err = temp.Sync()
	}
	if err = cmp.Or(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
