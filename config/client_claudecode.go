package config

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpgw/config/tree"
)

var (
	claudeCodeState    = place{folderOr("CLAUDE_CONFIG_DIR", ""), ".claude.json"}
	claudeCodeSettings = place{folderOr("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"}

	claudeCodeClient = &client{
		userFiles:    []place{claudeCodeState, {os.UserHomeDir, ".claude.json"}},
		projectFiles: []string{".mcp.json"},
		finish: func(t translation) {
			applyClaudeCodeProjects(t)
			applyClaudeCodeDenials(t)
			applyClaudeCodeServerLists(t)
		},
	}
)

func isClaudeCodeFile(file *clientFile, servers *tree.Node) bool {
	return fileNamed(".claude.json", ".mcp.json")(file, servers) || file.root.Member("projects") != nil
}

// inClaudeCodeProjectFile reports an entry of .mcp.json.
func (t translation) inClaudeCodeProjectFile() bool {
	return filepath.Base(t.def.section.file.path) == ".mcp.json"
}

// applyClaudeCodeProjects disables a server that a project has switched off. One
// gateway serves all projects, so that disables a user-level server in all of them.
func applyClaudeCodeProjects(t translation) {
	switch {
	case t.def.section.project != nil:
		t.disableIfListed(t.lookUp(t.def.section.project, "disabledMcpServers"))
	case t.inClaudeCodeProjectFile():
		for state := range t.read(paths(claudeCodeState)...) {
			for _, project := range t.members(t.lookUp(state, "projects")) {
				if filepath.Clean(project.Key) == t.def.dir {
					t.disableIfListed(t.lookUp(project, "disabledMcpServers"))
					t.disableIfListed(t.lookUp(project, "disabledMcpjsonServers"))
				}
			}
		}
	default:
		for _, project := range t.members(t.lookUp(t.def.section.file.root, "projects")) {
			if project.Member("mcpServers").Member(t.def.Key) == nil { // or else the name means the project's own
				t.disableIfListed(t.lookUp(project, "disabledMcpServers"))
			}
		}
	}
}

// claudeCodeSettingsFiles returns the user's settings, and those of the entry's project.
func claudeCodeSettingsFiles(t translation) []string {
	files := paths(claudeCodeSettings)
	if t.def.section.project != nil || t.inClaudeCodeProjectFile() {
		dir := filepath.Join(t.def.dir, ".claude")
		files = append(files, filepath.Join(dir, "settings.json"), filepath.Join(dir, "settings.local.json"))
	}
	return slices.Compact(files)
}

func applyClaudeCodeDenials(t translation) {
	rules, server := toolRules{translation: t}, "mcp__"+safeName(t.def.Key)
	for settings := range t.read(claudeCodeSettingsFiles(t)...) {
		if t.inClaudeCodeProjectFile() {
			t.disableIfListed(t.lookUp(settings, "disabledMcpjsonServers"))
		}
		deny := t.lookUp(settings, "permissions", "deny")
		for _, glob := range t.textList(deny) {
			if glob == server {
				glob += "__*"
			}
			rules.deny(deny, globsAfter(glob, server+"__")...)
		}
	}
	rules.write()
}

// applyClaudeCodeServerLists disables a server that a deny list has, or that the allow
// lists, taken together, do not have. Once they name any command, or any URL, a server
// of that kind is no longer allowed by its name.
func applyClaudeCodeServerLists(t translation) {
	kind := "serverUrl"
	if t.entry.FirstSet("command") != nil {
		kind = "serverCommand"
	}
	restricted, allowedBy := false, "serverName"
	var allowRules []*tree.Node
	for settings := range t.read(claudeCodeSettingsFiles(t)...) {
		for _, rule := range t.elements(t.lookUp(settings, "deniedMcpServers")) {
			if claudeCodeRuleMatches(t, rule, "serverName") || claudeCodeRuleMatches(t, rule, kind) {
				t.disable()
			}
		}
		allowed := t.lookUp(settings, "allowedMcpServers")
		restricted = restricted || !allowed.Unset()
		for _, rule := range t.elements(allowed) {
			if rule.FirstSet(kind) != nil {
				allowedBy = kind
			}
			if claudeCodeRuleMatches(t, rule, "serverName") || claudeCodeRuleMatches(t, rule, kind) {
				allowRules = append(allowRules, rule)
			}
		}
	}
	if restricted && !slices.ContainsFunc(allowRules, func(rule *tree.Node) bool { return rule.FirstSet(allowedBy) != nil }) {
		t.disable()
	}
}

// claudeCodeRuleMatches reports whether a rule has a key of that kind that the server matches.
func claudeCodeRuleMatches(t translation, rule *tree.Node, kind string) (matches bool) {
	t.members(rule) // it refuses a rule that is not an object
	wanted := rule.FirstSet(kind)
	var compared []string
	switch {
	case wanted == nil:
	case kind == "serverName":
		matches = t.text(wanted) == t.def.Key
	case kind == "serverCommand":
		argv := append([]string{t.trimmed(t.entry.Member("command"))}, t.arguments(t.entry.Member("args"))...)
		matches, compared = slices.Equal(t.arguments(wanted), argv), slices.Concat(argv, t.arguments(wanted))
	default:
		pattern, address := t.trimmed(wanted), t.trimmed(t.entry.Member("url"))
		matches, compared = matchURL(pattern, address), []string{pattern, address}
	}
	if !matches && strings.Contains(strings.Join(compared, " "), "${") {
		t.failf(wanted, "cannot be honoured: mcpgw compares a command or a URL only if neither side has a reference")
	}
	return matches
}

// matchURL matches a glob's origin and its path apart, so that a star in the host
// does not reach into the path. A glob with no path matches every path.
func matchURL(glob, address string) bool {
	scheme, rest, hasScheme := strings.Cut(glob, "://")
	u, err := url.Parse(address)
	if !hasScheme || err != nil {
		return match(glob, address)
	}
	host, path, hasPath := strings.Cut(rest, "/")
	name, defaultPort := strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if strings.Contains(name, ":") {
		name = "[" + name + "]"
	}
	host, port := strings.ToLower(host), cmp.Or(u.Port(), defaultPort)
	return match(strings.ToLower(scheme), u.Scheme) &&
		(match(host, name+":"+port) || port == defaultPort && match(host, name)) &&
		(!hasPath || match("/"+path, cmp.Or(u.EscapedPath(), "/")) || match("/"+path, u.RequestURI()))
}
