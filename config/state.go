package config

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"mcpgw/api"
)

const (
	homeVariable = "MCPGW_HOME"
	keyVariable  = "MCPGW_KEY"

	privateFile   fs.FileMode = 0o600
	privateFolder fs.FileMode = 0o700
)

// Home returns the folder for our state, which is private to the user. It
// creates nothing.
func Home() (string, error) {
	if home := os.Getenv(homeVariable); home != "" {
		return filepath.Abs(home)
	}
	base, err := stateBase()
	if err != nil {
		return "", api.Errorf(api.ConfigInvalid, "There is no folder for mcpgw's state: %v", err).Suggest("Set " + homeVariable)
	}
	return filepath.Join(base, "mcpgw"), nil
}

func stateBase() (string, error) {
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

// DefaultKey returns MCPGW_KEY, or else the key in home, which the first
// caller generates.
func DefaultKey(home string) (string, error) {
	if key := strings.TrimSpace(os.Getenv(keyVariable)); key != "" {
		return key, nil
	}
	path := filepath.Join(home, "key")
	if key, _ := storedKey(path); key != "" {
		return key, nil
	}
	unlock, err := lock(home)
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
		return "", stateError(err)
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

// lock takes the one lock that guards the key, the trust list and every edit
// of a config file. It lives in home, so it never litters a project.
func lock(home string) (unlock func(), err error) {
	if err := os.MkdirAll(home, privateFolder); err != nil {
		return nil, stateError(err)
	}
	file := flock.New(filepath.Join(home, "config.lock"))
	if err := file.Lock(); err != nil {
		return nil, stateError(err)
	}
	return func() { _ = file.Close() }, nil
}

func stateError(err error) error {
	return api.Errorf(api.ConfigInvalid, "Cannot use the state folder: %v", err).
		Suggest("Set " + homeVariable + " to a folder that you can write to")
}

// WriteFile replaces path with data, or leaves it as it was. The file, and any
// folder made for it, is private to the user.
func WriteFile(path string, data []byte) error { return replaceFile(path, data, privateFile) }

func replaceFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, privateFolder); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".mcpgw-*.tmp")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err == nil && mode != privateFile {
		err = temp.Chmod(mode)
	}
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
