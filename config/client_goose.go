package config

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpgw/api"
	"mcpgw/config/tree"
)

var gooseClient = &client{
	userFiles:   []place{{xdgConfig, "goose/config.yaml"}, {namedBy("APPDATA"), "Block/goose/config/config.yaml"}},
	ownLayout:   true,
	references:  noReferences,
	timeoutUnit: time.Second,
	spellings: []spelling{
		{theirs: "type", rewrite: refuse("this kind of extension is a part of Goose", "stdio", "sse", "streamable_http")},
		{theirs: "socket", rewrite: refuse("mcpgw does not speak HTTP over a Unix socket")},
		{theirs: "cmd", ours: "command"},
		{theirs: "uri", ours: "url"},
		{theirs: "envs", ours: "env"},
		{theirs: "env_keys", rewrite: func(r *reader, entry, names *tree.Node) { // Goose also looks in its keyring
			for _, name := range r.elements(names) {
				if entry.Member("env").Member(name.Text) == nil {
					r.addPair(entry, "env", name.Text, r.variableReference(name))
				}
			}
		}},
		{theirs: "available_tools", rewrite: func(r *reader, entry, tools *tree.Node) {
			if len(r.textList(tools)) > 0 { // an empty list means all
				rewriteIncludeTools(r, entry, tools)
			}
		}},
		{theirs: "client_id", ours: "oauth.clientId"},
		{theirs: "client_secret_key", rewrite: fromVariable("oauth.clientSecret")},
		{theirs: "scopes", ours: "oauth.scopes"},
	},
	finish: func(t translation) {
		substituteGooseVariables(t.entry)
		for permissions := range t.read(t.beside("permission.yaml")) {
			never := t.lookUp(permissions, "user", "never_allow")
			for _, name := range t.textList(never) {
				if server, tool, _ := strings.Cut(name, "__"); api.FoldName(server) == api.FoldName(safeName(t.def.Key)) {
					t.disableTools(t.entry, never, []string{tool})
				}
			}
		}
	},
}

// isGooseExtensions tells Goose's "extensions" from an editor's.
func isGooseExtensions(_ *clientFile, extensions *tree.Node) bool {
	return extensions.Is(tree.Object) && slices.ContainsFunc(extensions.Children, func(n *tree.Node) bool { return n.FirstSet("type", "cmd", "uri") != nil })
}

// gooseVariable matches $NAME, and ${NAME} once that is escaped.
var gooseVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\$\{\s*\w+\s*\}|\$\w+`) })

// substituteGooseVariables puts a remote server's own variables into its URL and headers.
func substituteGooseVariables(entry *tree.Node) {
	env := entry.Member("env")
	substitute := func(text string) string {
		return gooseVariable().ReplaceAllStringFunc(text, func(ref string) string {
			if value := env.Member(strings.Trim(ref, "${} ")); value != nil {
				return value.Text
			}
			return ref
		})
	}
	for _, n := range []*tree.Node{entry.Member("url"), entry.Member("headers")} {
		if n != nil {
			n.RewriteTexts(substitute)
		}
	}
}
