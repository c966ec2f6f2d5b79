package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// onEachTransport runs a test against a server s, over each transport and in each era.
func onEachTransport(t *testing.T, test func(*testing.T, *rig, *upstreamtest.Server)) {
	for _, transport := range upstreamtest.Transports() {
		for _, revision := range []string{upstreamtest.Legacy, upstreamtest.Modern} {
			if transport == upstreamtest.SSE && revision == upstreamtest.Modern {
				continue
			}
			t.Run(transport+" "+revision, func(t *testing.T) {
				t.Parallel()
				s := upstreamtest.Start(t, transport, upstreamtest.Options{Revision: revision})
				test(t, serve(t, `{"servers":{"s":`+s.Entry()+`}}`), s)
			})
		}
	}
}

func TestBytesPassThrough(t *testing.T) {
	onEachTransport(t, func(t *testing.T, r *rig, _ *upstreamtest.Server) {
		for _, args := range []string{`{"a":null}`, `{}`, `{"z":9007199254740993,"a":1.10,"s":"\u00e9","_id":[1e3]}`} {
			equal(t, r.exec("echo", args).text(), args)
			equal(t, r.post("/exec", `{"tool":"echo","args":`+args+`}`).text(), args)
			equal(t, r.get("/exec?tool=echo&args="+url.QueryEscape(args)).text(), args)
		}
		equal(t, r.exec("echo", "").text(), "{}")
		equal(t, r.exec("echo", "\ufeff{\"a\":1}\r\n", "Content-Type", "application/x-www-form-urlencoded").text(), `{"a":1}`)

		for _, result := range []string{
			`{"content":[]}`,
			`{"content":[{"type":"text","text":"123"},{"type":"hologram","depth":1.10}],"structuredContent":{"n":9007199254740993},"extra":null}`,
		} {
			contains(t, string(r.exec("raw", `{"result":`+result+`}`).ok().Data), strings.TrimSuffix(result, "}")[1:])
		}
	})
}

func TestEnvelopeDescribesItsData(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	for n, size := range map[int]string{10: "small", 3000: "medium", 9000: "large"} {
		got := r.exec("bytes", fmt.Sprintf(`{"n":%d}`, n)).ok()
		equal(t, got.Metadata.ResultSize, size)
		equal(t, got.Metadata.TokensEstimate, (len(got.Data)+3)/4)
		equal(t, got.Metadata.Server, "s")
		equal(t, len(got.Metadata.Timestamp), len("2027-01-02T12:00:00.000Z"))
	}
}

func TestAToolsFailureKeepsItsResult(t *testing.T) {
	onEachTransport(t, func(t *testing.T, r *rig, _ *upstreamtest.Server) {
		got := r.exec("fail", "")
		equal(t, got.fails(api.ToolExecutionFailed).Sent, true)
		equal(t, len(decode[api.ToolResult](got).Content), 2)

		e := r.exec("error", `{"error":{"code":-32000,"message":"no","data":{"n":9007199254740993}}}`).fails(api.ToolExecutionFailed)
		equal(t, string(api.Marshal(e.Details)), `{"code":-32000,"message":"no","data":{"n":9007199254740993}}`)
		e = r.exec("error", `{"error":{"code":-32000,"message":"no"}}`).fails(api.ToolExecutionFailed)
		equal(t, string(api.Marshal(e.Details)), `{"code":-32000,"message":"no"}`)
	})
}

func TestBadInputIsExplainedAndNeverSent(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})

	e := r.exec("add", `{"a":"one"}`).fails(api.ToolInvalidArgs)
	equal(t, paths(e), "/a /b")
	equal(t, e.Details.Params, "a:number, b:number")
	equal(t, e.Suggestion, "Try: mcpgw tools schema s add (GET /servers/s/tools/add/schema)")

	e = r.exec("ehco", "").fails(api.ToolNotFound)
	equal(t, e.Message, "Tool 'ehco' not found on server 's'")
	equal(t, e.Similar[0], "echo")
	equal(t, r.post("/servers/S/tools/echo/exec", "").fails(api.ServerNotFound).Similar[0], "s")

	equal(t, paths(r.exec("echo?timeout=soon&maxTokens=0&colour=red&jq=.&jq=.", "[]").fails(api.ValidationError)), "timeout maxTokens colour jq args")
	equal(t, paths(r.exec("echo?jq=.%5B", "").fails(api.ValidationError)), "jq")
	equal(t, paths(r.exec("echo?callId=a", "", "Idempotency-Key", "b").fails(api.ValidationError)), "callId")
	equal(t, paths(r.get("/exec?tool=echo&arg.a=100%").fails(api.ValidationError)), "arg.a")
	for body, want := range map[string]string{
		`{"tool":"echo","tool":"count"}`:                            "body",
		`{"tool":"echo","args":{"a":1,"a":2}}`:                      "body",
		`{"tool":"echo"} {"tool":"count"}`:                          "body",
		`{"tool":"echo"`:                                            "body",
		`{"Tool":"count"}`:                                          "Tool tool",
		`{"tool":7,"args":"{}","validate":"x"}`:                     "tool args validate",
		`{"tool":"echo","args":` + strings.Repeat(`{"a":`, 100_000): "body",
	} {
		equal(t, paths(r.post("/exec", body).fails(api.ValidationError)), want)
	}
	equal(t, s.Count("tools/call"), 0)

	r.exec("add?validate=false", `{"a":1}`)
	equal(t, s.Count("add"), 1)
}

