package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"mcpgw/api"
)

func TestDefaults(t *testing.T) {
	b := newSandbox(t)
	c := b.load(b.write("c.json", `{"servers":{}}`))
	b.equal(c.Preferences, Preferences{30 * time.Second, true, 5 * time.Minute, 3, slog.LevelInfo})
	b.equal(c.Gateway, Gateway{
		Listen: "127.0.0.1:7411", Store: "disk", CallContents: true,
		Limits: Limits{16 << 20, 64 << 20, 512 << 20, 1024, 256, 0, 0, 100, 1 << 30, 5_000_000, 10_000, 2 * time.Minute, 10 * time.Second, 30 * time.Minute, 512 << 20, 10_000, 16, 256 << 10, 16 << 10, 16},
	})
}

func TestFixedKeysIgnoreCaseAndNamesKeepTheirs(t *testing.T) {
	b := newSandbox(t)
	c := b.load(b.write("c.json", `{
		"Servers": {"My.Server": {"Type": "STDIO", "COMMAND": "x", "env": {"Api_Key": "a=b=c"}}, "my.server": {"command": "y"},
		            "org/repo": {"url": "https://example.com", "headers": {"X-Custom-ID": "1"}, "apiKey": "k"},},
		"Preferences": {"LOGLEVEL": 3, "cacheTTL": "1m", "defaultTimeout": 1500}, // a comment
		"gateway": {"publicUrl": "https://example.com/x/", "corsOrigins": ["https://App.example.com/"],
			"limits": {"maxRequestBytes": "1.5 MiB", "maxResultBytes": 1000, "maxStoredBytes": "2GB"},
			"keys": [{"name": "ci", "key": "k1", "servers": [], "readOnly": true, "rateLimit": 0.5}]}
	} // the end`))
	b.equal(serverNames(c), []string{"My.Server", "my.server", "org/repo"})
	b.equal(c.Servers[0].Env, map[string]string{"Api_Key": "a=b=c"})
	b.equal(c.Servers[0].Timeout, 1500*time.Millisecond)
	b.equal(c.Servers[2].Headers, map[string]string{"X-Custom-ID": "1", "Authorization": "Bearer k"})
	b.equal(c.Preferences.LogLevel, slog.LevelDebug)
	b.equal(c.Preferences.CacheTTL, time.Minute)
	g := c.Gateway
	b.equal([]any{g.PublicURL, g.CORSOrigins}, []any{"https://example.com/x", []string{"https://app.example.com"}})
	b.equal([]int64{g.Limits.MaxRequestBytes, g.Limits.MaxResultBytes, g.Limits.MaxStoredBytes}, []int64{3 << 19, 1000, 2e9})
	b.equal(g.Keys, []Key{{Name: "ci", Secrets: []string{"k1"}, Servers: Globs{}, ReadOnly: true, RateLimit: 0.5}})
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	b := newSandbox(t)
	s := b.write("c.json", `{"gateway":{"listen":":1"}}`)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("listen", ":9", "")
	listen := func() string {
		c, err := s.Load(b.home, flags)
		b.ok(err)
		return c.Gateway.Listen
	}
	b.equal(listen(), ":1")
	t.Setenv("MCPGW_LISTEN", ":2")
	b.equal(listen(), ":2")
	b.ok(flags.Set("listen", "3"))
	b.equal(listen(), "127.0.0.1:3")

	t.Setenv("MCPGW_MAX_BATCH", "many")
	_, err := s.Load(b.home, flags)
	b.fails(err, api.ConfigInvalid, "MCPGW_MAX_BATCH", "whole number")
}

