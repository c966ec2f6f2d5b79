package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mcpgw/api"
	"mcpgw/config/tree"
)

// spelling is another client's way to write a setting. It has either the key of
// ours that means the same, or a function that sets our keys in the entry.
type spelling struct {
	theirs  string
	ours    string // it is set only if the entry has no value for it yet
	rewrite func(r *reader, entry, value *tree.Node)
}

// commonSpellings are understood in every format, ours included, since people paste
// entries from one file into another. They are applied in order.
var commonSpellings = []spelling{
	{theirs: "transportType", ours: "type"},
	{theirs: "transport", ours: "type"},
	{theirs: "type", rewrite: rewriteType},
	{theirs: "serverUrl", ours: "url"},
	{theirs: "httpUrl", ours: "url"},
	{theirs: "includeTools", rewrite: rewriteIncludeTools},
	{theirs: "enabledTools", rewrite: rewriteIncludeTools},
	{theirs: "excludeTools", rewrite: rewriteExcludeTools},
	{theirs: "disabled", rewrite: rewriteDisabled},
	{theirs: "command", rewrite: rewriteCommand},
	{theirs: "oauth", rewrite: func(r *reader, _, oauth *tree.Node) { r.respell(oauth, oauthSpellings) }},
	{theirs: "auth", rewrite: rewriteCursorAuth},
}

// restrictionKeys are the keys, ours and theirs, that take something away from callers.
var restrictionKeys = []string{"enabled", "disabled", "allowedTools", "includeTools", "enabledTools", "disabledTools", "excludeTools", "blockedTools", "tools"}

var oauthSpellings = []spelling{
	{theirs: "scope", ours: "scopes"},
	{theirs: "callbackPort", rewrite: rewriteCallbackPort},
}

// typeSpellings gives our type for each of theirs, as api.FoldName spells it.
var typeSpellings = map[string]Transport{"local": Stdio, "remote": "", "streamablehttp": HTTP, "streamable": HTTP, "httpstream": HTTP}

// normalize returns a copy of a server's entry in which all is said with our keys.
// Those keys carry the user's own key and line for errors.
func (r *reader) normalize(def definition) *tree.Node {
	entry := r.adapt(def)
	r.respell(entry, commonSpellings)
	return entry
}

// adapt returns a copy of a server's entry that has only our spellings and the
// common ones, and so can stand in a file of ours.
func (r *reader) adapt(def definition) *tree.Node {
	entry := def.Clone()
	entry.Key = ""                                                   // errors name the server already
	if nested := entry.Member("transport"); nested.Is(tree.Object) { // Cline nests the connection
		entry.Remove("transport")
		// A restriction that is in both places stays twice, and is refused as a duplicate.
		entry.Children = append(entry.Children, slices.DeleteFunc(nested.Children, func(m *tree.Node) bool {
			return entry.Member(m.Key) != nil && !containsFold(restrictionKeys, m.Key)
		})...)
	}
	r.translate(def, entry) // it comes before any reference can fail, a fault that Import lets pass
	if def.forUser {
		spellOutProject(entry, def.dir)
	}
	r.spellOutTimeout(entry, def.client().timeoutUnit)
	return entry
}

// respell sets our keys in an object, and leaves theirs beside them.
func (r *reader) respell(n *tree.Node, spellings []spelling) {
	for _, s := range spellings {
		switch value := n.Member(s.theirs); {
		case value == nil:
		case s.rewrite != nil:
			s.rewrite(r, n, value)
		default:
			n.SetDefault(s.ours, value)
		}
	}
}

// withTheirs returns our keys and those of the spellings.
func withTheirs(spellings []spelling, ours ...string) []string {
	for _, s := range spellings {
		ours = append(ours, s.theirs)
	}
	return ours
}

func rewriteType(r *reader, entry, value *tree.Node) {
	if ours, ok := typeSpellings[api.FoldName(r.text(value))]; ok {
		entry.Set("type", value.WithText(string(ours)))
	}
}

