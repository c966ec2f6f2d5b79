package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpgw/api"
	"mcpgw/config/tree"
)

// samplePlaces pairs each sample with the place where its client keeps it.
var samplePlaces = [][2]string{
	{"claude-code.json", "~/.claude.json"}, {"codex.toml", "~/.codex/config.toml"},
	{"continue.yaml", "~/.continue/config.yaml"}, {"copilot.json", "~/.copilot/mcp-config.json"},
	{"cursor.json", "~/.cursor/mcp.json"}, {"gemini.json", "~/.gemini/settings.json"},
	{"goose.yaml", "~/.config/goose/config.yaml"}, {"mcporter.json", "~/.mcporter/mcporter.json"},
	{"opencode.jsonc", "~/.config/opencode/opencode.jsonc"}, {"zed.json", "~/.config/zed/settings.json"},
}

func readSample(f *testing.F, name string) string {
	f.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "clients", name))
	if err != nil {
		f.Fatal(err)
	}
	return string(data)
}

// A snippet is either refused, or gives one entry that loads. If the snippet is a whole
// file that loads, the entry means what the server does in that file.
func FuzzASnippetKeepsItsServersMeaning(f *testing.F) {
	const entry = `{"command": "x a", "env": {"K": "${NOPE:-v}"}, "timeout": 60, "tools": ["get"], "excludeTools": ["put"]}`
	for _, seed := range []string{
		entry, `"theirs": ` + entry + `, // cut out`, `{"mcpServers": {"other": {"command": "y"}, "s": ` + entry + `}}`,
		`{"servers": {"a": {"url": "http://h/sse", "headers": {"A": "b"}, "oauth": {"clientId": "c", "scope": "d"}, "disabled": false}}}`,
		`{"mcp": {"a": {"type": "local", "command": ["x", "a"], "environment": {"K": "{env:V}"}}}, "tools": {"*": false, "a_get": true}}`,
		`{"context_servers": {"a": {"command": {"path": "x", "args": ["${b}"]}}}}`,
		`{"mcpServers": [{"name": "a", "url": "http://h", "requestOptions": {"headers": {"A": "b"}, "timeout": 5}}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, snippet string) {
		if lower := strings.ToLower(snippet); strings.Contains(lower, "file") || strings.Contains(lower, "tls") {
			t.Skip("it may name a file outside the sandbox")
		}
		b := newSandbox(t)
		load := func(name string, d tree.Document) (*Config, error) {
			return newReader(filepath.Join(b.dir, name)).config(d.Root, nil)
		}
		entry, err := Entry{Name: "s", JSON: snippet}.node(b.dir, false)
		if err != nil {
			if !api.Is(err, api.ValidationError) {
				t.Fatalf("it is refused with %#v", err)
			}
			return
		}
		ours, err := tree.Parse("ours.json", []byte(`{"servers": {}}`))
		b.ok(err)
		b.ok(addEntries(&ours, entry))
		added, err := load("ours.json", ours)
		if err != nil || !slices.Equal(serverNames(added), []string{"s"}) {
			t.Fatalf("%v:\n%s", err, ours.Text)
		}
		theirs, err := tree.Parse("theirs.json", []byte(snippet))
		if err != nil {
			return
		}
		original, err := load("theirs.json", theirs)
		if err != nil || len(original.Servers) == 0 || theirs.Root.FirstSet("preferences", "projects") != nil {
			return // a default timeout or a project's folder is no part of an entry
		}
		is, was := added.Servers[0], cmp.Or(original.Server("s"), original.Servers[0])
		if (was.Fault == nil || is.Fault == nil) && b.meaning(is) != b.meaning(was) {
			t.Errorf("was %s\nis  %s", b.meaning(was), b.meaning(is))
		}
	})
}

// An import must leave a config that loads, in which each server means what it did in the client's file.
func FuzzAnImportKeepsEachServersMeaning(f *testing.F) {
	for i, sample := range samplePlaces {
		f.Add(uint8(i), readSample(f, sample[0]))
	}
	f.Fuzz(func(t *testing.T, place uint8, text string) {
		if strings.Contains(strings.ToLower(text), "file") {
			t.Skip("it may name a file outside the sandbox")
		}
		b := newSandbox(t)
		theirs := b.place(samplePlaces[int(place)%len(samplePlaces)][1], text)
		original, err := theirs.Load(b.home, nil)
		if err != nil {
			return
		}
		ours := b.write(filepath.Join(b.home, "imported.json"), `{"servers":{}}`)
		if _, err = ours.Import(b.home, theirs.Path); err != nil && len(original.Servers) > 0 {
			t.Fatalf("the file loads, but is not imported: %v", err)
		}
		for _, s := range b.load(ours).Servers {
			i := slices.IndexFunc(original.Servers, func(o *Server) bool { return o.Name == s.Name })
			if i < 0 {
				t.Fatalf("the import made up the server %q", s.Name)
			}
			if was := original.Servers[i]; (was.Fault == nil || s.Fault == nil) && b.meaning(s) != b.meaning(was) {
				t.Errorf("%q\nwas %s\nis  %s", s.Name, b.meaning(was), b.meaning(s))
			}
		}
	})
}
