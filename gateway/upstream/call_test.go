package upstream

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

func TestBytesPassThrough(t *testing.T) {
	const definition = `{"name":"x","inputSchema":{"const":9007199254740993,"z":1.10},"odd":null}`
	everywhere(t, options{Tools: []string{definition}}, func(t *testing.T, r *rig) {
		for args, want := range map[string]string{
			`{"a":null}`: `{"a":null}`, `{}`: `{}`, ``: `{}`,
			`{"z":9007199254740993, "a":1.10,"s":"\u00e9<é"}`: `{"z":9007199254740993, "a":1.10,"s":"\u00e9<é"}`,
			"{\r\n \"a\": \"\\n\\u0041\"\n}":                  `{"a":"\n\u0041"}`,
		} {
			equal(t, r.text("echo", args), want)
		}
		for want, isError := range map[string]bool{
			`{"content":[]}`: false,
			`{"z":1.10,"content":[{"type":"text","text":"123"},{"type":"hologram","n":9007199254740993}],"structuredContent":{"isError":true}}`: false,
			`{"content":[{"type":"text","text":"a"},{"type":"image","data":"AA=="}],"isError":true}`:                                            true,
		} {
			result, err := r.call("raw", `{"result":`+want+`}`)
			equal(t, err, nil)
			equal(t, string(result.Value), want)
			equal(t, result.IsError, isError)
		}
		list, err := r.List(t.Context(), Tools)
		equal(t, err, nil)
		equal(t, fmt.Sprintf("%s", list.Items), "["+definition+"]")
	})
}

func TestLargeMessagesArriveWhole(t *testing.T) {
	testenv.Slow(t)
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		const frame = len(`{"content":[{"type":"text","text":""}]}`)
		for _, n := range []int{65 << 10, 20 << 20, 100 << 10} {
			result, err := r.call("bytes", fmt.Sprintf(`{"n":%d}`, n))
			equal(t, err, nil)
			equal(t, len(result.Value), frame+n)
		}
		args := `{"s":"` + strings.Repeat("é-", 200_000) + `"}`
		equal(t, r.text("echo", args), args)
	})
}

func TestAResultPastALimitFailsOnlyItsCall(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		const limit, frame = 200_000, len(`{"content":[{"type":"text","text":""}]}`)
		r.configure(func(c *config.Config) { c.Gateway.Limits.MaxResultBytes = limit })
		other := r.hold(t.Context())
		equal(t, len(r.text("bytes", fmt.Sprintf(`{"n":%d}`, limit-frame))), limit-frame)
		for _, args := range []string{fmt.Sprintf(`{"n":%d}`, limit-frame+1), `{"n":1000000}`, `{"n":1000000,"idLast":true}`} {
			contains(t, fails(t, second(r.call("bytes", args)), api.ResultTooLarge, true).Message, "maxResultBytes")
		}
		r.server.Release()
		equal(t, r.said(other()), "released")
		equal(t, r.srv.Stats().Restarts, 0)
	})
}

func rawReply(text string) string { return `{"base64":` + string(api.Marshal([]byte(text))) + `}` }

