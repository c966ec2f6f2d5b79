package config

import (
	"path/filepath"
	"strings"
	"testing"

	"mcpgw/api"
	"mcpgw/gateway/upstreamtest"
)

func TestASnippetIsAddedInEachFormThatREADMEsShow(t *testing.T) {
	b := newSandbox(t)
	t.Setenv("TOKEN", "canary")
	b.place("~/.config/opencode/opencode.json", `{"mcp": {"theirs": {"enabled": false}}}`) // it has no say over a snippet
	const entry = `{"command": "x", "args": ["a"], "env": {"K": "<your token>"}, "timeout": 60, "tools": ["get"], "autoApprove": []}`
	for _, snippet := range []string{
		entry,
		`{"theirs": ` + entry + `}`,
		`"theirs": ` + entry + `, // cut out`,
		`{"mcpServers": {"theirs": ` + entry + `}}`,
		`"mcpServers": {"other": {"command": "y"}, "s": ` + entry + `}`,
		`{"mcp": {"theirs": {"type": "local", "command": ["x", "a"], "timeout": 60000}}, "tools": {"*": false, "theirs_get": true}}`,
	} {
		s := b.place("~/c.json", `{"servers": {}}`)
		_, err := s.Add(b.home, Entry{Name: "s", JSON: snippet, Env: []string{"K=${TOKEN}"}})
		b.ok(err)
		c := b.load(s)
		b.equal(serverNames(c), []string{"s"})
		b.equal(b.meaning(c.Servers[0]), "stdio x a in ^ env=map[K:canary] timeout=1m0s only=[get]")
		b.equal(strings.Contains(b.read(s.Path), "canary"), false)
	}
}

func TestASnippetsPathsStartWhereItWasTyped(t *testing.T) {
	b := newSandbox(t)
	ca := upstreamtest.NewCertificates(t).CA
	here, project := filepath.Dir(b.write("src/ca.pem", ca).Path), filepath.Join(b.dir, "other")
	t.Chdir(here)
	for path, dot := range map[string]string{
		filepath.Join(b.user, ".mcp-cli/config.json"): project,
		filepath.Join(b.dir, projectFile):             here,
	} {
		s := Source{Path: path}
		_, err := s.Add(b.home, Entry{Name: "s", JSON: `{"url": "https://h", "tls": {"ca": "ca.pem"}, "roots": [".", "data"]}`})
		b.ok(err)
		added := b.load(s).Servers[0]
		if added.Varies() {
			added = added.Expand(&Environment{Project: project}, nil).Server
		}
		b.equal(added.TLS.CA, ca)
		b.equal(added.Roots, []string{dot, filepath.Join(here, "data")})
	}
}

func TestABadSnippetIsRefused(t *testing.T) {
	b := newSandbox(t)
	s := b.write("c.json", `{"servers": {}}`)
	for snippet, says := range map[string]string{
		`{"command": canary}`: "line 1",
		`{“command”: "x"}`:    "curly quotes",
		`[]`:                  "must be an object",
		`{}`:                  `needs a "command" or a "url"`,
		`{"a": {"command": "x"}, "b": {"command": "y"}}`:      `["a" "b"]`,
		`{"url": "http://h", "headersHelper": "canary"}`:      `"headersHelper"`,
		`{"url": "http://h", "oauth": {"clentId": "canary"}}`: `"clientId"`,
		`{"command": "${NOPE}", "disabledTool": ["canary"]}`:  `"disabledTools"`,
	} {
		_, err := s.Add(b.home, Entry{Name: "s", JSON: snippet})
		b.fails(err, api.ValidationError, says)
	}
	_, err := s.Add(b.home, Entry{Name: "s", JSON: `{"command": "x"}`, URL: "http://h"})
	b.fails(err, api.ValidationError, "not beside it")
	b.equal(b.read(s.Path), `{"servers": {}}`)
}
