package rest

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"mcpgw/api"
	"mcpgw/gateway/upstreamtest"
)

var (
	pageNote = regexp.MustCompile(`\n\[mcpgw: page \d+ of \d+\. [^\n]* Next: (http\S+) [^\n]*\]$`)
	anyURL   = regexp.MustCompile(`http://\S+`)
)

// textPages follows the line under each page, and returns the pages without it.
func (r *rig) textPages(first response) (pages []string) {
	r.t.Helper()
	for got := first; ; {
		note := pageNote.FindStringSubmatch(got.body)
		if note == nil {
			return append(pages, got.body)
		}
		pages = append(pages, strings.TrimSuffix(got.body, note[0]))
		got = r.get(note[1])
	}
}

func TestTextIsTheContentAlone(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	link, _ := r.link("")
	for _, got := range []response{
		r.exec("add?format=text", `{"a":1,"b":2}`),
		r.post("/exec", `{"tool":"add","args":{"a":1,"b":2},"format":"text"}`),
		r.post("/text/servers/s/tools/add/exec", `{"a":1,"b":2}`),
		link.get("/exec?tool=add&arg.a=1&arg.b=2&format=text"),
		r.with().get(link.base + "/exec?tool=add&arg.a=1&arg.b=2"),
		r.with().get(link.base + "/text/exec?tool=add&arg.a=1&arg.b=2"),
	} {
		equal(t, fmt.Sprint(got.status, " ", got.body), "200 3")
		equal(t, got.header.Get("Content-Type")+"; "+got.header.Get("X-Content-Type-Options"), "text/plain; charset=utf-8; nosniff")
	}
	r.post("/text/servers/s/tools/add/exec?format=json", `{"a":1,"b":2}`).ok()
	equal(t, r.get("/text/servers").body, "s")
	equal(t, strings.Split(r.get("/text/discover?q=add+numbers").body, "\n")[0], "s add(a:number, b:number): Add two numbers.")
	equal(t, r.get("/text/servers/s/tools/add/schema").body, string(r.get("/servers/s/tools/add/schema").Data))
	contains(t, r.post("/text/servers/s/tools/add/exec", `{"a":1,"b":2}`, "Accept", api.EventStream).body, "event: result\ndata: 3\n\n")
}

func TestAFailureAsTextKeepsItsStatusAndSuggestsAURL(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	got := r.exec("ad?format=text", "")
	equal(t, got.status, http.StatusNotFound)
	contains(t, got.body, "TOOL_NOT_FOUND: Tool 'ad' not found", "\nSimilar: add", "\nNothing ran.")
	contains(t, r.get(anyURL.FindString(got.body)).body, "echo\nadd\n")
	equal(t, strings.Contains(r.exec("zzzzzz?format=text", "").body, "Similar"), false)

	contains(t, r.exec("add?format=text", "").body, "\nParameters: a:number, b:number\n")
	equal(t, r.exec("fail?format=text", "").body, "TOOL_EXECUTION_FAILED: The tool ran and reported a failure:\nit failed\ntwice")
	contains(t, r.exec("crash?format=text", "").body, "OUTCOME_UNKNOWN: ", "It may have run")
	lacks(t, r.get("/text/servers/s/resources/read?uri=x://y").body, "may have run")
	for target, code := range map[string]api.Code{"/servers?format=text": api.Unauthorized, "/text/servers": api.Unauthorized, "/text/nope": api.NotFound} {
		got := r.with().get(target)
		equal(t, got.status, code.Status())
		equal(t, strings.HasPrefix(got.body, string(code)+": "), true)
	}
}

func TestTextIsCappedByDefault(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})
	link, _ := r.link("")
	for client, first := range map[*rig]response{
		r:        r.exec("bytes?format=text", `{"n":45000}`),
		r.with(): r.with().get(link.base + "/exec?tool=bytes&args=%7B%22n%22:9000%7D"),
	} {
		pages := client.textPages(first)
		equal(t, len(pages), 3)
		equal(t, len(pages[0]), 4*len(pages[2]))
	}
	equal(t, s.Count("bytes"), 2)
}