func TestOddRepliesAreUnderstood(t *testing.T) {
	const ok = `{"a":1}`
	const reply = `{"jsonrpc":"2.0","id":$ID,"result":` + ok + `}`
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		for _, c := range []struct{ text, want string }{
			{"\uFEFF" + reply + "\r", ok},
			{"\x1b[32mready {now}\x1b[0m" + reply + "bye", ok},
			{`{"level":"info","id":$ID,"result":{"a":2}}` + "\n" + reply, ok},
			{`{"msg":{"jsonrpc":"2.0","id":$ID,"result":{"a":2}}}` + reply, ok},
			{`{"level":"inf` + reply, ok},
			{"{\n" + reply, ok},
			{`[{"jsonrpc":"2.0","method":"notifications/other"},` + reply + `]`, ok},
			{"{\r\n  \"result\": {\r\n    \"a\": 1\r\n  },\r\n  \"jsonrpc\": \"2.0\",\r\n  \"id\": $ID\r\n}", ok},
			{`{"jsonrpc":"2.0","id":"$ID","result":` + ok + `}`, ok},
			{`{"jsonrpc":"2.0","id":$ID.0,"result":` + ok + `,"error":null,"method":null}`, ok},
			{`{"id":$ID,"result":` + ok + `}`, ok},
			{`{"jsonrpc":"2.0","id":$ID,"method":"tools/call","result":` + ok + `}`, ok},
			{`{"jsonrpc":"2.0","id":$ID,"method":"","params":null,"result":` + ok + `,"error":{"code":0,"message":""}}`, ok},
			{`Sending {"jsonrpc":"2.0","id":$ID,"result":{"a...` + "\n" + reply, ok},
			{`Sending {"jsonrpc":"2.0","id":$ID,"result":{...}}` + "\n" + reply, ok},
			{`{"jsonrpc":"2.0","id":$ID,"result":{"a":"caf` + "\xe9" + `"}}`, `{"a":"caf` + "\uFFFD" + `"}`},
			{`{"jsonrpc":"2.0","id":$ID,"result":{"a":[NaN,-Infinity,"NaN` + "\t" + `"]}}`, `{"a":[null,null,"NaN\u0009"]}`},
		} {
			if r.server.Type != upstreamtest.Stdio { // in an event, a carriage return ends the line
				c.text = strings.ReplaceAll(c.text, "\r", "")
			}
			if result, err := r.call("wire", rawReply(c.text)); err != nil || string(result.Value) != c.want {
				t.Errorf("%q gave %s, %v; want %s", c.text, result.Value, err, c.want)
			}
		}
	})
}

func TestAnUnusableReplyFailsItsCall(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		for _, text := range []string{
			`{"jsonrpc":"2.0","id":$ID}`,
			`{"jsonrpc":"2.0","id":$ID,"result":null}`,
			`{"jsonrpc":"2.0","id":$ID,"result":"done"}`,
			`{"result":{"a":undefined},"jsonrpc":"2.0","id":$ID}`,
			`{"jsonrpc":"2.0","id":$ID,"result":{"content":[`,
			`{"jsonrpc":"2.0","id":$ID,"result":{"a":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}}`,
		} {
			fails(t, second(r.call("wire", rawReply(text))), api.ServerError, true)
		}
		equal(t, r.text("count", ""), "1")
		equal(t, r.srv.Stats().Restarts, 0)
	})
}

