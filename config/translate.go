package config

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpgw/api"
)

// translation is an entry of another client's that is being rewritten as ours. Its
// reader expands nothing, since Import writes the result to a file.
type translation struct {
	*reader
	entry *node
	def   definition
}

// translatedSpellings are understood in every format, as commonSpellings are, but
// Import writes them as our keys.
var translatedSpellings = []spelling{
	{theirs: "baseUrl", rewrite: func(_ *reader, entry, address *node) {
		if entry.firstSet("command") == nil { // beside a command, it is a note of what that calls
			entry.setDefault("url", address)
		}
	}},
	{theirs: "bearerToken", ours: "apiKey"},
	{theirs: "bearerTokenEnv", rewrite: fromVariable("apiKey")},
	{theirs: "blockedTools", rewrite: func(r *reader, entry, value *node) { r.disableTools(entry, value, r.names(value)) }},
	{theirs: "tools", rewrite: rewriteCopilotTools},
	{theirs: "oauthClientId", ours: "oauth.clientId"},
	{theirs: "oauthGrantType", ours: "oauth.grant"},
	{theirs: "oauthScopes", ours: "oauth.scopes"},
	{theirs: "oauth", rewrite: func(r *reader, _, oauth *node) { r.respell(oauth, translatedOAuthSpellings) }},

	{theirs: "headersHelper", rewrite: refuse(noHeadersHelper)},
	{theirs: "sandboxEnabled", rewrite: refuse("mcpgw has no sandbox to run the server in")},
	{theirs: "oidc", rewrite: refuse("only Copilot can get that token")},
	{theirs: "authProviderType", rewrite: refuse(noGoogleCredentials, "dynamic_discovery")},
	{theirs: "targetServiceAccount", rewrite: refuse(noGoogleCredentials)},
	{theirs: "targetAudience", rewrite: refuse(noGoogleCredentials)},
}

var translatedOAuthSpellings = []spelling{
	{theirs: "oauthScopes", ours: "scopes"},
	{theirs: "callbackUrl", ours: "redirectUri"},
	{theirs: "client_metadata", rewrite: func(_ *reader, oauth, metadata *node) { // mcpo
		oauth.setDefault("scopes", metadata.member("scope"))
	}},

	{theirs: "authorizationUrl", rewrite: refuse(onlyDiscovery)},
	{theirs: "tokenUrl", rewrite: refuse(onlyDiscovery)},
	{theirs: "registrationUrl", rewrite: refuse(onlyDiscovery)},
	{theirs: "authServerMetadataUrl", rewrite: refuse(onlyDiscovery)},
	{theirs: "audiences", rewrite: refuse(onlyOwnResource)},
	{theirs: "tokenParamName", rewrite: refuse("mcpgw sends a token only in a header")},
}

// The reasons for which several keys are refused.
const (
	noHeadersHelper     = `mcpgw runs no command for headers; write them in "headers", with ${VAR} or ${file:PATH}`
	noGoogleCredentials = `mcpgw does not use Google's credentials; give a token in "apiKey"`
	onlyDiscovery       = "mcpgw finds the OAuth endpoints from the server's metadata; remove the key to do so"
	onlyOwnResource     = "mcpgw asks only for tokens for the server's own URL"
)

// translate rewrites an entry in place with our keys and commonSpellings, and keeps
// its references. Other keys stay, unread.
func (r *reader) translate(def definition, entry *node) {
	c := def.client()
	t := translation{new(*r), entry, def}
	t.keepReferences = true
	if c.mergesEntries && entry.is(object) {
		t.mergeRestrictions()
	}
	if c.references != nil {
		entry.rewriteTexts(func(text string) string { return c.references(def.section.file.path, text) })
	}
	spellings := slices.Concat(c.spellings, translatedSpellings)
	keys := withTheirs(spellings, slices.Clip(serverKeys)...)
	if c != ownClient {
		entry.matchKeys(keys)
		entry.member("oauth").matchKeys(withTheirs(translatedOAuthSpellings, slices.Clip(oauthKeys)...))
	}
	t.ignore(t.checkKeys(entry, keys...))
	if entry.is(object) {
		t.respell(entry, spellings)
		if c.finish != nil {
			c.finish(t)
		}
	}
	r.fault, r.warnings = t.fault, t.warnings
}

// mergeRestrictions gives the entry the restrictions that the client's other files
// write under its name, unless its own file overrides them.
func (t translation) mergeRestrictions() {
	for settings := range t.settings() {
		namesake := t.def.node
		if settings != t.def.section.file.root {
			namesake = t.lookUp(settings, append(slices.Clip(t.def.section.format.path), t.def.key)...)
		}
		for _, m := range t.members(namesake) {
			if !m.unset() && containsFold(restrictionKeys, api.FoldName(m.key)) {
				t.entry.set(m.key, m.clone())
			}
		}
	}
}

// client returns the client whose entry this is. A typed entry is in no section.
func (def definition) client() *client { return cmp.Or(def.section.format.client, ownClient) }

// matchKeys respells each key that differs from one of keys only in case, dashes and underscores.
func (n *node) matchKeys(keys []string) {
	if !n.is(object) {
		return
	}
	for _, m := range n.children {
		folded := api.FoldName(m.key)
		if i := slices.IndexFunc(keys, func(key string) bool { return api.FoldName(key) == folded }); i >= 0 && !isCommentKey(m.key) {
			m.key, m.userKey = keys[i], m.label()
		}
	}
}

func (n *node) rewriteTexts(rewrite func(string) string) {
	n.text = rewrite(n.text)
	for _, child := range n.children {
		child.rewriteTexts(rewrite)
	}
}

