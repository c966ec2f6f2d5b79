package main_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// TestScripts runs each file of testdata/script as a new user, with the binary also
// linked as mcp. Beyond testscript's own commands, a script has:
//
//	needs PROGRAM...   skips unless they are installed; for npx, with the packages of .ci
//	upstream NAME...   writes the user's config, with a test server under each name
//	fails CODE ARG...  runs mcpgw, and wants that error's envelope and exit code
func TestScripts(t *testing.T) {
	testenv.Slow(t)
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use symbolic links and sh")
	}
	scripts, _ := filepath.Glob("testdata/script/*.txtar")
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			testscript.RunT(inline{t}, testscript.Params{
				Files: []string{script},
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, u.Env...)
					env.Setenv("PATH", u.Dir+string(os.PathListSeparator)+env.Getenv("PATH"))
					return os.Symlink(binary, filepath.Join(u.Dir, "mcp"))
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"needs": u.needs, "upstream": u.upstream, "fails": fails,
				},
			})
		})
	}
}

// inline runs a script in its own test rather than in a subtest, which that test's user could not skip.
type inline struct{ *testing.T }

func (t inline) Run(_ string, script func(testscript.T)) { script(t) }
func (inline) Parallel()                                 {}
func (inline) Verbose() bool                             { return testing.Verbose() }

func (u *user) needs(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		if testenv.Program(u.t, program); program == "npx" {
			ts.Check(os.Symlink(filepath.Join(testenv.NodeDir(u.t), "node_modules"), ts.MkAbs("node_modules")))
			u.Write("../.npmrc", "offline=true\nupdate-notifier=false\n")
		}
	}
}

func (u *user) upstream(_ *testscript.TestScript, _ bool, names []string) {
	var servers []string
	for _, name := range names {
		servers = append(servers, name, upstreamtest.Start(u.t, upstreamtest.Stdio, upstreamtest.Options{ExtraTools: []string{
			`{"name":"typed","inputSchema":{"type":"object","properties":{"zip":{"type":"string"},"ts":{"type":"string"},` +
				`"n":{"type":"integer"},"on":{"type":"boolean"},"list":{"type":"array"},"content":{"type":"string"}}}}`,
			`{"name":"type\u001b[2J","inputSchema":{"type":"object"}}`,
			`{"name":"type$(id)","inputSchema":{"type":"object"}}`,
		}}).Entry())
	}
	u.Servers(servers...)
}

func fails(ts *testscript.TestScript, _ bool, args []string) {
	want, exit := api.Code(args[0]), 0
	if e, ok := errors.AsType[*exec.ExitError](ts.Exec("mcpgw", args[1:]...)); ok {
		exit = e.ExitCode()
	}
	var envelope api.Envelope
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &envelope))
	if envelope.Error == nil || envelope.Error.Code != want || exit != want.Exit() {
		ts.Fatalf("want %s and exit %d, got exit %d", want, want.Exit(), exit)
	}
}

func TestEveryCommandHasAnExampleThatParsesAndIsDocumented(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	u := newUser(t)
	docs, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(path ...string)
	visit = func(path ...string) {
		name := strings.Join(path, " ")
		help := u.Run(append(path, "--help")...).Body
		if _, list, isGroup := strings.Cut(help, "Available Commands:\n"); isGroup {
			list, _, _ = strings.Cut(list, "\n\n")
			for line := range strings.Lines(list) {
				if child := strings.Fields(line)[0]; child != "help" {
					visit(append(path, child)...)
				}
			}
			return
		}
		if !strings.Contains(string(docs), "`"+name) {
			t.Errorf("docs/cli.md lacks %s", name)
		}
		_, examples, _ := strings.Cut(help, "Examples:\n")
		if example, _, _ := strings.Cut(examples, "\n"); !strings.Contains(example, name) {
			t.Errorf("%s has no example", name)
		} else if strings.HasPrefix(example, "  mcpgw --demo") {
			if a := u.Shell(example); a.Exit > 10 && a.Exit < 14 || a.Error != nil && a.Error.Code == api.ToolNotFound {
				t.Errorf("the example is wrong: %s", a)
			}
		}
	}
	visit()
}

func TestACurlLineGivesItsCommandsEnvelope(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.Program(t, "curl")
	u := newUser(t)
	u.Servers("a b/c", upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry())
	g := u.Serve()
	const nasty = "it's \"$HOME\" `id` \\ !\nline two\x1b[2J"
	for _, caller := range []*user{u, u.With("MCPGW_URL=" + g.URL), u.With("MCPGW_URL="+g.URL, "MCPGW_KEY="+g.Key)} {
		for _, args := range [][]string{
			{"tools", "exec", "a b/c", "echo", "--args", "{\n\"a\":" + strconv.Quote(nasty[:len(nasty)-4]) + "}"},
			{"tools", "exec", "a b/c", "echo", "a=" + nasty, "--jq", ".content[0]"},
			{"tools", "exec", "a b/c", "echo", "--args", "{broken"},
			{"tools", "list", "a b/c", "--brief"},
			{"tools", "search", "a b/c", nasty},
			{"calls", "cancel", nasty[:10]},
		} {
			want, line := caller.Run(args...), caller.Run(append(args, "--curl")...).Body
			got := caller.Shell(line)
			if strings.Contains(line, g.Key) || strings.Contains(line, "\x1b") || want.Data == nil && want.Error == nil ||
				string(got.Data) != string(want.Data) || string(api.Marshal(got.Error)) != string(api.Marshal(want.Error)) {
				t.Errorf("got %s\nwant %s", got, want)
			}
		}
	}
}

func TestATerminalGetsIndentedJSONAndNoEscapesFromAServer(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Servers("s", upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry())
	onTerminal := func(args ...string) string {
		const spawn = "import pty, sys; pty.spawn(sys.argv[1:])"
		return u.Finish(u.Command(testenv.Program(t, "python3"), append([]string{"-c", spawn, binary, "tools", "exec", "s"}, args...)...)).Body
	}
	const result = `{"result":{"content":[{"type":"text","text":"a\u001b]0;title\u0007` + "\u009b" + `2J"}]}}`
	for _, out := range []string{onTerminal("raw", "--args", result), onTerminal("raw", "--args", result, "--raw")} {
		if !strings.Contains(out, `a\u001b]0;title\u0007\u009b2J`) || strings.ContainsAny(out, "\x1b\x07\u009b") {
			t.Errorf("got %q", out)
		}
	}
	if exact := u.Run("tools", "exec", "s", "raw", "--args", result, "--raw").Body; exact != "a\x1b]0;title\a\u009b2J" {
		t.Errorf("a pipe got %q", exact)
	}
	if out := onTerminal("sleep", "--args", `{"ms":200,"steps":4}`); !strings.Contains(out, "% ") || !strings.Contains(out, "\r\x1b[K{\r\n  \"success\": true") {
		t.Errorf("want progress, erased before an indented envelope; got %q", out)
	}
}