func TestUnknownRoutesAndMethodsAnswerWithEnvelopes(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})
	r.get("/nowhere").fails(api.NotFound)
	got := r.get("/servers/s/tools/count/exec")
	got.fails(api.MethodNotAllowed)
	equal(t, got.header.Get("Allow"), "POST")
	r.do("BREW", "/servers", "").fails(api.MethodNotAllowed)
	equal(t, s.Count("start"), 0)
}

func TestAPanicAnswersWithAnEnvelope(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	r.handler.mux.Get("/panic", func(http.ResponseWriter, *http.Request) { panic("boom " + testKey) })
	lacks(t, r.get("/panic").fails(api.UnknownError).Message+r.log.String(), testKey)
	r.exec("echo", "").ok()
}

func TestEveryNameRoutesToItself(t *testing.T) {
	names := []string{"a.b", "a_b", "a-b", "a/b", "A_b", "naïve", "a,b", "a b", "a%2Fb", "b__c", "c", strings.Repeat("n", 128)}
	var tools []string
	for _, name := range names {
		tools = append(tools, `{"name":"`+name+`","inputSchema":{"type":"object"}}`)
	}
	servers, entries := map[string]*upstreamtest.Server{}, []string{}
	for _, name := range []string{"a", "a__b", "My.Server", "org/repo"} {
		servers[name] = upstreamtest.Start(t, upstreamtest.HTTP, upstreamtest.Options{Tools: tools})
		entries = append(entries, `"`+name+`":`+servers[name].Entry())
	}
	r := serve(t, `{"servers":{`+strings.Join(entries, ",")+`}}`)
	for server, s := range servers {
		for i, name := range names {
			route := "/servers/" + url.PathEscape(server) + "/tools/" + url.PathEscape(name)
			r.get(route + "/schema").is(tools[i])
			r.post(route+"/exec", "").ok()
			equal(t, s.Count(name), 1)
		}
	}
	equal(t, strings.Join(r.post("/exec", `{"tool":"c"}`).fails(api.ToolAmbiguous).Similar, " "), "a a__b My.Server org/repo")
	r.get("/tools/c/schema").fails(api.ToolAmbiguous)
	r.get("/tools/c,a.b/schema?server=a").is("[" + tools[10] + "," + tools[0] + "]")
}

func TestTextArgumentsAreTypedByTheSchema(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{Tools: []string{`{"name":"t","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{
		"zip":{"type":"string"},"timeout":{"type":"number"},"server":{"type":"boolean"},"args":{"type":"array"},"a.b":{"type":"string"},"$filter":{}}}}`}})
	want := `{"zip":"00501","timeout":1.10,"server":false,"args":[1],"a.b":"1712345678.000100","$filter":"x;y"}`
	equal(t, r.get("/exec?tool=t&arg.zip=00501&arg.timeout=1.10&arg.server=false&arg.args=[1]&arg.a.b=1712345678.000100&arg.$filter=x;y").text(), want)
	equal(t, r.post("/exec", `{"tool":"t","args":{"zip":"1"},"arg.timeout":"2"}`).text(), `{"zip":"1","timeout":2}`)
	equal(t, paths(r.get("/exec?tool=t&arg.timeout=soon").fails(api.ToolInvalidArgs)), "/timeout")
}

func TestAGetRunsOnlyReadOnlyTools(t *testing.T) {
	r, s := one(t, upstreamtest.Options{}, `"readOnlyTools":["get"]`)
	r.get("/exec?tool=count").fails(api.MethodNotAllowed)
	r.get("/exec?tool=count&callId=1").fails(api.MethodNotAllowed)
	r.get("/exec?tool=echo", "Sec-Purpose", "prefetch").fails(api.MethodNotAllowed)
	equal(t, r.do(http.MethodHead, "/exec?tool=echo", "").status, http.StatusMethodNotAllowed)
	equal(t, s.Count("tools/call"), 0)
	r.get("/exec?tool=get").ok()
}

