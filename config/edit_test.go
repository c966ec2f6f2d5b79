package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mcpgw/api"
	"mcpgw/config/tree"
	"mcpgw/gateway/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}

func TestEditsKeepTheRestOfTheFile(t *testing.T) {
	b := newSandbox(t)
	t.Setenv("TOKEN", "canary")
	for _, c := range []struct{ name, before, after string }{
		{"c.json", "{\n  \"servers\": {}\n}\n", "{\n  \"servers\": {\n    \"new\": {\n      \"type\": \"http\",\n      \"url\": \"http://h\",\n      \"apiKey\": \"${TOKEN}\"\n    }\n  }\n}\n"},
		{"c.json", "// top\r\n{\r\n\t\"mcpServers\": {\r\n\t\t/* z */ \"z\": {\"command\": \"${TOKEN}\"}, // why\r\n\t},\r\n} // end", ""},
		{"c.json", "{\"servers\": {\n  \"z\": {\"command\": \"x\"} // why\n}}", ""},
		{"c.yaml", "servers: {}\n", "servers:\n  new:\n    type: http\n    url: http://h\n    apiKey: ${TOKEN}\n"},
		{"c.yaml", "# top\nservers:\n    # z\n    z: &z\n        command: ${TOKEN} # why\n        args: [00501, 'no']\n    y:\n        <<: *z\n# end\ngateway: {}\n", ""},
	} {
		s := b.write(c.name, c.before)
		_, err := s.Add(b.home, Entry{Name: "new", URL: "http://h", APIKey: "${TOKEN}"})
		b.ok(err)
		text := b.read(s.Path)
		if c.after != "" {
			b.equal(text, c.after)
		}
		servers := b.load(s).Servers
		b.equal(servers[len(servers)-1].Headers["Authorization"], "Bearer canary")
		b.equal(strings.Contains(text, "canary"), false)
		_, err = s.Remove(b.home, "new")
		b.ok(err)
		b.equal(b.read(s.Path), c.before)
	}
}

func TestRemoveKeepsTheCommentsAroundAnEntry(t *testing.T) {
	b := newSandbox(t)
	for name, text := range map[string]string{
		"c.json": "{\"servers\": { // one\n// two\n\"a\": {}, // three\n\"b\": {} // four\n}}",
		"c.yaml": "servers: # one\n  # two\n  a: {}\n  # three\n  b: {}\n  # four\n",
	} {
		s := b.write(name, text)
		for _, server := range []string{"a", "b"} {
			_, err := s.Remove(b.home, server)
			b.ok(err)
		}
		b.equal(len(b.load(s).Servers), 0)
		_, err := s.Add(b.home, Entry{Name: "c", Command: "x"})
		b.ok(err)
		b.equal(serverNames(b.load(s)), []string{"c"})
		for _, comment := range []string{"one", "two", "three", "four"} {
			if !strings.Contains(b.read(s.Path), " "+comment) {
				t.Errorf("lost %q:\n%s", comment, b.read(s.Path))
			}
		}
	}
}

func TestWhatIsAddedIsWhatLoads(t *testing.T) {
	b := newSandbox(t)
	awkward := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"null", "007", "<<", "a: b", " #", "*x", "a\n b\n", "${", "//", "- x"})).
		Filter(func(s string) bool { return !strings.HasPrefix(s, "~") && !strings.Contains(s, "\x00") })
	rapid.Check(t, func(t *rapid.T) {
		path := filepath.Join(b.dir, rapid.SampledFrom([]string{"c.json", "c.yaml"}).Draw(t, "file"))
		d, err := tree.Parse(path, tree.Blank(path))
		b.ok(err)
		want := rapid.MapOfN(awkward.Filter(isServerName), awkward, 1, 3).Draw(t, "servers")
		for name, value := range want {
			entry, err := Entry{Name: name, Command: "x", Args: []string{escapeReferences(value)}, Env: []string{"K=" + escapeReferences(value)}}.node(".", false)
			if err == nil {
				err = addEntries(&d, entry)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		c, err := newReader(path).config(d.Root, nil)
		if err != nil || len(c.Servers) != len(want) {
			t.Fatalf("%v:\n%s", err, d.Text)
		}
		for _, s := range c.Servers {
			if value, ok := want[s.Name]; !ok || s.Fault != nil || s.Args[0] != value || s.Env["K"] != value {
				t.Fatalf("%+v:\n%s", s, d.Text)
			}
		}
	})
}

func TestConcurrentEditsLoseNothingAndStayTrusted(t *testing.T) {
	b := newSandbox(t)
	created, err := Init(b.home, InitOptions{Local: true})
	b.ok(err)
	s := Source{Path: created.Path, Project: true}
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			name := fmt.Sprint("s", i)
			_, err := s.Add(b.home, Entry{Name: name, Command: "x"})
			if err == nil && i%3 == 0 {
				_, err = s.Remove(b.home, name)
			}
			if err == nil {
				_, err = s.Load(b.home, nil)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	b.equal(len(b.load(s).Servers), 8)
	b.equal(strings.Contains(b.read(s.Path), "cwd"), false)
	left, err := os.ReadDir(b.dir)
	b.ok(err)
	b.equal(len(left), 1)
}

func TestAnEditFollowsALinkAndKeepsTheMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no modes")
	}
	b := newSandbox(t)
	target := b.write("dotfiles/c.json", "{}")
	b.ok(os.Chmod(target.Path, 0o664))
	b.ok(os.Symlink(target.Path, "link.json"))
	_, err := Source{Path: filepath.Join(b.dir, "link.json")}.Add(b.home, Entry{Name: "s", Command: "./x", Disabled: true})
	b.ok(err)
	info, err := os.Stat(target.Path)
	b.ok(err)
	b.equal(info.Mode(), os.FileMode(0o664))
	s := b.load(target).Servers[0]
	b.equal([]any{s.Command, s.Dir, s.Enabled}, []any{filepath.Join(b.dir, "x"), b.dir, false})
}