// rewriteIncludeTools refuses a second allow list that differs from the first, since
// using either alone would drop a restriction.
func rewriteIncludeTools(r *reader, entry, value *tree.Node) {
	sorted := func(n *tree.Node) []string { return slices.Sorted(slices.Values(r.allowList(n))) }
	if first := entry.FirstSet("allowedTools"); first == nil {
		entry.Set("allowedTools", value)
	} else if !value.Unset() && !slices.Equal(sorted(first), sorted(value)) {
		r.failf(value, "differs from %q, which also lists the tools to allow; keep one", first.Label())
	}
}

func rewriteExcludeTools(r *reader, entry, value *tree.Node) {
	if excluded := r.textList(value); len(excluded) > 0 {
		entry.Set("disabledTools", value.WithTexts(append(r.textList(entry.Member("disabledTools")), excluded...)))
	}
}

func rewriteDisabled(r *reader, entry, value *tree.Node) {
	if r.boolean(value) {
		entry.Set("enabled", value.WithText("false"))
	}
}

// rewriteCommand moves into args the rest of a command that is a list, or plain
// words as Cursor allows.
func rewriteCommand(r *reader, entry, value *tree.Node) {
	var argv []string
	if value.Is(tree.List) {
		argv = r.arguments(value)
	} else if text := r.trimmed(value); strings.Contains(value.Text, " ") && !isOneProgram(r.dir, text) {
		argv = strings.Fields(text)
	} else {
		return
	}
	if len(argv) == 0 {
		entry.Remove("command")
		return
	}
	entry.Set("command", value.WithText(argv[0]))
	entry.Set("args", value.WithTexts(slices.Concat(argv[1:], r.arguments(entry.Member("args")))))
}

// isOneProgram reports a command whose spaces are likely to be part of a path.
func isOneProgram(dir, command string) bool {
	words := strings.Fields(command)
	return len(words) < 2 || strings.ContainsAny(words[0], `/\`) || strings.ContainsAny(command, `"'`) || exists(resolvePath(dir, command))
}

// rewriteCursorAuth reads a registered client, which Cursor uses for a browser login.
func rewriteCursorAuth(_ *reader, entry, auth *tree.Node) {
	if entry.FirstSet("oauth") != nil || auth.FirstSet("CLIENT_ID") == nil {
		return
	}
	oauth := &tree.Node{UserKey: auth.Key, Line: auth.Line, Kind: tree.Object}
	oauth.Set("grant", auth.WithText("authorization_code"))
	for ours, theirs := range map[string]*tree.Node{
		"clientId": auth.FirstSet("CLIENT_ID"), "clientSecret": auth.FirstSet("CLIENT_SECRET"), "scopes": auth.FirstSet("scopes", "scope"),
	} {
		if theirs != nil {
			oauth.Set(ours, theirs)
		}
	}
	entry.Set("oauth", oauth)
}

func rewriteCallbackPort(r *reader, oauth, port *tree.Node) {
	if !port.Unset() && r.trimmed(oauth.Member("redirectUri")) == "" {
		oauth.Set("redirectUri", port.WithText(fmt.Sprintf("http://localhost:%d/callback", parsed(r, port, parsePositive))))
	}
}

// spellOutTimeout rewrites a timeout that is a bare number of units as a duration.
// With no unit, a small number is seconds: the clients that write "mcpServers"
// disagree, but none means a few milliseconds or many hours.
func (r *reader) spellOutTimeout(entry *tree.Node, unit time.Duration) {
	timeout := entry.Member("timeout")
	text := r.trimmed(timeout)
	count, isNumber := parseNumber(text)
	if unit == 0 && count <= 3600 {
		unit = time.Second
	}
	if d, err := parseDuration(text, cmp.Or(unit, time.Millisecond)); isNumber && err == nil {
		entry.Set("timeout", timeout.WithText(d.String()))
	}
}
