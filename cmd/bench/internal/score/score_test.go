package score

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

const rawTool = `{"name":"send_mail","inputSchema":{"const":1.10}}`

func folder(t *testing.T, queries string) string {
	t.Helper()
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"catalog/post.json": {Data: []byte(`{"name":"post","description":"Mail","tools":[` + rawTool + `,{"name":"delete_mail"}]}`)},
		"queries.jsonl":     {Data: []byte(queries)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestReportCountsHitsByKind(t *testing.T) {
	dir := folder(t, `{"query":"send mail","kind":"short","relevant":["post/send_mail"]}
{"query":"delete mail","kind":"short","relevant":["post/send_mail"]}

{"query":"xyzzy","kind":"typo","relevant":["post/send_mail"]}`)
	var out strings.Builder
	if err := Main([]string{"-rounds", "1", dir}, &out); err != nil {
		t.Fatal(err)
	}
	report := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"all 3 33.3 66.7", "kind short 2 50.0 100.0", "kind typo 1 0.0 0.0", "split ", " 2 tools: build", " 20 tools: build"} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestCatalogKeepsToolsAsWritten(t *testing.T) {
	servers, err := LoadCatalog(folder(t, ""))
	if err != nil || len(servers) != 1 || servers[0].Description != "Mail" || string(servers[0].Tools[0]) != rawTool {
		t.Fatalf("got %s, %v", servers, err)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"usage":           nil,
		"catalog":         {t.TempDir()},
		"queries.jsonl:2": {folder(t, "\n{")},
	} {
		if err := Main(args, &strings.Builder{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Main(%q) = %v, want an error with %q", args, err, want)
		}
	}
}
