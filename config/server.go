package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"path/filepath"
	"strings"
	"unicode"

	"mcpgw/api"
	"mcpgw/config/state"
	"mcpgw/config/tree"
)

// serverKeys and oauthKeys are the keys that we read in an entry and in its "oauth".
var (
	serverKeys = withTheirs(commonSpellings,
		"type", "description", "enabled", "timeout", "eager", "pin", "poolSize", "shared", "roots",
		"command", "args", "env", "envFile", "passEnv", "cwd", "url", "apiKey", "headers", "oauth", "tls",
		"allowedTools", "disabledTools", "readOnlyTools", "startTimeout", "idleTimeout", "maxConcurrent")
	oauthKeys = withTheirs(oauthSpellings,
		"enabled", "clientId", "clientSecret", "clientMetadataUrl", "scopes", "redirectUri", "grant", "issuer")
)

// server reads one entry, with a reader of its own to hold its fault. It also
// reports whether that fault is only a reference to something that is missing here.
func (r *reader) server(def definition) (s *Server, unresolved bool) {
	own := *r
	own.uses = Uses{}
	own.dir, own.prefix = def.dir, fmt.Sprintf("server '%s': ", def.name)
	s = own.readServer(def.name, own.normalize(def))
	s.Fault, s.Uses = own.fault, own.uses
	s.Shared = s.Shared && !s.Uses.Key
	r.warnings = own.warnings
	return s, own.unresolved
}

func (r *reader) readServer(name string, entry *tree.Node) *Server {
	if !isServerName(name) {
		r.failf(entry, "%q cannot be a server's name", name)
	}
	s := &Server{
		Name:          name,
		Description:   r.text(entry.Member("description")),
		Enabled:       r.enabled(entry),
		Timeout:       parsed(r, entry.Member("timeout"), parseMilliseconds),
		Eager:         r.boolean(entry.Member("eager")),
		Pin:           r.boolean(entry.Member("pin")),
		AllowedTools:  r.allowList(entry.Member("allowedTools")),
		DisabledTools: r.textList(entry.Member("disabledTools")),
		ReadOnlyTools: r.textList(entry.Member("readOnlyTools")),
	}
	s.StartTimeout = parsed(r, entry.Member("startTimeout"), parseTimeout)
	s.PoolSize = max(1, parsed(r, entry.Member("poolSize"), parsePositive))
	s.IdleTimeout = parsed(r, entry.Member("idleTimeout"), parseTimeout)
	s.MaxConcurrent = parsed(r, entry.Member("maxConcurrent"), parsePositive)
	s.Shared = r.boolean(entry.Member("shared"))
	s.Roots = r.roots(entry.Member("roots"))
	if s.Type = r.transport(entry); s.Type == Stdio {
		r.readProcess(entry, &s.Connection)
	} else {
		r.readRemote(entry, &s.Connection)
	}
	return s
}

func (r *reader) enabled(n *tree.Node) bool {
	return n.FirstSet("enabled") == nil || r.boolean(n.Member("enabled"))
}

// isServerName refuses what no URL or terminal could carry.
func isServerName(name string) bool {
	return strings.Trim(name, ". ") != "" && !strings.ContainsFunc(name, unicode.IsControl)
}

// transport returns the entry's type, or infers it from its command or URL.
func (r *reader) transport(entry *tree.Node) Transport {
	command, address := r.trimmed(entry.Member("command")), r.trimmed(entry.Member("url"))
	switch t := Transport(api.FoldName(r.text(entry.Member("type")))); t {
	case Stdio, HTTP, SSE:
		return t
	case "":
	default:
		r.failf(entry.Member("type"), "must be stdio, http or sse")
	}
	address, _, _ = strings.Cut(address, "?")
	switch {
	case address == "" && command == "":
		r.failf(entry, `needs a "command" or a "url"`)
	case address == "":
	case command != "":
		r.failf(entry, `has both a "command" and a "url"; say which with "type"`)
	case strings.HasSuffix(strings.TrimRight(address, "/"), "/sse"):
		return SSE
	default:
		return HTTP
	}
	return Stdio
}

