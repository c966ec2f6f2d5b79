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
	"mcpgw/config/tree"
)

// translation is an entry of another client's that is being rewritten as ours. Its
// reader expands nothing, since Import writes the result to a file.
type translation struct {
	*reader
	entry *tree.Node
	def   definition
}

// translatedSpellings are understood in every format, as commonSpellings are, but
// Import writes them as our keys.
var translatedSpellings = []spelling{
	{theirs: "baseUrl", rewrite: func(_ *reader, entry, address *tree.Node) {
		if entry.FirstSet("command") == nil { // beside a command, it is a note of what that calls
			entry.SetDefault("url", address)
		}
	}},
	{theirs: "bearerToken", ours: "apiKey"},
	{theirs: "bearerTokenEnv", rewrite: fromVariable("apiKey")},
	{theirs: "blockedTools", rewrite: func(r *reader, entry, value *tree.Node) { r.disableTools(entry, value, r.names(value)) }},
	{theirs: "tools", rewrite: rewriteCopilotTools},
	{theirs: "oauthClientId", ours: "oauth.clientId"},
	{theirs: "oauthGrantType", ours: "oauth.grant"},
	{theirs: "oauthScopes", ours: "oauth.scopes"},
	{theirs: "oauth", rewrite: func(r *reader, _, oauth *tree.Node) { r.respell(oauth, translatedOAuthSpellings) }},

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
	{theirs: "client_metadata", rewrite: func(_ *reader, oauth, metadata *tree.Node) { // mcpo
		oauth.SetDefault("scopes", metadata.Member("scope"))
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
func (r *reader) translate(def definition, entry *tree.Node) {
	c := def.client()
	t := translation{new(*r), entry, def}
	t.keepReferences = true
	if c.mergesEntries && entry.Is(tree.Object) {
		t.mergeRestrictions()
	}
	if c.references != nil {
		entry.RewriteTexts(func(text string) string { return c.references(def.section.file.path, text) })
	}
	spellings := slices.Concat(c.spellings, translatedSpellings)
	keys := withTheirs(spellings, slices.Clip(serverKeys)...)
	if c != ownClient {
		matchKeys(entry, keys)
		matchKeys(entry.Member("oauth"), withTheirs(translatedOAuthSpellings, slices.Clip(oauthKeys)...))
	}
	t.ignore(t.checkKeys(entry, keys...))
	if entry.Is(tree.Object) {
		t.respell(entry, spellings)
		if c.finish != nil {
			c.finish(t)
		}
	}
	// A copy of the entry lacks its unknown keys, so they must be refused before it is made.
	if oauth := entry.Member("oauth"); oauth.Is(tree.Object) && entry.FirstSet("command") == nil {
		for _, m := range t.checkKeys(oauth, oauthKeys...) {
			t.refuseMisplaced(m)
		}
	}
	r.fault, r.warnings = t.fault, t.warnings
}

// mergeRestrictions gives the entry the restrictions that the client's other files
// write under its name, unless its own file overrides them.
func (t translation) mergeRestrictions() {
	for settings := range t.settings() {
		namesake := t.def.Node
		if settings != t.def.section.file.root {
			namesake = t.lookUp(settings, append(slices.Clip(t.def.section.format.path), t.def.Key)...)
		}
		for _, m := range t.members(namesake) {
			if !m.Unset() && containsFold(restrictionKeys, api.FoldName(m.Key)) {
				t.entry.Set(m.Key, m.Clone())
			}
		}
	}
}

// client returns the client whose entry this is. A typed entry is in no section.
func (def definition) client() *client { return cmp.Or(def.section.format.client, ownClient) }

// matchKeys respells each key that differs from one of keys only in case, dashes and underscores.
func matchKeys(n *tree.Node, keys []string) {
	if !n.Is(tree.Object) {
		return
	}
	for _, m := range n.Children {
		folded := api.FoldName(m.Key)
		if i := slices.IndexFunc(keys, func(key string) bool { return api.FoldName(key) == folded }); i >= 0 && !isCommentKey(m.Key) {
			m.Key, m.UserKey = keys[i], m.Label()
		}
	}
}

// noReferences is for a client that takes every value literally.
func noReferences(_, text string) string { return escapeReferences(text) }

// refuse fails a server for a key that cannot be honoured, unless its value is
// empty, false or one of those that are harmless.
func refuse(reason string, harmless ...string) func(r *reader, entry, value *tree.Node) {
	return func(r *reader, _, value *tree.Node) {
		if len(value.Children) > 0 || !value.Unset() && value.Text != "" && value.Text != "false" && !containsFold(harmless, value.Text) {
			r.failf(value, "cannot be honoured: %s", reason)
		}
	}
}

// fromVariable reads the name of a variable that holds the value of a key of ours.
func fromVariable(ours string) func(r *reader, entry, value *tree.Node) {
	return func(r *reader, entry, value *tree.Node) {
		if r.trimmed(value) != "" {
			entry.SetDefault(ours, r.variableReference(value))
		}
	}
}

// variableReference returns a reference to the variable that n names.
func (r *reader) variableReference(n *tree.Node) *tree.Node {
	name := r.trimmed(n)
	if !isVariable(name) {
		r.failf(n, "must be the name of a variable")
	}
	return n.WithSource("${" + name + "}")
}

// durationIn reads a number of units as a key of ours.
func durationIn(unit time.Duration, ours string) func(r *reader, entry, value *tree.Node) {
	return func(r *reader, entry, value *tree.Node) {
		if d := parsed(r, value, func(text string) (time.Duration, error) { return parseDuration(text, unit) }); d > 0 {
			entry.SetDefault(ours, value.WithText(d.String()))
		}
	}
}

// addPair adds a name and a value to "env" or "headers", or replaces that name's value.
func (r *reader) addPair(entry *tree.Node, key, name string, value *tree.Node) {
	pairs := slices.DeleteFunc(r.members(entry.Member(key)), func(m *tree.Node) bool { return m.Key == name })
	value.Key = name
	entry.Set(key, &tree.Node{Key: key, Line: value.Line, Kind: tree.Object, Children: append(pairs, value)})
}

// lookUp returns the value at a path of fixed keys, or nil. It refuses a duplicate
// key on the way, since the second could hold a restriction.
func (r *reader) lookUp(n *tree.Node, path ...string) *tree.Node {
	for _, key := range path {
		if n.Is(tree.Object) {
			same := slices.DeleteFunc(slices.Clone(n.Children), func(m *tree.Node) bool { return !strings.EqualFold(m.Key, key) })
			r.checkDistinct(same, strings.ToLower)
		}
		n = n.Member(key)
	}
	return n
}

// isFalse reports a switch that is there, and off.
func (r *reader) isFalse(n *tree.Node) bool { return !n.Unset() && !r.boolean(n) }

func (t translation) disable() {
	t.entry.Set("enabled", &tree.Node{Kind: tree.Bare, Text: "false"})
}

// disableIfListed disables the server if a list of servers names it.
func (t translation) disableIfListed(list *tree.Node) {
	if containsFold(t.textList(list), t.def.Key) {
		t.disable()
	}
}

// otherFile is a file in which a client keeps restrictions. Its root is nil if it is
// missing or empty.
type otherFile struct {
	root *tree.Node
	err  error
}

// read yields each of the files that exists. While it yields one, faults name that
// file. One that cannot be read fails the server, since it may hold a restriction.
func (t translation) read(files ...string) iter.Seq[*tree.Node] {
	return func(yield func(*tree.Node) bool) {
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
			var d tree.Document
			d, err = tree.Parse(path, data)
			other.root = d.Root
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
func (t translation) settings() iter.Seq[*tree.Node] {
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
