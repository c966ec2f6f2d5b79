package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/config/state"
	"mcpgw/config/tree"
)

const (
	configVariable = "MCP_CONFIG"
	projectFile    = ".mcp-cli.json"
	maxFileBytes   = 32 << 20
)

// Source is where a config file is.
type Source struct {
	Path    string // absolute
	Project bool   // found by walking up from the current folder, so it needs trust
}

// Find returns the first config file of: explicit, MCP_CONFIG, the project's,
// and the user's own.
func Find(explicit string) (Source, error) {
	s, err := FindOrNew(explicit)
	if err == nil && !exists(s.Path) {
		if cmp.Or(explicit, os.Getenv(configVariable)) != "" {
			return Source{}, readError(s.Path, fs.ErrNotExist)
		}
		return Source{}, api.Errorf(api.ConfigNotFound, "No config file: there is no %s here or above, and no %s", projectFile, s.Path).
			Suggest("Try: mcpgw servers add NAME -- COMMAND, mcpgw servers import, or mcpgw --demo")
	}
	// A background gateway cannot see a pipe such as <(…), so it is refused here, by name.
	if info, statErr := os.Stat(s.Path); err == nil && statErr == nil && !info.Mode().IsRegular() {
		_, err = readFile(s.Path)
		return Source{}, readError(s.Path, err)
	}
	return s, err
}

// FindOrNew is Find, but where there is no file it names the one that
// [Source.Add] and [Source.Import] will create.
func FindOrNew(explicit string) (Source, error) {
	if path := cmp.Or(explicit, os.Getenv(configVariable)); path != "" {
		path, err := absolute(path)
		return Source{Path: path}, err
	}
	if dir, err := os.Getwd(); err == nil {
		for below := ""; dir != below; below, dir = dir, filepath.Dir(dir) {
			if path := filepath.Join(dir, projectFile); exists(path) {
				return Source{Path: path, Project: true}, nil
			}
		}
	}
	path, err := userFile()
	return Source{Path: path}, err
}

// userFile returns the user's own file, or where a new one belongs.
func userFile() (string, error) {
	xdg := os.Getenv("XDG_CONFIG_HOME")
	home, _ := os.UserHomeDir()
	if xdg == "" && home == "" {
		return "", api.Errorf(api.ConfigNotFound, "No config file, and no home folder to look in").Suggest("Try: mcpgw --config FILE")
	}
	standard := filepath.Join(cmp.Or(xdg, filepath.Join(home, ".config")), "mcp-cli", "config.json")
	dotted := filepath.Join(home, ".mcp-cli", "config.json")
	if !exists(standard) && home != "" && (xdg == "" || exists(dotted)) {
		return absolute(dotted)
	}
	return absolute(standard)
}

// exists counts a dangling link, so that it is reported and not passed over.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// absolute also expands a leading ~, which no shell does in --config=~/x.
func absolute(path string) (string, error) {
	home, rest, err := cutTilde(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(home + rest)
}

// Identity returns a hash of all that gives two commands different settings for
// the gateway itself: the file's path, its need for trust, and the values of the
// variables that its settings name or that override them. Those that only servers
// name do not count. It is quick, and works on any file.
func (s Source) Identity() string {
	// How a gateway listens and logs makes no difference to a command that calls it.
	ignored := []string{"gateway.listen", "gateway.publicUrl", "gateway.allowedHosts", "gateway.corsOrigins", "preferences.logLevel"}
	var names []string
	for _, s := range settings {
		if !slices.Contains(ignored, s.key) {
			names = append(names, s.variable)
		}
	}
	data, _ := readFile(s.Path) // Load reports a file that cannot be read
	if text, _ := tree.UTF8(data); mayHaveVariableSettings(text) {
		d, _ := tree.Parse(s.Path, data)
		names = slices.Concat(names, variablesIn(d.Root.Member("gateway")), variablesIn(d.Root.Member("preferences")))
	}
	slices.Sort(names)
	hashed := fmt.Appendf(nil, "%s\x00%t", s.Path, s.Project)
	for _, name := range slices.Compact(names) {
		if value, ok := os.LookupEnv(name); ok {
			hashed = fmt.Appendf(hashed, "\x00%s=%s", name, value)
		}
	}
	return state.Digest(hashed)
}

// mayHaveVariableSettings spares most commands the parsing of the file.
func mayHaveVariableSettings(text []byte) bool {
	if !bytes.Contains(text, []byte("${")) {
		return false
	}
	text = bytes.ToLower(text)
	return bytes.Contains(text, []byte("gateway")) || bytes.Contains(text, []byte("preferences"))
}

// variablesIn returns the names in the references in n, which may be nil.
func variablesIn(n *tree.Node) (names []string) {
	if n == nil {
		return nil
	}
	for _, rest := range strings.Split(n.Text, "${")[1:] {
		rest = strings.TrimPrefix(rest, envPrefix)
		if end := strings.IndexAny(rest, ":}"); end > 0 {
			names = append(names, rest[:end])
		}
	}
	for _, child := range n.Children {
		names = append(names, variablesIn(child)...)
	}
	return names
}

// Trust records that the file may be loaded with its present content.
func (s Source) Trust(home string) error {
	unlock, err := state.Lock(home)
	if err != nil {
		return err
	}
	defer unlock()
	data, err := readFile(s.Path)
	if err != nil {
		return readError(s.Path, err)
	}
	return state.Trust(home, s.Path, data)
}

// readFile refuses pipes and devices, which may never end and cannot be read twice.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return os.ReadFile(path)
}

func readError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return api.Errorf(api.ConfigNotFound, "Config file %s does not exist", path).
			Suggest("Check the path, or try: mcpgw servers init --path " + api.ShellQuote(path))
	}
	return api.Errorf(api.ConfigInvalid, "Cannot read the config file: %v", err)
}

// baseFolder returns where a file's relative paths start: its folder, or for a
// file in a client's settings folder, the workspace that holds that folder.
func baseFolder(path string) string {
	dir := filepath.Dir(path)
	for _, folder := range settingsFolders {
		if workspace, ok := strings.CutSuffix(dir, filepath.FromSlash("/"+folder)); ok {
			return filepath.Clean(workspace + string(filepath.Separator))
		}
	}
	return dir
}

func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