func (r *reader) arguments(n *tree.Node) (args []string) {
	for _, element := range r.elements(n) {
		if element.Is(tree.Null) && element.Text == "" {
			r.failf(element, "has no value")
		}
		args = append(args, r.scalar(element))
	}
	return args
}

func (r *reader) readProcess(entry *tree.Node, c *Connection) {
	command := r.trimmed(entry.Member("command"))
	if command == "" {
		r.failf(entry, `a stdio server needs a "command"`)
	}
	argv := append([]string{command}, r.arguments(entry.Member("args"))...)
	r.secrets.InspectCommand(argv)
	c.Command, c.Args, c.Dir = argv[0], argv[1:], resolvePath(r.dir, r.text(entry.Member("cwd")))
	if filepath.Base(c.Command) != c.Command {
		c.Command = resolvePath(c.Dir, c.Command)
	}

	c.Env = r.passedVariables(entry.Member("passEnv"), argv)
	maps.Copy(c.Env, r.envFile(entry.Member("envFile")))
	maps.Copy(c.Env, r.pairs(entry.Member("env"), func(name, value string) bool {
		return name != "" && !strings.Contains(name, "=") && !strings.ContainsRune(name+value, 0)
	}))
}

// roots reads a list of folders.
func (r *reader) roots(n *tree.Node) (folders []string) {
	for _, element := range r.elements(n) {
		folder := r.scalar(element)
		if strings.TrimSpace(folder) == "" || strings.Contains(folder, "://") {
			r.failf(element, "must be the path of a folder")
		}
		folders = append(folders, resolvePath(r.dir, folder))
	}
	return folders
}

// pairs reads env or headers. Its fault does not name an invalid pair, since the
// user may have written a whole NAME=secret as the name.
func (r *reader) pairs(n *tree.Node, valid func(name, value string) bool) map[string]string {
	pairs := map[string]string{}
	for _, m := range r.members(n) {
		if m.Is(tree.Null) && m.Text == "" {
			continue
		}
		value := r.scalar(m)
		r.secrets.Inspect(m.Key, value)
		if !valid(m.Key, value) {
			r.failf(&tree.Node{Key: n.Key, Line: m.Line}, "a name or a value has a character that is not allowed there")
		}
		pairs[m.Key] = value
	}
	return pairs
}

// envFile reads NAME=value lines. Like the editors that have this key, and unlike
// the dotenv libraries, it expands nothing, so a $ in a password stays.
func (r *reader) envFile(n *tree.Node) map[string]string {
	env := map[string]string{}
	path := r.trimmed(n)
	if path == "" {
		return env
	}
	text, err := r.readText(path)
	if err != nil {
		r.failToResolve(n, err)
	}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, ok := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if strings.IndexAny(value, `"'`) == 0 {
			quote := value[:1]
			if value, _, ok = strings.Cut(strings.ReplaceAll(value[1:], `\`+quote, "\x00"), quote); quote == `"` {
				value = strings.ReplaceAll(value, `\n`, "\n")
			}
			value = strings.ReplaceAll(value, "\x00", quote)
		} else {
			value, _, _ = strings.Cut(value, " #")
			value = strings.TrimSpace(value)
		}
		if !ok || name == "" {
			r.failf(n, "line %d of that file is not NAME=value", i+1)
		}
		r.secrets.Inspect(name, value)
		env[name] = value
	}
	return env
}

func (r *reader) readRemote(entry *tree.Node, c *Connection) {
	if c.URL = r.webURL(entry.Member("url")); c.URL == "" {
		r.failf(entry, `an %s server needs a "url"`, c.Type)
	}
	headers := entry.Member("headers")
	r.checkDistinct(r.members(headers), textproto.CanonicalMIMEHeaderKey)
	c.Headers = r.pairs(headers, validHeader)
	for name, value := range c.Headers {
		c.Headers[name] = strings.TrimSpace(value)
	}
	n := entry.Member("apiKey")
	if key := r.trimmed(n); key != "" {
		r.secrets.Add(key)
		if headers.FirstSet("Authorization") != nil {
			r.failf(n, "is sent as the Authorization header, which is also set; keep one")
		} else if !validHeader("Authorization", key) {
			r.failf(n, "has a character that is not allowed in a header")
		}
		c.Headers["Authorization"] = "Bearer " + strings.TrimPrefix(key, "Bearer ")
	}
	c.OAuth = r.oauth(entry.Member("oauth"))
	c.TLS = r.tls(entry.Member("tls"))
}

