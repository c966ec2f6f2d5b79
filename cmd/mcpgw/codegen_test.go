package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"mcpgw/gateway/testenv"
)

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
	generator := testenv.Program(t, "oapi-codegen")
	for _, version := range []string{"3.1", "3.0"} {
		t.Run(version, func(t *testing.T) {
			g := newUser(t).Serve("--demo")
			run := clientProject(t, g, version)
			for _, name := range []string{"gateway", "tools", "compact"} {
				run(generator, "-generate", "types,client", "-package", name, "-o", filepath.Join(name, "client.go"), name+".json")
			}
			run("go", "build", "-buildvcs=false", ".")
			const want = "ready\nby POST\nby GET\nTOOL_NOT_FOUND\n42\ntrue\n"
			if got := run("./client", g.URL, g.Key); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func TestGeneratedTypeScriptTellsRightCallsFromWrong(t *testing.T) {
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