func TestProtocolErrorsKeepTheirDetailsButNoSecret(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		r.configure(func(c *config.Config) { c.Secrets = c.Secrets.With("canary", "12345") })
		result, err := r.call("error", `{"error":{"code":-7,"message":"bad canary","data":{"n":9007199254740993,"s":"canary"}}}`)
		e := fails(t, err, api.ToolExecutionFailed, true)
		equal(t, string(api.Marshal(e.Details)), `{"code":-7,"message":"bad ***","data":{"n":9007199254740993,"s":"***"}}`)
		contains(t, e.Message, "bad ***")
		equal(t, result.Session != nil, true)

		e = fails(t, second(r.call("error", `{"error":{"code":1,"message":"m","data":[12345]}}`)), api.ToolExecutionFailed, true)
		equal(t, string(e.Details.Data), `"[***]"`)
		contains(t, fails(t, second(r.call("error", `{"error":"plain"}`)), api.ToolExecutionFailed, true).Message, "plain")
		fails(t, second(r.call("wire", rawReply(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"?"}}`))), api.ToolExecutionFailed, true)
	})
}

func TestResourcesAndPrompts(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		read, _ := r.Call(t.Context(), &Request{Method: ReadResource, Name: "test://items/é"})
		contains(t, string(read.Value), `"uri":"test://items/é"`)
		prompt, _ := r.Call(t.Context(), &Request{Method: GetPrompt, Name: "greet", Args: jsontext.Value(`{"name":"you"}`)})
		contains(t, string(prompt.Value), "Hello, you")
		fails(t, second(r.Call(t.Context(), &Request{Method: ReadResource, Name: "test://none"})), api.ResourceNotFound, true)
		fails(t, second(r.Call(t.Context(), &Request{Method: GetPrompt, Name: "none"})), api.ServerError, true)
		for kind, want := range map[ListKind]string{Prompts: "greet", Resources: "test://greeting", Templates: "test://items/{id}"} {
			list, _ := r.List(t.Context(), kind)
			contains(t, fmt.Sprintf("%s", list.Items), want)
		}
	})
}

func TestListsAreWholeAndBounded(t *testing.T) {
	tools := strings.Fields(`{"name":"a"} {"name":"b"} {"name":"c"} {"name":"d"} {"name":"e"}`)
	o := options{Tools: tools, PageSize: 2, EndlessCursor: true, Capabilities: `{}`, ListFields: `"ttlMs":1500,"cacheScope":"private"`}
	everywhere(t, o, func(t *testing.T, r *rig) {
		list, err := r.List(t.Context(), Tools)
		equal(t, err, nil)
		equal(t, fmt.Sprintf("%s", list.Items), fmt.Sprint(tools))
		equal(t, list.TTL, 1500*time.Millisecond)
		equal(t, list.Private, true)

		list, err = r.List(t.Context(), Prompts)
		equal(t, err, nil)
		equal(t, len(list.Items)+r.server.Count("prompts/list"), 0)

		r.configure(func(c *config.Config) { c.Gateway.Limits.MaxResultBytes = 200 })
		fails(t, second(r.List(t.Context(), Tools)), api.ResultTooLarge, false)
	})
}

func TestChangesAreReported(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		r.ready()
		equal(t, r.changes.Load() > 0, true)
		before := r.changes.Load()
		r.text("change", `{"name":"fresh"}`)
		if r.modern() { // the notice has a stream of its own
			testenv.Eventually(t, "the change is reported", func() bool { return r.changes.Load() > before })
		}
		equal(t, r.changes.Load() > before, true)
	})
}

func TestACallThatMayHaveRunIsNotRepeated(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		for i := range 5 {
			equal(t, r.text("count", ""), "1")
			result, err := r.call("crash", "")
			e := fails(t, err, api.OutcomeUnknown, true)
			equal(t, result.Session != nil, true)
			equal(t, r.server.Count("crash"), i+1)
			if r.server.Type == upstreamtest.Stdio {
				equal(t, *e.Details.ExitStatus, 3)
				equal(t, r.state(), api.Failed)
			}
		}
	})
}

func TestTheServerIsToldToCancel(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		for cause, code := range map[error]api.Code{context.DeadlineExceeded: api.ServerTimeout, context.Canceled: api.OperationCancelled} {
			ctx, cancel := context.WithCancelCause(t.Context())
			wait := r.hold(ctx)
			cancel(cause)
			fails(t, second(wait()), code, true)
		}
		testenv.Eventually(t, "both calls have stopped", func() bool { return r.server.Count("cancelled") == 2 })
		fails(t, second(r.Call(ended(), tool("count", ""))), api.OperationCancelled, false)
		equal(t, r.text("count", ""), "1")
	})
}

func TestProgressAndTraceTravelWithTheirCall(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		var reports []api.Progress
		req := tool("sleep", `{"ms":2,"steps":2}`)
		req.Progress = func(p api.Progress) { reports = append(reports, p) }
		r.said(r.Call(t.Context(), req))
		equal(t, fmt.Sprint(reports), "[{1 2 step 1} {2 2 step 2}]")

		const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		seen := r.inspect(&Request{Traceparent: trace})
		contains(t, string(seen.Params), `"traceparent":"`+trace+`"`)
		equal(t, seen.Headers.Get("Traceparent") == trace, r.server.Type != upstreamtest.Stdio)
	})
}

func TestAThousandSlowCallsEachGetTheirOwnReply(t *testing.T) {
	testenv.Slow(t)
	everywhere(t, options{Unlogged: true}, func(t *testing.T, r *rig) {
		const calls = 1000
		r.configure(func(c *config.Config) { c.Gateway.Limits.MaxInFlight = calls })
		var running, done sync.WaitGroup
		running.Add(calls)
		for i := range calls {
			done.Go(func() {
				equal(t, r.said(r.Call(t.Context(), &Request{Name: "hold", Progress: func(api.Progress) { running.Done() }})), "released")
				args := fmt.Sprintf(`{"i":%d}`, i)
				equal(t, r.text("echo", args), args)
			})
		}
		running.Wait()
		equal(t, r.srv.Stats().InFlight, calls)
		contains(t, fails(t, second(r.call("echo", "")), api.ServerBusy, false).Message, "maxInFlight")
		r.server.Release()
		done.Wait()
	})
}

func TestRequestsOfTheServerAreAnsweredAtOnce(t *testing.T) {
	for _, transport := range upstreamtest.Transports() {
		r := setUp(t, transport, options{})
		for method, want := range map[string]string{
			"ping": `"result":{}`, "roots/list": `"result":{"roots":[]}`, "sampling/createMessage": `"code":-32601`, "what/ever": `"code":-32601`,
		} {
			contains(t, r.text("request", `{"method":"`+method+`"}`), want)
		}
	}
}

func ask(times int) *Request {
	return &Request{Name: "ask", Args: fmt.Appendf(nil, `{"message":"Sure?","times":%d}`, times), Interactive: true}
}

func (r *rig) question(result Result, err error) *Question {
	r.t.Helper()
	if result.Question == nil {
		r.t.Fatalf("got %s, %v; want a question", result.Value, err)
	}
	return result.Question
}

func TestAQuestionHoldsItsCall(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		first := r.question(r.Call(ctx, ask(2)))
		cancel()
		contains(t, fmt.Sprintf("%s", first.Requests()), `"message":"Sure?"`)
		equal(t, r.srv.Stats().InFlight, 1)
		next := r.question(first.Answer(t.Context(), "accept", jsontext.Value("{\n\"n\":1.10}")))
		first.Abandon()
		equal(t, r.said(next.Answer(t.Context(), "cancel", nil)), `[{"action":"accept","content":{"n":1.10}},{"action":"cancel"}]`)
		fails(t, second(next.Answer(t.Context(), "cancel", nil)), api.CallConflict, true)

		equal(t, r.text("ask", ""), `[{"action":"decline"}]`)
		r.question(r.Call(t.Context(), ask(1))).Abandon()
		equal(t, r.srv.Stats().InFlight, 0)
	})
}

func TestAQuestionThatMayBeAnothersIsDeclined(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		check := func() {
			if r.modern() || r.server.Type == upstreamtest.HTTP { // the question comes with its call
				r.said(r.question(r.Call(t.Context(), ask(1))).Answer(t.Context(), "accept", nil))
			} else {
				equal(t, r.said(r.Call(t.Context(), ask(1))), `[{"action":"decline"}]`)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		wait := r.hold(ctx)
		check()
		cancel()
		fails(t, second(wait()), api.OperationCancelled, true)
		check()
	})
}

func TestAServerThatNeverStopsAskingIsCutOff(t *testing.T) {
	r := setUp(t, upstreamtest.HTTP, options{Revision: upstreamtest.Modern})
	fails(t, second(r.call("ask", `{"times":1000}`)), api.ServerError, true)
	const sampling = `{"result":{"resultType":"input_required","inputRequests":{"k":{"method":"sampling/createMessage"}}}}`
	contains(t, fails(t, second(r.call("raw", sampling)), api.ServerError, true).Message, "sampling")
}

func BenchmarkCall(b *testing.B) {
	for _, transport := range upstreamtest.Transports() {
		for _, c := range []struct {
			name    string
			req     *Request
			callers int
		}{
			{"small", tool("echo", `{"message":"hello"}`), 0},
			{"small in parallel", tool("echo", `{"message":"hello"}`), 16},
			{"1 MiB result", tool("bytes", `{"n":1048576}`), 0},
			{"20 MiB result", tool("bytes", `{"n":20971520}`), 0},
			{"1 MiB arguments", tool("count", `{"s":"`+strings.Repeat("x", 1<<20)+`"}`), 0},
			{"20 MiB arguments", tool("count", `{"s":"`+strings.Repeat("x", 20<<20)+`"}`), 0},
		} {
			b.Run(transport+"/"+c.name, func(b *testing.B) {
				r := setUp(b, transport, options{Unlogged: true})
				r.ready()
				call := func() {
					if _, err := r.Call(b.Context(), c.req); err != nil {
						b.Error(err)
					}
				}
				b.ReportAllocs()
				if c.callers == 0 {
					for b.Loop() {
						call()
					}
					return
				}
				b.SetParallelism(c.callers)
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						call()
					}
				})
			})
		}
	}
}