func validHeader(name, value string) bool {
	return isWord(name, "!#$%&'*+-.^_`|~") &&
		!strings.ContainsFunc(strings.TrimSpace(value), func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f })
}

func (r *reader) webURL(n *tree.Node) string {
	text := r.trimmed(n)
	r.secrets.Inspect("", text)
	if err := checkURL(text, "http", "https"); err != nil {
		r.failf(n, "%v", err)
	}
	return text
}

func (r *reader) oauth(n *tree.Node) *OAuth {
	if !n.Is(tree.Object) {
		if r.boolean(n) {
			return &OAuth{}
		}
		return nil
	}
	r.ignore(r.checkKeys(n, oauthKeys...))
	var scopes []string
	for _, text := range r.textList(n.Member("scopes")) {
		scopes = append(scopes, strings.Fields(text)...)
	}
	o := &OAuth{
		ClientID:          r.trimmed(n.Member("clientId")),
		ClientSecret:      r.trimmed(n.Member("clientSecret")),
		ClientMetadataURL: r.webURL(n.Member("clientMetadataUrl")),
		Scopes:            scopes,
		RedirectURI:       r.webURL(n.Member("redirectUri")),
		Issuer:            r.webURL(n.Member("issuer")),
	}
	r.secrets.Add(o.ClientSecret)
	switch grant := n.Member("grant"); api.FoldName(r.text(grant)) {
	case "":
		o.ClientCredentials = o.ClientSecret != "" && o.RedirectURI == ""
		o.GrantImplied = o.ClientCredentials
	case "clientcredentials":
		o.ClientCredentials = true
	case "authorizationcode":
	default:
		r.failf(grant, "must be authorization_code or client_credentials")
	}
	if o.ClientCredentials && (o.ClientID == "" || o.ClientSecret == "") {
		r.failf(n, `client credentials need a "clientId" and a "clientSecret"`)
	}
	if !r.enabled(n) {
		return nil
	}
	return o
}

// Fingerprint returns a hash of the definition, which is equal for two that
// connect alike.
func (c Connection) Fingerprint() string {
	var oauth string
	if o := c.OAuth; o != nil {
		// Stored calls hold a hash of this text, so its form must not change.
		oauth = fmt.Sprintf("config.OAuth{ClientID:%q, ClientSecret:%q, ClientMetadataURL:%q, Scopes:%#v, RedirectURI:%q, ClientCredentials:%t}%s",
			o.ClientID, o.ClientSecret, o.ClientMetadataURL, o.Scopes, o.RedirectURI, o.ClientCredentials, o.Issuer)
	}
	// fmt sorts maps, and %q writes an empty one as it does a nil one.
	text := fmt.Appendf(nil, "%q %q %q %q %q %q %q %q %d %t",
		c.Type, c.Command, c.Args, c.Env, c.Dir, c.URL, c.Headers, oauth, c.PoolSize, c.Shared)
	// Saved catalogs and stored calls hold fingerprints, so a newer key counts only where it is set.
	if len(c.Roots) > 0 {
		text = fmt.Appendf(text, " roots %q", c.Roots)
	}
	if c.StartTimeout > 0 {
		text = fmt.Appendf(text, " startTimeout %d", c.StartTimeout)
	}
	if c.TLS != (TLS{}) {
		text = fmt.Appendf(text, " tls %q", c.TLS)
	}
	return state.Digest(text)
}

// SameOrigin reports whether two URLs have one scheme, host and port. A
// server's credentials may go to the origin of its URL, and to no other.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// Server returns the entry with this name, or nil.
func (c *Config) Server(name string) *Server {
	for _, s := range c.Servers {
		if s.Name == name {
			return s
		}
	}
	return nil
}