// noReferences is for a client that takes every value literally.
func noReferences(_, text string) string { return escapeReferences(text) }

// setDefault sets a member that has no value yet. With a key such as "oauth.scopes",
// it creates the outer object, unless that is switched off.
func (n *node) setDefault(key string, value *node) {
	outer, inner, nested := strings.Cut(key, ".")
	switch {
	case value.unset():
	case !nested && n.firstSet(key) == nil:
		n.set(key, value)
	case nested:
		if m := n.firstSet(outer); m == nil || m.text == "true" {
			n.set(outer, &node{key: outer, line: value.line, kind: object})
		}
		if m := n.member(outer); m.is(object) {
			m.setDefault(inner, value)
		}
	}
}

// withSource returns text that is not yet expanded, to stand in the place of n.
func (n *node) withSource(text string) *node {
	return &node{userKey: n.label(), line: n.line, kind: quoted, text: text}
}

// withSources is withSource for a list.
func (n *node) withSources(texts []string) *node {
	replacement := &node{userKey: n.label(), line: n.line, kind: list}
	for _, text := range texts {
		replacement.children = append(replacement.children, n.withSource(text))
	}
	return replacement
}

// refuse fails a server for a key that cannot be honoured, unless its value is
// empty, false or one of those that are harmless.
func refuse(reason string, harmless ...string) func(r *reader, entry, value *node) {
	return func(r *reader, _, value *node) {
		if len(value.children) > 0 || !value.unset() && value.text != "" && value.text != "false" && !containsFold(harmless, value.text) {
			r.failf(value, "cannot be honoured: %s", reason)
		}
	}
}

// fromVariable reads the name of a variable that holds the value of a key of ours.
func fromVariable(ours string) func(r *reader, entry, value *node) {
	return func(r *reader, entry, value *node) {
		if r.trimmed(value) != "" {
			entry.setDefault(ours, r.variableReference(value))
		}
	}
}

// variableReference returns a reference to the variable that n names.
func (r *reader) variableReference(n *node) *node {
	name := r.trimmed(n)
	if !isVariable(name) {
		r.failf(n, "must be the name of a variable")
	}
	return n.withSource("${" + name + "}")
}

// durationIn reads a number of units as a key of ours.
func durationIn(unit time.Duration, ours string) func(r *reader, entry, value *node) {
	return func(r *reader, entry, value *node) {
		if d := parsed(r, value, func(text string) (time.Duration, error) { return parseDuration(text, unit) }); d > 0 {
			entry.setDefault(ours, value.withText(d.String()))
		}
	}
}

// addPair adds a name and a value to "env" or "headers", or replaces that name's value.
func (r *reader) addPair(entry *node, key, name string, value *node) {
	pairs := slices.DeleteFunc(r.members(entry.member(key)), func(m *node) bool { return m.key == name })
	value.key = name
	entry.set(key, &node{key: key, line: value.line, kind: object, children: append(pairs, value)})
}

// lookUp returns the value at a path of fixed keys, or nil. It refuses a duplicate
// key on the way, since the second could hold a restriction.
func (r *reader) lookUp(n *node, path ...string) *node {
	for _, key := range path {
		if n.is(object) {
			same := slices.DeleteFunc(slices.Clone(n.children), func(m *node) bool { return !strings.EqualFold(m.key, key) })
			r.checkDistinct(same, strings.ToLower)
		}
		n = n.member(key)
	}
	return n
}

// isFalse reports a switch that is there, and off.
func (r *reader) isFalse(n *node) bool { return !n.unset() && !r.boolean(n) }

func (t translation) disable() {
	t.entry.set("enabled", &node{kind: bare, text: "false"})
}

// disableIfListed disables the server if a list of servers names it.
func (t translation) disableIfListed(list *node) {
	if containsFold(t.textList(list), t.def.key) {
		t.disable()
	}
}

// otherFile is a file in which a client keeps restrictions. Its root is nil if it is
// missing or empty.
type otherFile struct {
	root *node
	err  error
}

// read yields each of the files that exists. While it yields one, faults name that
// file. One that cannot be read fails the server, since it may hold a restriction.
func (t translation) read(files ...string) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		defer func(path string) { t.path = path }(t.path)
		for _, path := range files {
			other := t.otherFile(path)
			if other.err != nil {
				t.failf(t.entry, "cannot read a file that may restrict it: %v", other.err)
			}
			if t.path = path; other.root != nil && !yield(other.root) {
				return
			}
		}
	}
}

func (t translation) otherFile(path string) otherFile {
	file := t.def.section.file
	if path == file.path {
		return otherFile{root: file.root}
	}
	other, seen := file.others[path]
	if !seen && file.path != snippetName { // a snippet is from a README, not from this user's client
		data, err := t.files.read(path)
		if err == nil && strings.TrimSpace(string(data)) != "" {
			var d document
			d, err = parseDocument(path, data)
			other.root = d.root
		}
		if !errors.Is(err, fs.ErrNotExist) {
			other.err = err
		}
		file.others[path] = other
	}
	return other
}

// settings yields the client's user-level files and the entry's own file, each after
// those that it overrides.
func (t translation) settings() iter.Seq[*node] {
	files := paths(t.def.client().userFiles...)
	slices.Reverse(files)
	if own := t.def.section.file.path; !slices.Contains(files, own) {
		files = append(files, own)
	}
	return t.read(files...)
}

// beside returns the path of a file in the folder of the entry's own file.
func (t translation) beside(name string) string {
	return filepath.Join(filepath.Dir(t.def.section.file.path), name)
}