func TestAWrongFilterKeepsTheResultForAnother(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})
	const users = `{"users":[{"name":"ann"},{"name":"bo"}]}`
	equal(t, r.exec("echo?format=text&jq=.users[].name", users).body, "ann\nbo")
	equal(t, r.exec("bytes?format=text&jq=length", `{"n":7}`).body, "7")
	for _, filter := range []string{".users.name", ".content[0].text", "empty"} {
		got := r.exec("echo?format=text&jq="+filter, users)
		equal(t, got.status, http.StatusOK)
		contains(t, got.body, "[mcpgw: jq ", "{users:[2 of {name}]}")
		lacks(t, got.body, users)
		equal(t, r.get(strings.Replace(anyURL.FindString(got.body), "EXPR", ".users[1].name", 1)).body, "bo")
	}
	equal(t, s.Count("echo"), 4)
}

func TestMediaInTextIsAURL(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	const image = `{"result":{"content":[{"type":"text","text":"see"},{"type":"image","mimeType":"image/png","data":"aGk="}]}}`
	for _, got := range []response{
		r.exec("raw?format=text", image),
		r.post("/text/batch", `{"operations":[{"tool":"echo"},{"tool":"raw","args":`+image+`}]}`),
	} {
		contains(t, got.body, "see\nimage (image/png): http://")
		file := r.get(anyURL.FindString(got.body))
		equal(t, file.header.Get("Content-Type")+" "+file.body, "image/png hi")
	}
}

func TestTextSaysWhatToDoNext(t *testing.T) {
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{Instructions: "Be kind."})
	r := serve(t, `{"servers":{"s":`+s.Entry()+`}}`)
	running := r.exec("hold?format=text&wait=0", "")
	equal(t, running.status, http.StatusAccepted)
	s.Release()
	equal(t, r.get(anyURL.FindString(running.body)).body, "released")

	asked := r.exec("ask?format=text&callId=q", "")
	equal(t, asked.status, http.StatusConflict)
	contains(t, asked.body, "Go on?", "Try: POST "+r.base+`/calls/q/input {"action":"accept"`)

	for _, target := range []string{"/text/discover?q=add", "/text/servers", "/text/servers/s/tools"} {
		contains(t, r.get(anyURL.FindString(r.get(target).body)).body, "\nBe kind.")
	}
	r.reload(`{"servers":{"s":` + s.Entry() + `,"broken":{"command":"no-such-program"}}}`)
	contains(t, r.get("/text/discover").body, "[mcpgw: left out: broken (failed).")
	r.reload(`{`)
	contains(t, r.get("/text/servers").body, "[mcpgw: the latest config edit was rejected")
}

// leaves returns the strings and numbers in a JSON value.
func leaves(v jsontext.Value) (found []jsontext.Value) {
	if v.Kind() != '{' && v.Kind() != '[' {
		return []jsontext.Value{v}
	}
	for _, member := range api.Members(v) {
		found = append(found, leaves(member)...)
	}
	return found
}

