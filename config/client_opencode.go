package config

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpgw/config/tree"
)

var opencodeClient = &client{
	userFiles:     []place{{xdgConfig, "opencode/opencode.jsonc"}, {xdgConfig, "opencode/opencode.json"}, {xdgConfig, "opencode/config.json"}},
	projectFiles:  []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"},
	ownLayout:     true,
	mergesEntries: true,
	entries: func(r *reader, servers *tree.Node) []*tree.Node {
		return slices.DeleteFunc(slices.Clone(r.members(servers)), func(n *tree.Node) bool {
			return (n.Key == "servers" || n.Key == "timeout") && !isOpencodeEntry(n) // version 2 has these beside the entries of version 1
		})
	},
	references:  opencodeReferences,
	timeoutUnit: time.Millisecond,
	spellings: []spelling{
		{theirs: "environment", ours: "env"},
		{theirs: "timeout", rewrite: func(_ *reader, entry, timeout *tree.Node) {
			if timeout.Is(tree.Object) {
				entry.Remove("timeout")
				setOpencodeTimeouts(entry, timeout)
			}
		}},
	},
	finish: func(t translation) {
		root := t.def.section.file.root
		setOpencodeTimeouts(t.entry, t.lookUp(root, "mcp", "timeout"))
		t.entry.SetDefault("timeout", t.lookUp(root, "experimental", "mcp_timeout"))
		applyOpencodePermissions(t)
	},
}

func isOpencodeEntry(n *tree.Node) bool {
	key := n.FirstSet("type", "command", "url", "enabled")
	return key != nil && !key.Is(tree.Object)
}

// isOpencodeV1 reports servers directly under "mcp", where VS Code and Gemini CLI have other things.
func isOpencodeV1(_ *clientFile, mcp *tree.Node) bool {
	return slices.ContainsFunc(mcp.Children, isOpencodeEntry)
}

// isOpencodeFile tells the "mcp.servers" of version 2 from VS Code's.
func isOpencodeFile(file *clientFile, servers *tree.Node) bool {
	if isOpencodeEntry(servers) { // a server of that name
		return false
	}
	schema := file.root.Member("$schema")
	return strings.Contains(filepath.Base(file.path), "opencode") || schema != nil && strings.Contains(schema.Text, "opencode") ||
		slices.ContainsFunc(servers.Children, func(n *tree.Node) bool {
			kind := n.Member("type")
			return kind != nil && (kind.Text == "local" || kind.Text == "remote")
		})
}

var opencodeReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\{(env|file):[^}]+\}|\$\{`) })

// opencodeReferences rewrites {env:NAME}, which is empty if the variable is not set,
// and {file:PATH}, which starts at the file's own folder.
func opencodeReferences(file, text string) string {
	return opencodeReference().ReplaceAllStringFunc(text, func(ref string) string {
		switch kind, name, _ := strings.Cut(strings.Trim(ref, "${}"), ":"); kind {
		case "env":
			return "${" + name + ":-}"
		case "file":
			return "${" + filePrefix + absoluteUnexpanded(filepath.Dir(file), name) + "}"
		}
		return escapeReferences(ref)
	})
}

func setOpencodeTimeouts(entry, timeouts *tree.Node) {
	entry.SetDefault("startTimeout", timeouts.Member("startup"))
	entry.SetDefault("timeout", timeouts.FirstSet("execution", "request"))
}

// applyOpencodePermissions reads the rules for all agents, and then the default agent's.
func applyOpencodePermissions(t translation) {
	rules, agent := &toolRules{translation: t}, "build"
	for settings := range t.settings() {
		agent = cmp.Or(t.trimmed(settings.Member("default_agent")), agent)
		addOpencodeRules(rules, settings)
	}
	for settings := range t.settings() {
		addOpencodeRules(rules, t.lookUp(settings, "agent", agent))
		addOpencodeRules(rules, t.lookUp(settings, "agents", agent))
	}
	rules.write()
}

// addOpencodeRules reads the three ways in which its versions write rules about SERVER_TOOL.
func addOpencodeRules(rules *toolRules, scope *tree.Node) {
	add := func(source *tree.Node, glob string, allow bool) {
		for _, tool := range globsAfter(glob, safeName(rules.def.Key)+"_") {
			if !allow { // opencode writes _ for any character that is not safe
				tool = strings.ReplaceAll(tool, "_", "?")
			}
			rules.set(source, allow, tool)
		}
	}
	for _, rule := range rules.members(rules.lookUp(scope, "tools")) {
		add(rule, rule.Key, rules.boolean(rule))
	}
	if permission := rules.lookUp(scope, "permission"); permission.Is(tree.Quoted) {
		add(permission, "*", permission.Text != "deny")
	} else {
		for _, rule := range rules.members(permission) {
			effect := rule
			if rule.Is(tree.Object) { // by resource, which is always * for a server's tool
				effect = rule.Member("*")
			}
			if effect != nil {
				add(rule, rule.Key, rules.trimmed(effect) != "deny")
			}
		}
	}
	for _, rule := range rules.elements(rules.lookUp(scope, "permissions")) {
		if match(cmp.Or(rules.trimmed(rule.Member("resource")), "*"), "*") {
			add(rule, rules.trimmed(rule.Member("action")), rules.trimmed(rule.Member("effect")) != "deny")
		}
	}
}