func TestACallThatMayHaveRunIsNeverSentAgain(t *testing.T) {
	onEachTransport(t, func(t *testing.T, r *rig, s *upstreamtest.Server) {
		equal(t, r.exec("crash", "").fails(api.OutcomeUnknown).Sent, true)
		r.exec("echo", "").ok()
		equal(t, s.Count("crash"), 1)
	})
}

func TestATimeoutOrAHangUpCancelsTheCall(t *testing.T) {
	onEachTransport(t, func(t *testing.T, r *rig, s *upstreamtest.Server) {
		r.exec("echo", "").ok()
		ctx, hangUp := context.WithCancel(t.Context())
		go func() {
			testenv.Eventually(t, "the call runs", func() bool { return s.Count("hold") == 1 })
			hangUp()
		}()
		if _, err := r.send(ctx, http.MethodPost, "/servers/s/tools/hold/exec", ""); err == nil {
			t.Error("the call answered")
		}
		testenv.Eventually(t, "the server cancels", func() bool { return s.Count("cancelled") == 1 })

		r.exec("hold?timeout=200ms", "").fails(api.ServerTimeout)
		testenv.Eventually(t, "the server cancels", func() bool { return s.Count("cancelled") == s.Count("hold") })
	})
}

func TestProgressIsStreamedBeforeTheResult(t *testing.T) {
	onEachTransport(t, func(t *testing.T, r *rig, _ *upstreamtest.Server) {
		got := r.exec("sleep", `{"ms":30,"steps":3}`, "Accept", api.EventStream)
		equal(t, got.header.Get("Content-Type"), api.EventStream)
		equal(t, strings.Count(got.body, "event: progress\ndata: {\"progress\":"), 3)
		_, last, _ := strings.Cut(got.body, "event: result\ndata: ")
		if err := json.Unmarshal([]byte(last), &got.Envelope); err != nil || !strings.HasSuffix(last, "}\n\n") {
			t.Fatalf("%v in %q", err, last)
		}
		equal(t, got.text(), "slept")
	})
}

func TestJQFiltersTheResult(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})
	exec := func(expr string) response {
		return r.exec("echo?jq="+url.QueryEscape(expr), `{"n":9007199254740993,"list":[1,2]}`)
	}
	exec(".structuredContent.n").is("9007199254740993")
	exec(".structuredContent.list[]").is("[1,2]")
	exec("empty").is("[]")
	for _, expr := range []string{".content.nothing", `"x"*2000000000`} {
		got := exec(expr)
		contains(t, got.text(), "9007199254740993")
		equal(t, got.Metadata.JQError != "", true)
	}
	equal(t, s.Count("echo"), 5)
}

func TestTraceContextReachesTheServer(t *testing.T) {
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	onEachTransport(t, func(t *testing.T, r *rig, _ *upstreamtest.Server) {
		seen := r.exec("inspect", "", "Traceparent", trace).text()
		contains(t, seen, trace)
		lacks(t, seen, testKey)
		lacks(t, r.exec("inspect", "", "Traceparent", "nonsense").text(), "nonsense")
	})
}

func TestEachRequestIsLoggedOnceAndCounted(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	equal(t, r.exec("echo", `{"word":"private"}`, "X-Request-Id", "mine-1").header.Get("X-Request-Id"), "mine-1")
	r.get("/exec?tool=echo&arg.word=private").ok()
	r.exec("fail", "")
	r.get("/made/up")
	testenv.Eventually(t, "all four are logged", func() bool { return strings.Count(r.log.String(), `"msg":"request"`) == 4 })
	contains(t, r.log.String(), `"id":"mine-1"`, `"path":"/servers/s/tools/echo/exec"`, `"code":"TOOL_EXECUTION_FAILED"`)
	lacks(t, r.log.String(), "private", testKey)

	metrics := r.get("/metrics").body
	contains(t, metrics, `mcpgw_calls_total{server="s"} 3`, `mcpgw_call_errors_total{code="TOOL_EXECUTION_FAILED",server="s"} 1`,
		`mcpgw_call_duration_seconds_count{server="s"} 3`, `mcpgw_calls_in_flight{server="s"}`, `mcpgw_server_restarts_total{server="s"} 0`)
	lacks(t, metrics, "/made/up")
}