func TestThePagesOfATextLoseNothing(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{Unlogged: true})
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab \\\"\n\r\x00{[é🙂")), 0, 60, -1)
	var value *rapid.Generator[jsontext.Value]
	value = rapid.OneOf(
		rapid.Map(word, api.Marshal),
		rapid.Map(rapid.Int64(), api.Marshal),
		rapid.Map(rapid.SliceOfN(rapid.Deferred(func() *rapid.Generator[jsontext.Value] { return value }), 0, 2), api.Array),
		rapid.Map(rapid.MapOfN(word, rapid.Deferred(func() *rapid.Generator[jsontext.Value] { return value }), 0, 2), api.Marshal),
	)
	rapid.Check(t, func(rt *rapid.T) {
		inner := value.Draw(rt, "value")
		structured := api.WithMember(nil, "r", inner)
		if rapid.Bool().Draw(rt, "more") {
			structured = api.WithMember(structured, "more", value.Draw(rt, "another"))
		}
		// Some blocks repeat the data or a piece of it, and some do not.
		echoes := []string{string(structured), string(inner), api.Text(inner)}
		for _, item := range api.Members(inner) {
			echoes = append(echoes, string(item), api.Text(item))
		}
		texts := rapid.SliceOfN(rapid.OneOf(word, rapid.SampledFrom(echoes)), 0, 3).Draw(rt, "texts")
		var blocks []jsontext.Value
		for _, text := range texts {
			blocks = append(blocks, api.WithMember([]byte(`{"type":"text"}`), "text", api.Marshal(text)))
		}
		maxTokens := rapid.IntRange(4, 60).Draw(rt, "maxTokens")

		pages := r.textPages(r.exec(fmt.Sprint("raw?format=text&maxTokens=", maxTokens), fmt.Sprintf(`{"result":{"content":%s,"structuredContent":%s}}`, api.Array(blocks), structured)))
		whole := strings.Join(pages, "")
		for _, page := range pages {
			if !utf8.ValidString(page) || len(pages) > 1 && api.Tokens(len(page)) > maxTokens {
				rt.Fatalf("a page is %q", page)
			}
		}
		for _, text := range texts {
			if !strings.Contains(whole, text) && !strings.Contains(whole, string(api.Marshal(text))) {
				rt.Fatalf("the block %q is not in %q", text, whole)
			}
		}
		for _, leaf := range leaves(structured) {
			if !strings.Contains(whole, string(leaf)) && (leaf.Kind() != '"' || !strings.Contains(whole, api.Text(leaf))) {
				rt.Fatalf("the value %s is not in %q", leaf, whole)
			}
		}
	})
}

func TestDefinitionsInTextKeepTheirDigitsAndOrder(t *testing.T) {
	const definition = `{"name":"exact","inputSchema":{"type":"object","properties":{"z":{"maximum":9007199254740993,"default":1.10},"a":{"minimum":1E2}}}}`
	r, _ := one(t, upstreamtest.Options{ExtraTools: []string{definition}})
	contains(t, r.get("/text/servers/s/tools?level=full").body, "\n"+definition)
	equal(t, r.get("/text/servers/s/tools/exact/schema").body, definition)
}

func TestAHugeProtocolErrorIsCutShort(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	huge := strings.Repeat("é", 50_000)
	got := r.exec("error?format=text", `{"error":{"code":-32603,"message":"`+huge+`","data":"`+huge+`"}}`).body
	contains(t, got, "'error': ééé", "\nIts data: \"ééé", "… (100002 bytes in all)")
	equal(t, len(got) < 5000 && utf8.ValidString(got), true)
}

func TestAdviceInTextIsForTheCallersDoor(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	r.exec("echo?callId=taken", "").ok()
	through := func(kind api.DoorKind) *rig {
		door := api.Door{Kind: kind, Command: "mcpgw --config c.json", Default: api.FormatText}
		return r.with(api.DoorHeader, door.Header(), "X-Api-Key", testKey)
	}
	for _, c := range []struct {
		client             *rig
		prefix             string
		timeout, id, batch string
	}{
		{r, "/text", "add timeout=5m", "use callId=", "in: POST " + r.base + "/text/batch {"},
		{through(api.DoorCLI), "", "add --timeout=5m", "use --call-id=", "in: mcpgw --config c.json tools batch s --operations='["},
		{through(api.DoorMCP), "", `add \"timeout\":\"5m\"`, `use \"callId\":`, "in: tools-batch {"},
	} {
		contains(t, c.client.post(c.prefix+"/servers/s/tools/hold/exec?timeout=200ms", "").body, c.timeout)
		contains(t, c.client.post(c.prefix+"/servers/s/tools/count/exec?callId=taken", "").body, c.id)
		contains(t, c.client.get(c.prefix+"/discover?q=add+numbers+and+then+wait").body, c.batch)
	}
	lacks(t, through(api.DoorMCPCore).get("/discover?q=add+numbers+and+then+wait").body, "batch")
}

func TestTheGuideAndThePageWorkUnderText(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	contains(t, r.get("/").body, "Put /text before a route", "metadata.next")
	guide := r.get("/text/").body
	contains(t, guide, r.base+"/text\n", "plain text")
	lacks(t, guide, "metadata")
	equal(t, r.get("/text/docs").body, r.get("/docs").body)
	equal(t, strings.HasPrefix(api.Text(api.Member([]byte(r.post("/text/links", "").body), "url")), r.base+"/l/"), true)
}