func TestSingleTakesItsCommandLiterally(t *testing.T) {
	b := newSandbox(t)
	t.Setenv("MCPGW_ALLOWED_HOSTS", "a.test, b.test")
	c, err := Single("default", []string{"x", "${NOPE}", "~", "--token", "canary"}, nil)
	b.ok(err)
	b.equal(c.Servers[0].Connection, Connection{Type: Stdio, Command: "x", Args: []string{"${NOPE}", "~", "--token", "canary"}, Dir: b.dir, PoolSize: 1})
	b.equal(c.Gateway.AllowedHosts, []string{"a.test", "b.test"})
	b.equal(c.Secrets.Mask("canary"), "***")
}

func TestABrokenFileNamesItsPlaceAndShowsNoSecret(t *testing.T) {
	b := newSandbox(t)
	laughs := []byte("a0: &a0 [x]\n")
	for i := range 9 {
		laughs = fmt.Appendf(laughs, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for _, c := range []struct {
		name, text string
		code       api.Code
		says       string
	}{
		{"c.json", " \n", api.ConfigParseError, "is empty"},
		{"c.json", "{\n\"servers\": {", api.ConfigParseError, "line "},
		{"c.json", "{\n\"a\": canary}", api.ConfigParseError, "line 2"},
		{"c.json", "{\n\"a\": \"C:\\canary\"}", api.ConfigParseError, "backslash"},
		{"c.json", "{\n\"a\": \"caf\xe9\"}", api.ConfigParseError, "line 2: the text is not UTF-8"},
		{"c.json", "[]", api.ConfigParseError, "must hold an object"},
		{"c.json", strings.Repeat("[", 1<<20), api.ConfigParseError, "nested"},
		{"c.yaml", "# nothing\n", api.ConfigParseError, "no settings"},
		{"c.yaml", "a:\n\tb: 1\n", api.ConfigParseError, "line 2 is indented with a tab"},
		{"c.yaml", "a:\u00a0b\nc: d\n", api.ConfigParseError, "line 1 has a no-break space"},
		{"c.yaml", "```yaml\na: 1\n```\n", api.ConfigParseError, "line 1 is a Markdown fence"},
		{"c.json", "{\n“a”: 1}", api.ConfigParseError, "line 2 has curly quotes"},
		{"c.yaml", "a: *canary\n", api.ConfigParseError, "quotes"},
		{"c.yaml", "a: !canary\n", api.ConfigParseError, "quotes"},
		{"c.yaml", "a: 1\n---\nb: 2\n", api.ConfigParseError, "second YAML document"},
		{"c.yaml", "a: &a [*a]\n", api.ConfigParseError, "expands"},
		{"c.yaml", string(laughs), api.ConfigParseError, "expands"},
		{"c.json", "{\"servers\":{\"a\":{},\n\"a\":{}}}", api.ConfigInvalid, `line 2: "a": duplicate key; it is also on line 1`},
		{"c.yaml", "servers:\n  a: {}\n  a: {}\n", api.ConfigInvalid, "line 3"},
		{"c.json", `{"servers":{"a":{}},"mcpServers":{"a":{}}}`, api.ConfigInvalid, "duplicate server"},
		{"c.json", `{"gateway":{"listen":":1","Listen":":2"}}`, api.ConfigInvalid, "duplicate"},
		{"c.json", `{"mcp_servers":{}}`, api.ConfigInvalid, `did you mean "mcpServers"`},
		{"c.json", `{"fs":{"command":"x"}}`, api.ConfigInvalid, `belongs under "servers"`},
		{"c.json", `{"servers":[]}`, api.ConfigInvalid, "must be an object"},
		{"c.json", `{"preferences":{"defaultTimout":1}}`, api.ConfigInvalid, `"defaultTimeout"`},
		{"c.json", `{"gateway":{"colour":1}}`, api.ConfigInvalid, `"colour": unknown key`},
		{"c.json", `{"gateway":{"limits":{"maxBatch":0}}}`, api.ConfigInvalid, "maxBatch"},
		{"c.json", `{"gateway":{"limits":{"maxResultBytes":"lots"}}}`, api.ConfigInvalid, "16MiB"},
		{"c.json", `{"gateway":{"store":"redis://:canary@host:port"}}`, api.ConfigInvalid, "valid URL"},
		{"c.json", `{"gateway":{"keys":[{"name":"a","key":"k","admin":null}]}}`, api.ConfigInvalid, "true or false"},
		{"c.json", `{"gateway":{"keys":[{"name":"a","key":"canary"},{"name":"b","key":"canary"}]}}`, api.ConfigInvalid, "same key"},
		{"c.yaml", "gateway:\n  keys:\n    - name: a\n      key: k\n      tools:\n", api.ConfigInvalid, "write [] for none"},
	} {
		s := b.write(c.name, c.text)
		_, err := s.Load(b.home, nil)
		b.fails(err, c.code, s.Path, c.says)
	}
}

func TestAFaultInAnEntryFailsThatServerAlone(t *testing.T) {
	b := newSandbox(t)
	for entry, says := range map[string]string{
		`{"command":"x","env":{"K":"${Y_UNSET}"}}`:   "Y_UNSET is not set",
		`{"command":"x","env":{"K":"${input:k}"}}`:   "${input:k}",
		`{"command":"x","args":["${file:nope}"]}`:    "nope",
		`{"command":"x","args":["${canary-1}"]}`:     "$${",
		`{"command":"x","args":"canary"}`:            "must be a list",
		`{"command":"x","env":{"K=canary":""}}`:      "not allowed",
		`{"command":"x","env":{"K":"1","K":"2"}}`:    "duplicate",
		`{"command":"x","disabledTool":["a"]}`:       `"disabledTool": unknown key; did you mean "disabledTools"`,
		`{"command":"x","allowed_tools":["a"]}`:      `"allowedTools"`,
		`{"command":"x","poolSize":0}`:               "poolSize",
		`{"command":"x","timeout":"soon"}`:           "duration",
		`{"command":"x","url":"http://example.com"}`: "both",
		`{}`:                                `needs a "command" or a "url"`,
		`"canary"`:                          "must be an object",
		`{"type":"ws","url":"ws://h"}`:      "stdio, http or sse",
		`{"url":"example.com/?key=canary"}`: "http://",
		`{"url":"http://h","headers":{"A":"canary\r\nB: c"}}`:                  "not allowed",
		`{"url":"http://h","apiKey":"canary","headers":{"authorization":"x"}}`: "keep one",
		`{"url":"http://h","oauth":{"clientSecret":"canary"}}`:                 "clientId",
	} {
		s := b.write("c.json", `{"servers":{"good":{"command":"x"},`+"\n"+`"bad":`+entry+`}}`)
		c := b.load(s)
		b.equal(c.Servers[0].Fault, (*api.Error)(nil))
		b.fails(c.Servers[1].Fault, api.ConfigInvalid, s.Path, "line 2", "server 'bad'", says)
		b.equal(c.Servers[1].Enabled, true)
	}
}

func TestOtherClientsSpellings(t *testing.T) {
	b := newSandbox(t)
	for entry, want := range map[string]Transport{
		`{"command":"x","autoApprove":[],"alwaysAllow":[],"dev":{},"_args":[],"gallery":true}`: Stdio,
		`{"type":"local","command":["x","y"]}`:                                                 Stdio,
		`{"serverUrl":"https://h/mcp"}`:                                                        HTTP,
		`{"httpUrl":"https://h/mcp"}`:                                                          HTTP,
		`{"url":"https://h/sse?k=v"}`:                                                          SSE,
		`{"url":"https://h/sse","type":"streamable-http"}`:                                     HTTP,
		`{"url":"https://h","transport":"Streamable_HTTP"}`:                                    HTTP,
		`{"url":"https://h","transportType":"sse"}`:                                            SSE,
		`{"transport":{"type":"sse","url":"https://h/events"}}`:                                SSE,
	} {
		if s := b.server(entry); s.Type != want || s.Fault != nil {
			t.Errorf("%s is %s, fault %v", entry, s.Type, s.Fault)
		}
	}
	b.equal(b.server(`{"command":"x","disabled":true}`).Enabled, false)
	b.equal(b.server(`{"command":"npx -y pkg","args":["a b"]}`).Args, []string{"-y", "pkg", "a b"})
	b.equal(b.server(`{"command":"./my tools/x"}`).Command, filepath.Join(b.dir, "my tools", "x"))
	b.equal(b.server(`{"command":"x","excludeTools":["a"],"disabledTools":["b"]}`).DisabledTools, Globs{"b", "a"})
	b.equal(b.server(`{"command":"x","allowedTools":[]}`).AllowedTools, Globs{})

	c := b.load(b.write("c.json", `{"servers":{"a":{"command":"x","timeout":60}},"preferences":{"menuBarEnabled":true},
		"mcpServers":{"b":{"command":"x","timeout":60},"c":{"command":"x","timeout":5000},"d":{"command":"x","timeout":"2m"},"//":"a note"}}`))
	b.equal(len(c.Servers), 4)
	for i, want := range []time.Duration{60 * time.Millisecond, time.Minute, 5 * time.Second, 2 * time.Minute} {
		b.equal(c.Servers[i].Timeout, want)
	}
}

func TestEditorFilesStartAtTheWorkspace(t *testing.T) {
	b := newSandbox(t)
	b.write(".env", "# note\r\nexport A=pa$word # note\r\nB=\"two\\nlines \\\"#\"\nC=file\n")
	entry := `{"s":{"command":"x","args":["${workspaceFolder}","${userHome}","~/a"],"envFile":"${workspaceFolder}/.env","env":{"C":7,"D":null}}}`
	for _, text := range []string{`{"inputs":[],"servers":` + entry + `}`, `{"mcp":{"servers":` + entry + `}}`, `{"mcp.servers":` + entry + `}`} {
		b.equal(b.load(b.write(".vscode/mcp.json", text)).Servers[0].Connection, Connection{
			Type: Stdio, Command: "x", Args: []string{b.dir, b.user, b.user + "/a"}, Dir: b.dir, PoolSize: 1,
			Env: map[string]string{"A": "pa$word", "B": "two\nlines \"#", "C": "7"},
		})
	}
}

func TestClaudeCodeProjectsRunInTheirOwnFolders(t *testing.T) {
	b := newSandbox(t)
	c := b.load(b.write("c.json", `{"mcpServers":{"db":{"command":"x"}},"projects":{"shop":{"allowedTools":[],"mcpServers":{"db":{"command":"y"}}}}}`))
	b.equal(serverNames(c), []string{"db", "db@shop"})
	b.equal(c.Servers[1].Dir, filepath.Join(b.dir, "shop"))
}

func TestOAuthGrant(t *testing.T) {
	b := newSandbox(t)
	for setting, want := range map[string]*OAuth{
		`"oauth":false`: nil,
		`"oauth":true`:  {},
		`"oauth":{"clientId":"i","clientSecret":"s","scopes":"a b"}`:                {ClientID: "i", ClientSecret: "s", Scopes: []string{"a", "b"}, ClientCredentials: true, GrantImplied: true},
		`"oauth":{"issuer":"https://h/{tenantid}"}`:                                 {Issuer: "https://h/{tenantid}"},
		`"oauth":{"clientId":"i","clientSecret":"s","grant":"authorization_code"}`:  {ClientID: "i", ClientSecret: "s"},
		`"oauth":{"clientId":"i","clientSecret":"s","redirectUri":"http://h:1/cb"}`: {ClientID: "i", ClientSecret: "s", RedirectURI: "http://h:1/cb"},
		`"oauth":{"callbackPort":81}`:                                               {RedirectURI: "http://localhost:81/callback"},
		`"auth":{"CLIENT_ID":"i","CLIENT_SECRET":"s"}`:                              {ClientID: "i", ClientSecret: "s"},
	} {
		b.equal(b.server(`{"url":"https://h",`+setting+`}`).OAuth, want)
	}
}

func TestYAMLScalarsKeepTheirText(t *testing.T) {
	b := newSandbox(t)
	c := b.load(b.write("c.YML", `---
base: &base {command: x, eager: yes, cwd: other}
servers:
  a:
    <<: *base
    cwd: ~
    args: [00501, 1.10, no, null, 0x1F, 2024-01-02]
    env: {ZIP: 00501, ON: off, 010: 1e3}
  b: {url: "http://h", headers: {X-Version: 1.10}}
---
`))
	b.equal(c.Servers[0].Args, []string{"00501", "1.10", "no", "null", "0x1F", "2024-01-02"})
	b.equal(c.Servers[0].Env, map[string]string{"ZIP": "00501", "ON": "off", "010": "1e3"})
	b.equal([]any{c.Servers[0].Eager, c.Servers[0].Dir}, []any{true, b.user})
	b.equal(c.Servers[1].Headers, map[string]string{"X-Version": "1.10"})
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	b := newSandbox(t)
	const text = "{\"servers\":\r\n{\"naïve\":{\"command\":\"x\"}}}\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	b.ok(err)
	for _, saved := range []string{"\ufeff" + text, wide} {
		b.equal(serverNames(b.load(b.write("c.json", saved))), []string{"naïve"})
	}
}

func TestFingerprintFollowsTheConnectionAlone(t *testing.T) {
	b := newSandbox(t)
	same := b.server(`{"command":"x","env":{"A":"1","B":"2"}}`).Fingerprint()
	b.equal(b.server(`{"description":"d","timeout":5,"env":{"B":"2","A":"1"},"args":[],"command":"x"}`).Fingerprint(), same)
	seen := map[string]bool{same: true}
	for _, entry := range []string{
		`{"command":"x"}`, `{"command":"x","args":["a b"]}`, `{"command":"x","args":["a","b"]}`, `{"command":"x","cwd":"d"}`,
		`{"command":"x","poolSize":2}`, `{"command":"x","shared":true}`, `{"url":"http://h"}`, `{"url":"http://h","type":"sse"}`,
		`{"url":"http://h","apiKey":"k"}`, `{"url":"http://h","oauth":true}`, `{"url":"http://h","oauth":{"scopes":["a"]}}`,
	} {
		sum := b.server(entry).Fingerprint()
		if seen[sum] {
			t.Errorf("%s has another entry's fingerprint", entry)
		}
		seen[sum] = true
	}
}

func TestTheManualNamesEverySettingAndItsExampleLoads(t *testing.T) {
	page, err := os.ReadFile("../docs/configuration.md")
	clientsPage, clientsErr := os.ReadFile("../docs/clients.md")
	b := newSandbox(t)
	b.ok(errors.Join(err, clientsErr))
	page = append(page, clientsPage...)
	words := slices.Concat(serverKeys, oauthKeys, withTheirs(translatedSpellings), withTheirs(translatedOAuthSpellings))
	for _, c := range clients {
		words = withTheirs(c.spellings, words...)
	}
	for _, s := range settings {
		words = append(words, s.key[strings.LastIndex(s.key, ".")+1:], s.variable)
	}
	for _, word := range words {
		if !strings.Contains(string(page), "`"+word+"`") {
			t.Errorf("the page lacks %s", word)
		}
	}
	_, example, _ := strings.Cut(string(page), "```jsonc")
	example, _, _ = strings.Cut(example, "```")
	t.Setenv("DOCS_TOKEN", "t")
	c := b.load(b.write("c.json", example))
	b.equal([]*api.Error{c.Servers[0].Fault, c.Servers[1].Fault}, []*api.Error{nil, nil})
}
