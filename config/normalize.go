package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mcpgw/api"
)

// spelling is another client's way to write a setting. It has either the key of
// ours that means the same, or a function that sets our keys in the entry.
type spelling struct {
	theirs  string
	ours    string // it is set only if the entry has no value for it yet
	rewrite func(r *reader, entry, value *node)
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
	{theirs: "oauth", rewrite: func(r *reader, _, oauth *node) { r.respell(oauth, oauthSpellings) }},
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
func (r *reader) normalize(def definition) *node {
	entry := r.adapt(def)
	r.respell(entry, commonSpellings)
	return entry
}

// adapt returns a copy of a server's entry that has only our spellings and the
// common ones, and so can stand in a file of ours.
func (r *reader) adapt(def definition) *node {
	entry := def.clone()
	entry.key = ""                                              // errors name the server already
	if nested := entry.member("transport"); nested.is(object) { // Cline nests the connection
		entry.remove("transport")
		// A restriction that is in both places stays twice, and is refused as a duplicate.
		entry.children = append(entry.children, slices.DeleteFunc(nested.children, func(m *node) bool {
			return entry.member(m.key) != nil && !containsFold(restrictionKeys, m.key)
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
func (r *reader) respell(n *node, spellings []spelling) {
	for _, s := range spellings {
		switch value := n.member(s.theirs); {
		case value == nil:
		case s.rewrite != nil:
			s.rewrite(r, n, value)
		default:
			n.setDefault(s.ours, value)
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

// withText returns expanded text to stand in the place of n.
func (n *node) withText(text string) *node {
	return &node{userKey: n.label(), line: n.line, kind: quoted, text: text, expanded: true}
}

// withTexts returns a list of expanded texts to stand in the place of n.
func (n *node) withTexts(texts []string) *node {
	replacement := &node{userKey: n.label(), line: n.line, kind: list}
	for _, text := range texts {
		replacement.children = append(replacement.children, n.withText(text))
	}
	return replacement
}

func rewriteType(r *reader, entry, value *node) {
	if ours, ok := typeSpellings[api.FoldName(r.text(value))]; ok {
		entry.set("type", value.withText(string(ours)))
	}
}

// rewriteIncludeTools refuses a second allow list that differs from the first, since
// using either alone would drop a restriction.
func rewriteIncludeTools(r *reader, entry, value *node) {
	sorted := func(n *node) []string { return slices.Sorted(slices.Values(r.allowList(n))) }
	if first := entry.firstSet("allowedTools"); first == nil {
		entry.set("allowedTools", value)
	} else if !value.unset() && !slices.Equal(sorted(first), sorted(value)) {
		r.failf(value, "differs from %q, which also lists the tools to allow; keep one", first.label())
	}
}

func rewriteExcludeTools(r *reader, entry, value *node) {
	if excluded := r.textList(value); len(excluded) > 0 {
		entry.set("disabledTools", value.withTexts(append(r.textList(entry.member("disabledTools")), excluded...)))
	}
}

func rewriteDisabled(r *reader, entry, value *node) {
	if r.boolean(value) {
		entry.set("enabled", value.withText("false"))
	}
}

// rewriteCommand moves into args the rest of a command that is a list, or plain
// words as Cursor allows.
func rewriteCommand(r *reader, entry, value *node) {
	var argv []string
	if value.is(list) {
		argv = r.arguments(value)
	} else if text := r.trimmed(value); strings.Contains(value.text, " ") && !isOneProgram(r.dir, text) {
		argv = strings.Fields(text)
	} else {
		return
	}
	if len(argv) == 0 {
		entry.remove("command")
		return
	}
	entry.set("command", value.withText(argv[0]))
	entry.set("args", value.withTexts(slices.Concat(argv[1:], r.arguments(entry.member("args")))))
}

// isOneProgram reports a command whose spaces are likely to be part of a path.
func isOneProgram(dir, command string) bool {
	words := strings.Fields(command)
	return len(words) < 2 || strings.ContainsAny(words[0], `/\`) || strings.ContainsAny(command, `"'`) || exists(resolvePath(dir, command))
}

// rewriteCursorAuth reads a registered client, which Cursor uses for a browser login.
func rewriteCursorAuth(_ *reader, entry, auth *node) {
	if entry.firstSet("oauth") != nil || auth.firstSet("CLIENT_ID") == nil {
		return
	}
	oauth := &node{userKey: auth.key, line: auth.line, kind: object}
	oauth.set("grant", auth.withText("authorization_code"))
	for ours, theirs := range map[string]*node{
		"clientId": auth.firstSet("CLIENT_ID"), "clientSecret": auth.firstSet("CLIENT_SECRET"), "scopes": auth.firstSet("scopes", "scope"),
	} {
		if theirs != nil {
			oauth.set(ours, theirs)
		}
	}
	entry.set("oauth", oauth)
}

func rewriteCallbackPort(r *reader, oauth, port *node) {
	if !port.unset() && r.trimmed(oauth.member("redirectUri")) == "" {
		oauth.set("redirectUri", port.withText(fmt.Sprintf("http://localhost:%d/callback", parsed(r, port, parsePositive))))
	}
}

// spellOutTimeout rewrites a timeout that is a bare number of units as a duration.
// With no unit, a small number is seconds: the clients that write "mcpServers"
// disagree, but none means a few milliseconds or many hours.
func (r *reader) spellOutTimeout(entry *node, unit time.Duration) {
	timeout := entry.member("timeout")
	text := r.trimmed(timeout)
	count, isNumber := parseNumber(text)
	if unit == 0 && count <= 3600 {
		unit = time.Second
	}
	if d, err := parseDuration(text, cmp.Or(unit, time.Millisecond)); isNumber && err == nil {
		entry.set("timeout", timeout.withText(d.String()))
	}
}
