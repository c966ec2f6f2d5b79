package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpgw/api"
)

func TestAPolicyKeyInTheWrongPlaceSaysWhereItBelongs(t *testing.T) {
	b := newSandbox(t)
	for member, place := range map[string]string{
		`"readOnly":true`: `"gateway.keys"`, `"rate_limit":1`: `"gateway.keys"`, `"denyTools":["a"]`: `"disabledTools"`,
		`"maxInFlight":1`: `"gateway.limits"`, `"oauth":{"readOnly":true}`: `"gateway.keys"`,
	} {
		b.fails(b.server(`{"url":"https://h/mcp",`+member+`}`).Fault, api.ConfigInvalid, "belongs", place)
	}
	for member, place := range map[string]string{
		`"keys":[]`: `under "gateway"`, `"limits":{}`: `under "gateway"`, `"disabledTools":["a"]`: "a server's entry",
		`"preferences":{"keys":[]}`: `under "gateway"`, `"gateway":{"readOnly":true}`: `"gateway.keys"`,
		`"gateway":{"maxBatch":1}`: `"gateway.limits"`, `"gateway":{"keys":[{"name":"a","key":"k","disabledTools":[]}]}`: "a server's entry",
	} {
		for _, servers := range []string{"servers", "mcpServers"} {
			_, err := b.write("c.json", `{"`+servers+`":{"s":{"command":"x"}},`+member+`}`).Load(b.home, nil)
			b.fails(err, api.ConfigInvalid, "belongs", place)
		}
	}
}

func TestAnyOtherUnknownKeyIsAWarningInAFileOfOurs(t *testing.T) {
	b := newSandbox(t)
	const text = `{"colour":1,"$schema":"x","preferences":{"theme":1},"servers":{"s":{"command":"x","nice":1,"autoApprove":[],"_note":1}}}`
	s := b.write("c.json", text)
	const ignored = ": unknown key, which is ignored"
	b.equal(b.load(s).Warnings, []string{
		s.Path + `: line 1: "colour"` + ignored, s.Path + `: line 1: "theme"` + ignored, s.Path + `: line 1: server 's': "nice"` + ignored,
	})
	b.equal(len(b.load(b.write(".vscode/mcp.json", text)).Warnings), 0)
	b.equal(len(b.load(b.write(".gemini/settings.json", `{"tools":{},"admin":{},"ui":{},"mcpServers":{"s":{"command":"x"}}}`)).Warnings), 0)
}

func TestOtherClientsFilesGiveNoWarning(t *testing.T) {
	samples, _ := filepath.Abs("testdata/clients")
	files, err := os.ReadDir(samples)
	b := newSandbox(t)
	b.ok(err)
	for _, file := range files {
		b.equal(b.load(Source{Path: filepath.Join(samples, file.Name())}).Warnings, []string(nil))
	}
}

func TestAMissingVariableDoesNotHideAMisspeltOAuthKeyFromAnImport(t *testing.T) {
	b := newSandbox(t)
	theirs := b.write("theirs.json", `{"mcpServers": {"s": {"url": "http://h/${NOPE}", "oauth": {"clentId": "c"}}}}`)
	report, err := b.write("c.json", `{"servers": {}}`).Import(b.home, theirs.Path)
	b.ok(err)
	b.equal(report.Servers[0].Status, failed)
	b.equal(strings.Contains(report.Servers[0].Reason, `"clientId"`), true)
}
