package main_test

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tiktoken-go/tokenizer/codec"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// The lines of the text format that a reader acts on. A step ends at the remark in brackets.
var (
	failureLine = regexp.MustCompile(`^[A-Z_]+: `)
	pageNote    = regexp.MustCompile(`\n\[mcpgw: page \d+ of \d+\. .* Next: (.*) \(or filter .*\]\n?$`)
	runningNote = regexp.MustCompile(`^\[mcpgw: call .* Wait for it: (.*) \(.*\]\n?$`)
	stepLine    = regexp.MustCompile(`(?m)^Try: (.*)$|^\[mcpgw: .*(?:again|Wait for it|instructions from \w+): (.*) \(.*\]$`)
)

// cutPage returns a page without its note, and the step to the next page if there is one.
func cutPage(shown string) (page, next string) {
	if note := pageNote.FindStringSubmatch(shown); note != nil {
		return strings.TrimSuffix(shown, note[0]), note[1]
	}
	return shown, ""
}

// suggestedStep returns the step that a failure or a note suggests.
func suggestedStep(t *testing.T, shown string) string {
	t.Helper()
	step := stepLine.FindStringSubmatch(shown)
	if step == nil {
		t.Fatalf("no step is suggested in %q", shown)
	}
	return step[1] + step[2]
}

// Prints fails the test unless a command succeeded with exactly this on stdout.
func (a *answer) Prints(stdout string) *answer {
	a.t.Helper()
	if a.Exit != 0 || a.Body != stdout {
		a.t.Errorf("want %.200q from %s", stdout, a)
	}
	return a
}

func TestTheFlagOverridesTheVariableAndRawIgnoresBoth(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Servers("s", upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry())
	inText := u.With("MCPGW_FORMAT=text")
	const add, long = "mcpgw tools exec s add a=1 b=2", `mcpgw tools exec s bytes --args '{"n":50000}'`

	u.Shell(add).OK()
	inText.Shell(add + " --format json").OK()
	for _, got := range []*answer{inText.Shell(add), u.Shell(add + " --format text")} {
		if got.Prints("3"); got.Stderr != "" {
			t.Errorf("want nothing on stderr from %s", got)
		}
	}
	inText.Shell("mcpgw servers list").Prints("s\n")
	u.With("MCPGW_FORMAT=yaml").Shell(add).Fails(api.ValidationError)

	for _, caller := range []*user{u, inText, u.With("MCPGW_FORMAT=yaml")} {
		caller.Shell(long + " --raw").Prints(strings.Repeat("x", 50_000))
	}
	u.Shell(long + " --raw --format text").Prints(strings.Repeat("x", 50_000))
	if got := inText.Shell(long); len(got.Body) != 20_000 || !pageNote.MatchString(got.Stderr) {
		t.Errorf("want one page, and its note on stderr, from %s", got)
	}
}

func TestARedirectHidesNoFailure(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Servers("s", upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry())
	for command, code := range map[string]api.Code{
		"tools exec s fail":                          api.ToolExecutionFailed,
		"tools exec s add":                           api.ToolInvalidArgs,
		"tools exec s":                               api.ValidationError,
		"tools exec s add --unknown":                 api.ValidationError,
		"tools exec s add --config missing.json":     api.ConfigNotFound,
		"tools exec s add --args @missing.json":      api.ValidationError,
		"calls get none":                             api.CallNotFound,
		"resources read s test://none --session old": api.SessionLost,
	} {
		for _, line := range []string{"MCPGW_FORMAT=text mcpgw " + command, "mcpgw " + command + " --format text", "mcpgw " + command + " --raw"} {
			want := string(code) + ": "
			if strings.HasSuffix(line, "--raw") {
				want = `{"success":false,`
			}
			if got := u.Shell(line); got.Exit != code.Exit() || got.Body != "" || !strings.HasPrefix(got.Stderr, want) {
				t.Errorf("want %s on stderr alone from %s", code, got)
			}
		}
	}
}

