package main_test

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
)

// exampleRequest fills in an operation's path, query and body from its examples.
func exampleRequest(path string, op *openapi3.Operation) (target, body string) {
	query := url.Values{}
	for _, ref := range op.Parameters {
		switch p := ref.Value; {
		case p.Content != nil:
			query.Set(p.Name, string(api.Marshal(p.Content.Get("application/json").Example)))
		case p.In == "path":
			path = strings.Replace(path, "{"+p.Name+"}", fmt.Sprint(p.Example), 1)
		case p.Example != nil && p.Explode == nil:
			query.Set(p.Name, fmt.Sprint(p.Example))
		}
	}
	if op.RequestBody != nil {
		body = string(api.Marshal(op.RequestBody.Value.Content.Get("application/json").Example))
	}
	return path + "?" + query.Encode(), body
}

func TestEveryExampleOfTheSpecWorksOnTheDemo(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	g := newUser(t).Serve("--demo")
	spec, err := openapi3.NewLoader().LoadFromData([]byte(g.Do("GET", "/openapi.json", "").Body))
	if err != nil {
		t.Fatal(err)
	}
	for path, item := range spec.Paths.Map() {
		for method, op := range item.Operations() {
			// What the examples' my-call, TOKEN and mine stand for.
			tool := map[string]string{api.AnswerCall.ID: "confirm", api.CancelCall.ID: "confirm"}[op.OperationID]
			g.Do("POST", "/exec", fmt.Sprintf(`{"tool":%q,"callId":%q}`, cmp.Or(tool, "image"), op.OperationID))
			g.Do("PUT", "/sessions/mine", "").OK()
			made := strings.NewReplacer("my-call", op.OperationID, "TOKEN", dataOf[api.Link](g.Do("POST", "/links", "")).Token)

			target, body := exampleRequest(path, op)
			if a := g.Do(method, made.Replace(target), body, "Content-Type: application/json"); a.Status != 200 || a.Error != nil {
				t.Errorf("want success from %s", a)
			}
		}
	}
}

// clientProject copies the programs that use generated clients to a new folder,
// beside the demo's specs as NAME.json. It returns a way to run commands there.
func clientProject(t *testing.T, g *served, version string) (run func(program string, args ...string) string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../openapi/testdata/clients")); err != nil {
		t.Fatal(err)
	}
	for name, path := range map[string]string{"gateway": "/openapi.json", "tools": "/openapi/tools.json", "compact": "/openapi/compact.json"} {
		if err := os.WriteFile(filepath.Join(dir, name+".json"), []byte(g.Do("GET", path+"?version="+version, "").Body), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%.4000s", cmd, err, out)
		}
		return string(out)
	}
}

func TestAGeneratedGoClientCallsTheGateway(t *testing.T) {
	testenv.Slow(t)
	generator := testenv.Program(t, "oapi-codegen")
	for _, version := range []string{"3.1", "3.0"} {
		t.Run(version, func(t *testing.T) {
			g := newUser(t).Serve("--demo")
			run := clientProject(t, g, version)
			for _, name := range []string{"gateway", "tools", "compact"} {
				run(generator, "-generate", "types,client", "-package", name, "-o", filepath.Join(name, "client.go"), name+".json")
			}
			run("go", "build", "-buildvcs=false", ".")
			const want = "ready\nby POST\nby GET\nTOOL_NOT_FOUND\n16777219\ntrue\n"
			if got := run("./client", g.URL, g.Key); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func TestGeneratedTypeScriptTellsRightCallsFromWrong(t *testing.T) {
	testenv.Slow(t)
	generator, compiler := testenv.NodeProgram(t, "openapi-typescript"), testenv.NodeProgram(t, "tsc")
	for _, version := range []string{"3.1", "3.0"} {
		t.Run(version, func(t *testing.T) {
			run := clientProject(t, newUser(t).Serve("--demo"), version)
			for _, name := range []string{"gateway", "tools", "compact"} {
				run(generator, name+".json", "-o", name+".ts")
			}
			run(compiler, "--noEmit", "--strict", "--lib", "es2022", "main.ts")
		})
	}
}
