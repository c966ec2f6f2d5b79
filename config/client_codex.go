package config

import (
	"time"

	"mcpgw/config/tree"
)

var codexClient = &client{
	userFiles:     []place{{folderOr("CODEX_HOME", ".codex"), "config.toml"}},
	projectFiles:  []string{".codex/config.toml"},
	ownLayout:     true,
	mergesEntries: true,
	references:    noReferences,
	spellings: []spelling{
		{theirs: "startup_timeout_sec", rewrite: durationIn(time.Second, "startTimeout")},
		{theirs: "startup_timeout_ms", rewrite: durationIn(time.Millisecond, "startTimeout")},
		{theirs: "tool_timeout_sec", rewrite: durationIn(time.Second, "timeout")},
		{theirs: "env_vars", rewrite: rewriteCodexVariables},
		{theirs: "bearer_token_env_var", rewrite: fromVariable("apiKey")},
		{theirs: "http_headers", ours: "headers"},
		{theirs: "env_http_headers", rewrite: func(r *reader, entry, headers *tree.Node) {
			for _, header := range r.members(headers) {
				r.addPair(entry, "headers", header.Key, r.variableReference(header))
			}
		}},
		{theirs: "scopes", ours: "oauth.scopes"},
		{theirs: "tools", rewrite: rewriteCodexTools},

		{theirs: "http_headers_helper", rewrite: refuse(noHeadersHelper)},
		{theirs: "auth", rewrite: refuse("only Codex has those credentials", "oauth")},
		{theirs: "environment_id", rewrite: refuse(onlyLocal, "local")},
		{theirs: "experimental_environment", rewrite: refuse(onlyLocal, "local")},
		{theirs: "oauth_resource", rewrite: func(r *reader, entry, resource *tree.Node) {
			refuse(onlyOwnResource, r.trimmed(entry.Member("url")))(r, entry, resource)
		}},
	},
	finish: func(t translation) {
		// Only a registered client depends on its redirect.
		if oauth := t.entry.Member("oauth"); oauth.FirstSet("clientId") != nil {
			root := t.def.section.file.root
			oauth.SetDefault("redirectUri", root.Member("mcp_oauth_callback_url"))
			oauth.SetDefault("callbackPort", root.Member("mcp_oauth_callback_port"))
		}
	},
}

const onlyLocal = "mcpgw runs servers only on its own machine"

// rewriteCodexVariables reads the variables to pass on, each a name or {name, source}.
func rewriteCodexVariables(r *reader, entry, variables *tree.Node) {
	var names []string
	for _, variable := range r.elements(variables) {
		if variable.Is(tree.Object) {
			r.respell(variable, []spelling{{theirs: "source", rewrite: refuse(onlyLocal, "local")}})
			variable = variable.Member("name")
		}
		names = append(names, r.trimmed(variable))
	}
	if len(names) > 0 {
		entry.SetDefault("passEnv", variables.WithSources(names))
	}
}

// rewriteCodexTools reads the settings of single tools, which are not Copilot's allow list.
func rewriteCodexTools(r *reader, entry, tools *tree.Node) {
	var disabled []string
	for _, tool := range r.members(tools) {
		if r.isFalse(tool.Member("enabled")) {
			disabled = append(disabled, tool.Key)
		}
	}
	r.disableTools(entry, tools, disabled)
	entry.Remove("tools")
}