func TestRawReportsInTheChosenFormat(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Servers("s", upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry())
	for _, command := range []string{
		"tools exec s fail", "tools exec s add", "tools exec s add --unknown", "calls get none",
		`run 'throw 1'`, `run 'console.log("a"); await call("s", "fail")'`,
	} {
		want := u.Shell("MCPGW_FORMAT=text mcpgw " + command)
		got := u.Shell("MCPGW_FORMAT=text mcpgw " + command + " --raw")
		said, _, _ := strings.Cut(got.Stderr, " (GET /") // an envelope's suggestion also names the route
		if got.Exit != want.Exit || got.Body != "" || strings.TrimSpace(said) != strings.TrimSpace(want.Stderr) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if got := u.Shell(`mcpgw run 'await sleep(3000)' --wait 1ms --raw --format text`); got.Exit != 0 || got.Body != "" || !strings.HasPrefix(got.Stderr, "[mcpgw: call ") {
		t.Errorf("want a note on stderr alone from %s", got)
	}
}

func TestAdviceRunsAsPrintedThroughTheBackgroundGateway(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ variable, flags string }{
		"the variable": {"text", ""},
		"the flag":     {"", " --format text"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t).With("MCPGW_FORMAT=" + c.variable)
			s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{Instructions: "Be kind."})
			u.Write("my config.json", `{"servers":{"s":`+s.Entry()+`}}`)
			run := func(command string) *answer { return u.Shell("mcpgw --config 'my config.json' " + command + c.flags) }
			follow := func(a *answer, placeholder, value string) *answer {
				return u.Shell(strings.Replace(suggestedStep(t, a.Stderr), placeholder, value, 1))
			}

			got, whole := run(`tools exec s bytes --args '{"n":45000}'`), ""
			for _, next := cutPage(got.Stderr); next != ""; _, next = cutPage(got.Stderr) {
				whole += got.Body
				got = u.Shell(next)
			}
			if whole+got.Body != strings.Repeat("x", 45_000) || got.Stderr != "" {
				t.Errorf("the pages end with %s", got)
			}

			wrong := run(`tools exec s echo --args '{"users":[{"name":"ann"}]}' --jq .users.name`).Prints("")
			follow(wrong, "EXPR", "'.users[].name'").Prints("ann")
			if s.Count("bytes") != 1 || s.Count("echo") != 1 {
				t.Error("a tool ran again")
			}

			running := run("tools exec s hold --wait 0").Prints("")
			s.Release()
			follow(running, "", "").Prints("released")

			tools := follow(run("tools exec s ehco"), "", "")
			if info := follow(tools, "", ""); !strings.HasPrefix(tools.Body, "echo\nadd\n") || !strings.HasSuffix(info.Body, "\nBe kind.\n") {
				t.Errorf("got %s\nand then %s", tools, info)
			}
		})
	}
}

func TestNextInAnEnvelopeIsACommandWhereNoURLWouldWork(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	first := u.Run("--demo", "tools", "exec", "demo", "lines", "--max-tokens", "100").OK()
	if page := dataOf[api.Page](u.Shell(first.Metadata.Next).OK()); page.Page != 2 {
		t.Errorf("got %+v", page)
	}
}

func TestMediaIsAPrivateFileThatExpires(t *testing.T) {
	t.Parallel()
	u := newUser(t).With("MCPGW_FORMAT=text")
	u.Servers("s", upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry())
	const result = `{"result":{"content":[{"type":"image","mimeType":"image/jpeg","data":"aGk="},{"type":"audio","mimeType":"audio/wav","data":"aGk="},` +
		`{"type":"resource","resource":{"uri":"file:///../x.sh","mimeType":"../../x","blob":"aGk="}}]}}`
	got := u.Run("tools", "exec", "s", "raw", "--args", result)
	var paths []string
	for _, line := range matches(`(?m)^(?:image|audio|blob) \(.*\): (.*)$`, got.Body) {
		paths = append(paths, line[0])
	}
	if len(paths) != 3 {
		t.Fatalf("want three paths from %s", got)
	}
	for i, extension := range []string{".jpg", ".wav", ".bin"} {
		data, err := os.ReadFile(paths[i])
		if err != nil || string(data) != "hi" || filepath.Ext(paths[i]) != extension || filepath.Dir(paths[i]) != filepath.Join(u.Home, "media") {
			t.Fatalf("%s holds %q: %v", paths[i], data, err)
		}
		for _, path := range []string{paths[i], filepath.Dir(paths[i])} {
			if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has the mode %s", path, info.Mode())
			}
		}
	}

	for path, age := range map[string]time.Duration{paths[0]: 25 * time.Hour, paths[1]: 23 * time.Hour} {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	u.Run("servers", "list")
	if left, _ := filepath.Glob(filepath.Join(u.Home, "media", "*")); len(left) != 2 || strings.Contains(strings.Join(left, " "), ".jpg") {
		t.Errorf("want all but the oldest, and got %v", left)
	}
}

