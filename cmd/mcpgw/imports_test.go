package main_test

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	const viper, mcpClient = "github.com/spf13/viper", "github.com/mark3labs/mcp-go/client/transport"
	allowed := map[string][]string{
		"api/client":              {"api", "api/text"},
		"api/text":                {"api"},
		"cmd/bench/internal/mock": {"github.com/mark3labs/mcp-go/client"},
		"api/mcpserver":           {"api", "api/client", "api/mcpstdio", "api/text"},
		"gateway/demo":            {"api/mcpstdio"},
		"gateway/rest":            {"api", "api/client", "api/mcpserver", "api/text", "config", "gateway", "gateway/access", "openapi"},
		"cmd/internal/daemon":     {"api", "config", "config/state", "gateway", "gateway/demo", "gateway/rawio", "gateway/rest"},
		"config":                  {"api", "config/secret", "config/state", "config/tree", viper},
		"config/tree":             {"api"},
		"gateway/budget":          {"api"}, // which every package under gateway may import
		"config/state":            {"api"},
		"gateway":                 {"api", "config", "gateway/access", "gateway/calls", "gateway/catalog", "gateway/search", "gateway/store", "gateway/upstream", "gateway/upstream/oauth"},
		"gateway/access":          {"api", "config", "config/secret", "gateway/store"},
		"gateway/calls":           {"api", "api/schema", "config", "gateway/access", "gateway/catalog", "gateway/history", "gateway/jq", "gateway/result", "gateway/script", "gateway/store", "gateway/upstream", "gateway/worker"},
		"gateway/history":         {"api", "config", "config/secret", "gateway/access", "gateway/store"},
		"gateway/catalog":         {"api", "api/schema", "config", "config/secret", "config/state", "gateway/access", "gateway/search", "gateway/store", "gateway/upstream"},
		"gateway/result":          {"api", "api/text", "config", "gateway/access", "gateway/jq", "gateway/store", "gateway/worker"},
		"gateway/worker":          {"gateway/process"},
		"gateway/jq":              {"gateway/worker"},
		"gateway/script":          {"api", "gateway/result", "gateway/worker"},
		"config/secret":           {"api"},
		"api/schema":              {"api"},
		"gateway/store":           {"api"},
		"gateway/upstream":        {"api", "config", "gateway/process", "gateway/rawio", "gateway/upstream/wire"},
		"gateway/process":         {"config"},
		"gateway/upstream/wire":   {"api"},
		"gateway/upstream/oauth":  {"api", "config", "config/state", mcpClient},
		"openapi":                 {"api", "api/schema"},
		"gateway/search":          {"api", "api/schema"},
	}
	const daemon, cobra = "cmd/internal/daemon", "github.com/spf13/cobra"
	out, err := exec.Command("go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{len .Doc}} {{join .Imports " "}}{{end}}`, "mcpgw/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], "mcpgw/")
		if fields[1] == "0" {
			t.Errorf("%s has no package comment", pkg)
		}
		for _, path := range fields[2:] {
			name, ours := strings.CutPrefix(path, "mcpgw/")
			guarded := ours && !strings.HasPrefix(pkg, "cmd/") || path == viper || strings.HasPrefix(path, "github.com/mark3labs/mcp-go/client")
			guarded = guarded || pkg == daemon && (ours || path == cobra)
			common := name == "gateway/timed" || name == "gateway/budget" && strings.HasPrefix(pkg, "gateway")
			if guarded && !common && !slices.Contains(allowed[pkg], name) {
				t.Errorf("%s may not import %s", pkg, name)
			}
		}
	}
}

// The order of initialisation follows from the imports, so a new one can undo the pause.
func TestTheCollectorPausesBeforeTheLibrariesAllocate(t *testing.T) {
	t.Parallel()
	cmd := newUser(t).With("GODEBUG=inittrace=1").Command(binary, "version")
	trace, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatal(err)
	}
	pause := bytes.Index(trace, []byte("init mcpgw/cmd/internal/gcpause "))
	largest := bytes.Index(trace, []byte("init github.com/santhosh-tekuri/jsonschema/v6 "))
	if pause < 0 || largest < pause {
		t.Errorf("gcpause must be initialised before jsonschema, which allocates the most:\n%s", trace)
	}
}
