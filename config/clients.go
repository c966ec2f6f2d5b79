package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpgw/config/tree"
)

// client describes a program whose files we read: where they are, and how an entry
// of theirs differs from ours.
type client struct {
	userFiles    []place  // an earlier one overrides a later one
	projectFiles []string // below a project's folder; they may have globs

	// ownLayout says that the client could not read an entry of ours, so none is added
	// to its file, and that the keys at the top of the file are not misspellings of ours.
	ownLayout bool
	// mergesEntries says that the client joins the entries of one name in all of its files.
	mergesEntries bool
	// entries returns the servers of a section. It is nil if they are its members.
	entries func(r *reader, section *tree.Node) []*tree.Node
	// references rewrites a value's references as ours. It is nil if they are ours.
	references func(file, text string) string
	// timeoutUnit is what a bare "timeout" counts. It is 0 if that must be guessed.
	timeoutUnit time.Duration
	spellings   []spelling
	// finish applies what the client says about a server outside its entry.
	finish func(t translation)
}

// clients are in the order in which Import reads their files.
var clients = []*client{
	commonClient, claudeCodeClient, cursorClient, clineClient, vsCodeClient, codexClient, geminiClient, copilotClient,
	opencodeClient, zedClient, continueClient, gooseClient, mcporterClient, ampClient, windsurfClient, kiroClient,
}

var (
	ownClient = &client{timeoutUnit: time.Millisecond}

	// commonClient stands for Claude Desktop, and for all that copied its "mcpServers".
	commonClient = &client{userFiles: []place{
		// The MSIX package keeps its own copy of AppData, and the app then ignores the other.
		{namedBy("LOCALAPPDATA"), "Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"},
		{os.UserConfigDir, "Claude/claude_desktop_config.json"},
	}}
	cursorClient = &client{
		userFiles:    []place{{os.UserHomeDir, ".cursor/mcp.json"}},
		projectFiles: []string{".cursor/mcp.json"},
	}
	clineClient  = &client{userFiles: []place{{os.UserHomeDir, ".cline/data/settings/cline_mcp_settings.json"}}}
	vsCodeClient = &client{
		userFiles:    inEditors("mcp.json", "settings.json", "globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"),
		projectFiles: []string{".vscode/mcp.json"},
		timeoutUnit:  time.Millisecond,
	}
	windsurfClient = &client{userFiles: []place{
		{os.UserHomeDir, ".codeium/windsurf/mcp_config.json"}, {os.UserHomeDir, ".codeium/mcp_config.json"},
	}}
	kiroClient = &client{
		userFiles:    []place{{os.UserHomeDir, ".kiro/settings/mcp.json"}},
		projectFiles: []string{".kiro/settings/mcp.json"},
	}
	copilotClient = &client{
		userFiles:   []place{{folderOr("COPILOT_HOME", ".copilot"), "mcp-config.json"}},
		timeoutUnit: time.Millisecond,
		finish: func(t translation) {
			for settings := range t.read(t.beside("settings.json"), t.beside("config.json")) {
				t.disableIfListed(t.lookUp(settings, "disabledMcpServers"))
				t.disableIfListed(t.lookUp(settings, "disabled_mcp_servers"))
			}
		},
	}
)

// settingsFolders are the folders that hold a client's file in a workspace.
var settingsFolders = []string{
	".vscode", ".cursor", ".roo", ".gemini", ".codex", ".zed", ".amp", ".opencode", ".kiro/settings", ".continue/mcpServers",
}

// place is where a client keeps files.
type place struct {
	folder  func() (string, error)
	pattern string // a glob below the folder, with slashes
}

// paths returns the paths of the places. A glob gives those that match it now.
func paths(places ...place) (all []string) {
	for _, p := range places {
		dir, err := p.folder()
		if err != nil || dir == "" {
			continue
		}
		names := []string{p.pattern}
		if strings.Contains(p.pattern, "*") {
			names, _ = fs.Glob(os.DirFS(dir), p.pattern) // only a malformed pattern is an error
		}
		for _, name := range names {
			// Two places are the same on some systems.
			if path, err := filepath.Abs(filepath.Join(dir, name)); err == nil && !slices.Contains(all, path) {
				all = append(all, path)
			}
		}
	}
	return all
}

// namedBy returns the folder that a variable names, or "".
func namedBy(variable string) func() (string, error) {
	return func() (string, error) { return os.Getenv(variable), nil }
}

// folderOr returns the folder that a variable names, or else one in the home folder.
func folderOr(variable, inHome string) func() (string, error) {
	return func() (string, error) {
		if dir := os.Getenv(variable); dir != "" {
			return dir, nil
		}
		home, err := os.UserHomeDir()
		return filepath.Join(home, inHome), err
	}
}

// xdgConfig is where some clients keep their settings on macOS and Windows too.
var xdgConfig = folderOr("XDG_CONFIG_HOME", ".config")

// inEditors returns the places of files in the settings of VS Code and its relatives.
func inEditors(names ...string) (places []place) {
	for _, editor := range []string{"Code", "Code - Insiders", "VSCodium", "Cursor"} {
		for _, name := range names {
			places = append(places, place{os.UserConfigDir, editor + "/User/" + name})
		}
	}
	return places
}

// clientFiles returns the files of other clients: the user's own, and those of the
// project in the current folder.
func clientFiles() (user, project []string) {
	var userPlaces, projectPlaces []place
	for _, c := range clients {
		userPlaces = append(userPlaces, c.userFiles...)
		for _, pattern := range c.projectFiles {
			projectPlaces = append(projectPlaces, place{os.Getwd, pattern})
		}
	}
	user = slices.DeleteFunc(paths(userPlaces...), func(path string) bool { return !exists(path) })
	project = slices.DeleteFunc(paths(projectPlaces...), func(path string) bool { return !exists(path) || slices.Contains(user, path) })
	return user, project
}
