package api

import (
	"maps"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"mcpgw/gateway/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}

// values draws JSON that a decoder and an encoder would not give back as it was.
func values() *rapid.Generator[jsontext.Value] {
	odd := rapid.SampledFrom([]string{`1.0`, `9007199254740993`, `null`, `"\u0041"`, `{"b":1, "a":[ ]}`, `[[],{}]`})
	return rapid.OneOf(
		rapid.Map(odd, func(s string) jsontext.Value { return jsontext.Value(s) }),
		rapid.Map(rapid.String(), Marshal[string]))
}

func TestJoinedValuesComeBackByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.MapOf(rapid.String(), values()).Draw(t, "members")
		var object jsontext.Value
		for name, value := range members {
			object = WithMember(object, name, value)
		}
		same := func(a, b jsontext.Value) bool { return string(a) == string(b) }
		if !maps.EqualFunc(maps.Collect(Members(object)), members, same) {
			t.Fatalf("got %s", object)
		}
		var items []jsontext.Value
		want := slices.Collect(maps.Values(members))
		for _, item := range Members(Array(want)) {
			items = append(items, item)
		}
		if !slices.EqualFunc(items, want, same) {
			t.Fatalf("got %s", items)
		}
	})
}

func TestAnEnvelopeHoldsItsDataUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		reply := Reply{Data: values().Draw(t, "data"), Notes: rapid.Make[Notes]().Draw(t, "notes")}
		var failure *Error
		if rapid.Bool().Draw(t, "failed") {
			failure = Errorf(ToolExecutionFailed, "%s", rapid.String().Draw(t, "message"))
		}
		text := reply.Envelope(failure, time.Now())
		var got Envelope
		if err := json.Unmarshal(text, &got); err != nil || got.Success != (failure == nil) ||
			string(Member(text, "data")) != string(reply.Data) || string(Marshal(got.Metadata.Notes)) != string(Marshal(reply.Notes)) {
			t.Fatalf("got %s: %v", text, err)
		}
	})
}

func TestATargetCarriesAnyValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id, expr := rapid.String().Draw(t, "id"), rapid.String().Draw(t, "jq")
		u, err := url.ParseRequestURI(GetCall.Target(Values{"id": id, "jq": expr}))
		if err != nil || u.Path != "/calls/"+id || strings.Count(u.EscapedPath(), "/") != 2 || u.Query().Get("jq") != expr {
			t.Fatalf("got %v: %v", u, err)
		}
	})
}

func TestAQuotedWordReachesAShellsCommandUnchanged(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringOf(rapid.RuneFrom([]rune("aé1 \n'\"\\$`*?~#!;&|<>(){}[]=%-"))).Draw(t, "word")
		got, err := exec.CommandContext(t.Context(), shell, "-c", "printf '[%s]' "+ShellQuote(word)).Output()
		if err != nil || string(got) != "["+word+"]" {
			t.Fatalf("got %q: %v", got, err)
		}
	})
}
