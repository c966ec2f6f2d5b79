package config

import (
	"slices"
	"strings"

	"mcpgw/config/tree"
)

var ampClient = &client{
	userFiles:    []place{{xdgConfig, "amp/settings.json"}, {xdgConfig, "amp/settings.jsonc"}},
	projectFiles: []string{".amp/settings.json", ".amp/settings.jsonc"},
	ownLayout:    true,
	finish: func(t translation) {
		for settings := range t.settings() {
			applyAmpServerRules(t, t.lookUp(settings, "amp.mcpPermissions"))
			applyAmpToolLists(t, settings)
			applyAmpToolRules(t, t.lookUp(settings, "amp.permissions"))
		}
	},
}

// applyAmpServerRules disables a server if the first rule that matches it rejects it.
func applyAmpServerRules(t translation, rules *tree.Node) {
	for _, rule := range t.elements(rules) {
		differs := func(condition *tree.Node) bool { return !ampConditionHolds(t, condition) }
		if !slices.ContainsFunc(t.members(rule.Member("matches")), differs) {
			if t.trimmed(rule.Member("action")) != "allow" {
				t.disable()
			}
			return
		}
	}
}

// ampConditionHolds matches a pattern, or any of a list, to the entry's command, args or url.
func ampConditionHolds(t translation, condition *tree.Node) bool {
	command, args := t.trimmed(t.entry.Member("command")), strings.Join(t.arguments(t.entry.Member("args")), " ")
	values, known := map[string][]string{
		"command": {command, command + " " + args},
		"args":    {args},
		"url":     {t.trimmed(t.entry.Member("url"))},
	}[condition.Key]
	if known && (condition.Key == "url") != (command == "") { // the rule is for the other kind of server
		return false
	}
	patterns := Globs{condition.Text}
	if condition.Is(tree.List) {
		patterns = t.textList(condition)
	}
	if slices.Contains(patterns, "*") && known {
		return true
	}
	isRegexp := func(pattern string) bool {
		return len(pattern) > 1 && pattern[0] == '/' && strings.HasSuffix(pattern, "/")
	}
	if !known || slices.ContainsFunc(patterns, isRegexp) || strings.Contains(strings.Join(values, ""), "${") {
		t.failf(condition, `cannot be honoured: in "amp.mcpPermissions", mcpgw matches only globs to a command, args or url that has no reference`)
	}
	return slices.ContainsFunc(values, patterns.Match)
}

func applyAmpToolLists(t translation, settings *tree.Node) {
	rules := toolRules{translation: t}
	if enabled := t.lookUp(settings, "amp.tools.enable"); len(t.textList(enabled)) > 0 {
		rules.deny(enabled, "*")
		rules.allow(enabled, ampTools(t, enabled)...)
	}
	disabled := t.lookUp(settings, "amp.tools.disable")
	rules.deny(disabled, ampTools(t, disabled)...)
	rules.write()
}

// applyAmpToolRules reads rules of which the first that matches wins.
func applyAmpToolRules(t translation, list *tree.Node) {
	rules := toolRules{translation: t}
	for _, rule := range slices.Backward(t.elements(list)) {
		action, tools := t.trimmed(rule.Member("action")), ampFullNameTools(t, t.trimmed(rule.Member("tool")))
		allow := action == "allow" || action == "ask"
		if action == "delegate" || rule.FirstSet("context") != nil || len(t.members(rule.Member("matches"))) > 0 {
			rules.setConditional(rule, allow, tools...)
		} else {
			rules.set(rule, allow, tools...)
		}
	}
	rules.write()
}

// ampTools returns the globs for the server's tools that a list has, by their full or plain names.
func ampTools(t translation, list *tree.Node) (tools []string) {
	for _, glob := range t.textList(list) {
		if strings.HasPrefix(glob, "mcp__") || strings.HasPrefix(glob, "*") {
			tools = append(tools, ampFullNameTools(t, glob)...)
		} else if !strings.HasPrefix(glob, "builtin:") {
			tools = append(tools, glob)
		}
	}
	return tools
}

// ampFullNameTools reads a glob over mcp__SERVER__TOOL, where a dash in SERVER may be written _.
func ampFullNameTools(t translation, glob string) []string {
	prefix := "mcp__" + safeName(t.def.Key) + "__"
	if tools := globsAfter(glob, prefix); tools != nil {
		return tools
	}
	return globsAfter(glob, strings.ReplaceAll(prefix, "-", "_"))
}
