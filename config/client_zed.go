package config

import (
	"cmp"
	"strings"

	"mcpgw/config/tree"
)

var zedClient = &client{
	userFiles:    []place{{xdgConfig, "zed/settings.json"}, {namedBy("APPDATA"), "Zed/settings.json"}},
	projectFiles: []string{".zed/settings.json"},
	ownLayout:    true,
	references:   noReferences,
	spellings: []spelling{{theirs: "command", rewrite: func(_ *reader, entry, command *tree.Node) {
		if command.Is(tree.Object) { // as older versions wrote it
			entry.Remove("command")
			entry.SetDefault("command", command.Member("path"))
			for _, key := range []string{"args", "env", "timeout"} {
				entry.SetDefault(key, command.Member(key))
			}
		}
	}}},
	finish: func(t translation) {
		if !looksLikeServer(t.entry) {
			t.failf(t.entry, `has no "command" or "url": it is an extension, which only Zed can run`)
		}
		t.entry.SetDefault("timeout", t.def.section.file.root.Member("context_server_timeout"))
		for settings := range t.settings() {
			if t.boolean(t.lookUp(settings, "disable_ai")) {
				t.disable()
			}
			applyZedProfile(t, t.lookUp(settings, "agent"))
			applyZedPermissions(t, t.lookUp(settings, "agent", "tool_permissions"))
		}
	},
}

// applyZedProfile leaves the server the tools that the default profile has.
func applyZedProfile(t translation, agent *tree.Node) {
	const fullProfile = "write" // the only one that starts with every server's tools
	name := cmp.Or(t.trimmed(agent.Member("default_profile")), fullProfile)
	profile := t.lookUp(agent, "profiles", name)
	rules := toolRules{translation: t}
	if all := profile.FirstSet("enable_all_context_servers"); t.isFalse(all) || all == nil && name != fullProfile {
		rules.deny(agent, "*")
	}
	for _, tool := range t.members(t.lookUp(profile, "context_servers", t.def.Key, "tools")) {
		rules.set(tool, t.boolean(tool), tool.Key)
	}
	rules.write()
}

// applyZedPermissions reads the rules for mcp:SERVER:TOOL.
func applyZedPermissions(t translation, permissions *tree.Node) {
	rules := toolRules{translation: t}
	if t.trimmed(permissions.Member("default")) == "deny" {
		rules.deny(permissions, "*")
	}
	for _, rule := range t.members(permissions.Member("tools")) {
		tool, ours := strings.CutPrefix(rule.Key, "mcp:"+t.def.Key+":")
		if !ours {
			continue
		}
		if mode := t.trimmed(rule.FirstSet("default", "default_mode")); mode != "" {
			rules.set(rule, mode != "deny", tool)
		}
		if patterns := rule.Member("always_deny"); len(t.elements(patterns)) > 0 {
			rules.setConditional(patterns, false, tool)
		}
	}
	rules.write()
}