func TestTheSkillIsShort(t *testing.T) {
	t.Parallel()
	skill := newUser(t).Run("skill").Body
	tokens, err := codec.NewO200kBase().Count(skill)
	if t.Logf("%d tokens, %d bytes", tokens, len(skill)); err != nil || tokens > 600 {
		t.Errorf("it is too long (%v)", err)
	}
	if !regexp.MustCompile(`^---\nname: mcpgw\ndescription: [^\n:]+\n---\n`).MatchString(skill) {
		t.Errorf("it has no front matter: %.200s", skill)
	}
}

func TestEveryExampleOfTheSkillWorks(t *testing.T) {
	t.Parallel()
	u := newUser(t).With("MCPGW_FORMAT=text")
	u.Servers("fs", stdioEntry(testenv.NodeProgram(t, "mcp-server-filesystem"), u.Dir))
	content := `{"users": [{"name": "ann"}, {"name": "bo"}], "padding": "` + strings.Repeat("é", 30_000) + "\"}\r\n"
	u.Write("a.json", content)
	var shown strings.Builder
	for _, block := range matches("(?s)```sh\n(.*?)```", u.Run("skill").Body) {
		got := u.Shell("set -e\n" + block[0])
		if shown.WriteString(got.Body); got.Exit != 0 {
			t.Errorf("want success from %s", got)
		}
	}
	for _, want := range []string{"fs read_text_file(path", "ann\nbo", "[DIR] out", "[DIR] bo"} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("no example printed %q", want)
		}
	}
	if piped, _ := os.ReadFile(filepath.Join(u.Dir, "b.json")); string(piped) != content {
		t.Errorf("the pipe carried %d of %d bytes", len(piped), len(content))
	}
}

// This client does as Open WebUI does. It appends openapi.json and each path to its
// base URL, sends only the key and a model's arguments, and shows the model any body.
func TestABaseURLAndAKeyAreAllThatAnOpenAPIClientNeeds(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Servers("s", upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry())
	g := u.Serve()
	base := g.URL + "/text"
	g.Do("GET", base+"/openapi.json", "", "Authorization:").Fails(api.Unauthorized) // it parses this one as JSON

	spec, err := openapi3.NewLoader().LoadFromData([]byte(g.Do("GET", base+"/openapi.json", "").Body))
	if err != nil || spec.Servers[0].URL != base {
		t.Fatalf("the spec is not for %s: %v", base, err)
	}
	call := func(operationID, body string, parameters map[string]string) *answer {
		for path, item := range spec.Paths.Map() {
			for method, op := range item.Operations() {
				if op.OperationID != operationID {
					continue
				}
				query := url.Values{}
				for name, value := range parameters {
					if op.Parameters.GetByInAndName("query", name) != nil {
						query.Set(name, value)
					}
					path = strings.Replace(path, "{"+name+"}", value, 1)
				}
				got := g.Do(method, base+path+"?"+query.Encode(), body, "Content-Type: application/json")
				declared := cmp.Or(op.Responses.Status(got.Status), op.Responses.Default()).Value.Content
				if len(declared) != 1 || declared["text/plain"] == nil || !strings.HasPrefix(got.Header.Get("Content-Type"), "text/plain") {
					t.Errorf("want text/plain alone, in the spec and in %s", got)
				}
				return got
			}
		}
		t.Fatalf("the spec lacks %s", operationID)
		return nil
	}

	call("s_add", `{"a":1,"b":2}`, nil).Prints("3")
	if got := call("s_add", `{"a":1}`, nil); got.Status != api.ToolInvalidArgs.Status() || !strings.Contains(got.Body, "\nParameters: a:number, b:number\n") {
		t.Errorf("want the signature from %s", got)
	}
	if got := call("s_fail", `{}`, nil); got.Status != api.ToolExecutionFailed.Status() || !strings.HasSuffix(got.Body, "\nit failed\ntwice") {
		t.Errorf("want the tool's words from %s", got)
	}
	id := matches(`/calls/(\w+)`, call("s_bytes", `{"n":20005}`, nil).Body)[0][0]
	call("getCall", "", map[string]string{"id": id, "page": "2"}).Prints("xxxxx")
	call("getCall", "", map[string]string{"id": id, "jq": "length"}).Prints("20005")
}