func TestARefusedEditChangesNothing(t *testing.T) {
	b := newSandbox(t)
	const text = "servers:\n  base: &b {command: x}\n  copy: *b\n"
	s := b.write("c.yaml", text)
	for says, e := range map[string]Entry{
		`needs a "command" or a "url"`: {Name: "n"},
		`needs a "url"`:                {Name: "n", Type: "http", Command: "x"},
		"stdio, http or sse":           {Name: "n", Type: "pipe", Command: "x"},
		"NAME=VALUE":                   {Name: "n", Command: "x", Env: []string{"canary"}},
		"no use for \"apiKey\"":        {Name: "n", Command: "x", APIKey: "canary"},
		"no use for \"env\"":           {Name: "n", URL: "http://h", Env: []string{"A=canary"}},
		"server's name":                {Name: "..", Command: "x"},
	} {
		_, err := s.Add(b.home, e)
		b.fails(err, api.ValidationError, says)
	}
	_, err := s.Add(b.home, Entry{Name: "base", Command: "x"})
	b.fails(err, api.ServerAlreadyExists)
	_, err = s.Remove(b.home, "bsae")
	b.fails(err, api.ServerNotFound)
	b.equal(api.AsError(err).Similar, []string{"base"})
	_, err = s.Remove(b.home, "base")
	b.fails(err, api.ConfigInvalid, "depend on")
	_, err = Init(b.home, InitOptions{Path: s.Path})
	b.fails(err, api.ValidationError, "already exists")
	b.equal(b.read(s.Path), text)
}

func TestImportedServersMeanWhatTheyDid(t *testing.T) {
	b := newSandbox(t)
	t.Setenv("TOKEN", "canary")
	apps, err := os.UserConfigDir()
	b.ok(err)
	b.write("token", "canary")
	code := b.write(".vscode/mcp.json", `{"servers":{
		"local":{"command":"./x","args":["${workspaceFolder}/a","$${workspaceFolder}","${file:token}"],"env":{"T":"${env:TOKEN}","N":1.10},"timeout":900},
		"asks":{"url":"https://h/${input:key}"}}}`)
	b.write(filepath.Join(apps, "Claude", "claude_desktop_config.json"),
		`{"mcpServers":{"local":{"command":"y"},"bad":{},"self":{"command":"mcpgw","args":["--mcp"]}}}`)
	b.write(filepath.Join(b.user, ".cursor", "mcp.json"), `{"mcpServers":`)
	b.write(filepath.Join(apps, "Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"),
		`{"mcpServers":{"cline":{"url":"https://h","transportType":"sse","timeout":60,"disabled":true,"oauth":{"tokens":"canary"}}}}`)

	s, err := FindOrNew("")
	b.ok(err)
	named, err := s.Import(b.home, code.Path)
	b.ok(err)
	report, err := s.Import(b.home, "")
	b.ok(err)
	var outcomes []string
	for _, r := range append(named.Servers, report.Servers...) {
		outcomes = append(outcomes, fmt.Sprint(r.Name, " ", r.Status, " ", r.Reason != ""))
	}
	b.equal(outcomes, []string{
		"local imported false", "asks imported true", " skipped true", "local skipped true", "bad failed true",
		"self skipped true", " failed true", "cline imported false",
	})
	b.equal(report.Path, filepath.Join(b.user, ".mcp-cli", "config.json"))
	b.equal(strings.Contains(b.read(s.Path), "canary"), false)
	got := b.load(s).Servers
	want := b.load(code).Servers[0]
	got[0].template, want.template = nil, nil // each points into its own file
	b.equal(got[0], want)
	b.equal([]any{got[2].Type, got[2].Timeout, got[2].Enabled}, []any{SSE, time.Minute, false})

	_, err = s.Import(b.home, "missing.json")
	b.fails(err, api.ConfigNotFound, "missing.json")
}

func TestServersBehindAYAMLAliasAreNotEdited(t *testing.T) {
	b := newSandbox(t)
	for _, text := range []string{
		"all: &all {a: {command: x}}\nservers: *all\n",
		"all: &all {servers: {a: {command: x}}}\n<<: *all\n",
		"all: &all {a: {command: x}}\nservers: {<<: *all}\n",
	} {
		s := b.write("c.yaml", text)
		b.equal(serverNames(b.load(s)), []string{"a"})
		_, err := s.Remove(b.home, "a")
		b.fails(err, api.ConfigInvalid, "not written out in place")
		b.equal(b.read(s.Path), text)
	}
}
