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

var geminiHome = folderOr("GEMINI_CLI_HOME", "")

var geminiClient = &client{
	userFiles:    []place{{geminiHome, ".gemini/settings.json"}},
	projectFiles: []string{".gemini/settings.json"},
	references:   geminiReferences,
	timeoutUnit:  time.Millisecond,
	spellings:    []spelling{{theirs: "tcp", rewrite: refuse("mcpgw does not speak WebSocket")}},
	finish: func(t translation) {
		for settings := range t.settings() {
			applyGeminiSettings(t, settings)
		}
		for switches := range t.read(paths(place{geminiHome, ".gemini/mcp-server-enablement.json"})...) {
			if t.isFalse(t.lookUp(switches, t.def.Key, "enabled")) {
				t.disable()
			}
		}
		applyGeminiPolicies(t)
	},
}

func isGeminiFile(file *clientFile, _ *tree.Node) bool {
	return filepath.Base(filepath.Dir(file.path)) == ".gemini" || file.root.Member("mcp").FirstSet("allowed", "excluded") != nil ||
		file.root.FirstSet("allowMCPServers", "excludeMCPServers") != nil
}

var geminiVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$+[A-Za-z_]\w*`) })

// geminiReferences rewrites $NAME. Gemini CLI leaves that as it is if the variable is
// not set. We do so only for a name with small letters, which may be part of a password.
func geminiReferences(_, text string) string {
	return geminiVariable().ReplaceAllStringFunc(text, func(ref string) string {
		switch name := ref[1:]; {
		case name[0] == '$':
			return ref
		case name == strings.ToUpper(name):
			return "${" + name + "}"
		default:
			return "${" + name + ":-" + ref + "}"
		}
	})
}

// applyGeminiSettings reads each restriction under its present name and its older one.
func applyGeminiSettings(t translation, settings *tree.Node) {
	t.disableIfListed(t.lookUp(settings, "mcp", "excluded"))
	t.disableIfListed(t.lookUp(settings, "excludeMCPServers"))
	for _, allowed := range []*tree.Node{t.lookUp(settings, "mcp", "allowed"), t.lookUp(settings, "allowMCPServers")} {
		if !allowed.Unset() && !containsFold(t.textList(allowed), t.def.Key) {
			t.disable()
		}
	}
	if t.isFalse(t.lookUp(settings, "admin", "mcp", "enabled")) {
		t.disable()
	}
	for _, excluded := range []*tree.Node{t.lookUp(settings, "tools", "exclude"), t.lookUp(settings, "excludeTools")} {
		for _, name := range t.textList(excluded) {
			tools := geminiTools(t.def.Key, name)
			if tools == nil && !strings.HasPrefix(name, "mcp_") && !strings.Contains(name, "(") {
				tools = []string{name} // a plain name means every server's tool
			}
			t.disableTools(t.entry, excluded, tools)
		}
	}
}

// geminiTools returns the globs for the tools of a server that a full name stands for.
func geminiTools(server, name string) []string {
	return slices.Compact(slices.Concat(globsAfter(name, "mcp_"+safeName(server)+"_"), globsAfter(name, server+"__")))
}

// applyGeminiPolicies reads the user's rules, of which the highest priority wins.
func applyGeminiPolicies(t translation) {
	var all []*tree.Node
	for policy := range t.read(paths(place{geminiHome, ".gemini/policies/*.toml"})...) {
		for _, rule := range t.elements(policy.Member("rule")) {
			rule.UserKey, rule.Line = rule.Label()+" in "+t.path, 0
			all = append(all, rule)
		}
	}
	priority := func(rule *tree.Node) int { return parsed(t.reader, rule.Member("priority"), parseCount) }
	allows := func(rule *tree.Node) bool { return t.trimmed(rule.Member("decision")) != "deny" }
	slices.SortStableFunc(all, func(a, b *tree.Node) int {
		return cmp.Or(cmp.Compare(priority(a), priority(b)), cmp.Compare(t.trimmed(a.Member("decision")), t.trimmed(b.Member("decision"))))
	})
	rules := toolRules{translation: t}
	for _, rule := range all {
		if modes := t.textList(rule.Member("modes")); len(modes) > 0 && !slices.Contains(modes, "default") {
			continue
		}
		if tools := geminiPolicyTools(t, rule); rule.FirstSet("argsPattern", "toolAnnotations", "interactive", "subagent") != nil {
			rules.setConditional(rule, allows(rule), tools...)
		} else {
			rules.set(rule, allows(rule), tools...)
		}
	}
	rules.write()
}

// geminiPolicyTools returns the globs for the server's tools that a rule is about.
func geminiPolicyTools(t translation, rule *tree.Node) (tools []string) {
	if rule.FirstSet("commandPrefix", "commandRegex") != nil { // it is about the shell
		return nil
	}
	names := t.textList(rule.Member("toolName"))
	if names == nil {
		names = []string{"*"}
	}
	if server := t.trimmed(rule.Member("mcpName")); match(server, t.def.Key) {
		return names
	} else if server != "" {
		return nil
	}
	for _, name := range names {
		tools = append(tools, geminiTools(t.def.Key, name)...)
	}
	return tools
}
