package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

const (
	trustFile    = "trust.json"
	trustVersion = 1

	// Earlier contents stay trusted, so switching branches asks nothing, and a
	// reader that races an edit finds both the old and the new one.
	trustedPerPath = 64
)

type trustList struct {
	Version int                 `json:"version"`
	Files   map[string][]string `json:"files"` // digests of contents by path, oldest first
}

// Trust records that the file at path may be loaded with its present content.
func Trust(home, path string) error {
	path, err := absolute(path)
	if err != nil {
		return err
	}
	unlock, err := lock(home)
	if err != nil {
		return err
	}
	defer unlock()
	data, err := readFile(path)
	if err != nil {
		return readError(path, err)
	}
	return addTrust(home, path, data)
}

// addTrust needs the lock.
func addTrust(home, path string, content []byte) error {
	list, err := readTrust(home)
	if err != nil {
		return err
	}
	key, sum := trustKey(path), digest(content)
	others := slices.DeleteFunc(list.Files[key], func(s string) bool { return s == sum })
	list.Files[key] = append(others[max(0, len(others)+1-trustedPerPath):], sum)
	data, err := json.Marshal(list, json.Deterministic(true), jsontext.WithIndent("  "))
	if err == nil {
		err = WriteFile(filepath.Join(home, trustFile), append(data, '\n'))
	}
	if err != nil {
		return stateError(err)
	}
	return nil
}

// checkTrust returns nil if this content is trusted at this path.
func checkTrust(home, path string, content []byte) error {
	list, err := readTrust(home)
	if err != nil {
		return err
	}
	known := list.Files[trustKey(path)]
	if slices.Contains(known, digest(content)) {
		return nil
	}
	why := "is not trusted yet"
	if len(known) > 0 {
		why = "has changed since it was trusted"
	}
	return api.Errorf(api.ConfigUntrusted, "%s %s, and it can run commands", path, why).
		Suggest("Read the file, then run: mcpgw trust")
}

func readTrust(home string) (trustList, error) {
	path := filepath.Join(home, trustFile)
	list := trustList{Version: trustVersion}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return list, stateError(err)
	case json.Unmarshal(data, &list) != nil || list.Version != trustVersion:
		return list, api.Errorf(api.ConfigInvalid, "The trust list %s is damaged, or is from a newer mcpgw", path).
			Suggest("Upgrade mcpgw, or delete that file and run: mcpgw trust")
	}
	if list.Files == nil {
		list.Files = map[string][]string{}
	}
	return list, nil
}

// trustKey resolves links in the folder but not in the file: a link to a trusted
// file would run that file's commands among another project's scripts.
func trustKey(path string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}
