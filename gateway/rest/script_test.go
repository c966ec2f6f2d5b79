package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// run runs a script. Each option is NAME=VALUE.
func (r *rig) run(script string, options ...string) response {
	r.t.Helper()
	return r.post("/run?"+strings.Join(options, "&"), `{"script":`+string(api.Marshal(script))+`}`)
}

func accountOf(got response) string {
	var groups []string
	for _, g := range decode[api.ScriptReport](got).Account {
		groups = append(groups, fmt.Sprintf("%s %s %s", g.Numbers, g.Tool, g.Outcome))
	}
	return strings.Join(groups, "; ")
}

func TestAScriptKeepsDigitsAndShowsItsValueAlone(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	const script = `const r = await call("s", "echo", {n: args.n + 2n}); console.log("seen"); return r.text`
	r.run(script, `args={"n":9007199254740993}`).is(`{"value":"{\"n\":9007199254740995}","calls":1,"logs":["seen"]}`)
	equal(t, r.run(script, `args={"n":9007199254740993}`, "format=text").body, "{\"n\":9007199254740995}\n[log]\nseen")
	equal(t, r.pages(r.run(`return "x".repeat(999)`, "maxTokens=100")), `{"value":"`+strings.Repeat("x", 999)+`","calls":0}`)
	contains(t, r.run(`return (await call("s", "ask")).text`).ok().body, "decline")
	contains(t, r.post("/run", `{"script":"await call('s','echo'); await sleep(100)"}`, "Accept", api.EventStream).body, `"progress":1`)
}

func TestAScriptThatSentNothingLeavesItsIDFree(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})
	contains(t, r.run("await call('s', 'count')\nlet = = 1", "callId=a").fails(api.ValidationError).Message, "line 2, column 7")
	refused := r.run(`await call("s", "add", {a: 1})`, "callId=a").fails(api.ScriptFailed)
	equal(t, refused.Sent, false)
	contains(t, refused.Message+refused.Details.Params, "line 1", "TOOL_INVALID_ARGS", "1 not sent", "a:")

	const script = `await call("s", "count"); throw new Error("no")`
	for range 2 {
		got := r.run(script, "callId=a")
		equal(t, got.fails(api.ScriptFailed).Sent, true)
		equal(t, accountOf(got), "1 count succeeded")
		r.restart()
	}
	r.run(script+" ", "callId=a").fails(api.CallConflict)
	r.run(script, "callId=a", `args={"a":1}`).fails(api.CallConflict)
	equal(t, s.Count("count"), 1)
}

func TestAFailedScriptAccountsForEveryCall(t *testing.T) {
	r, _ := one(t, upstreamtest.Options{})
	const script = `for (const tool of ["count", "count", "fail", "nope", "count", "crash"]) await call("s", tool).catch(e => console.log(e.sent))
		throw new Error("enough")`
	got := r.run(script)
	equal(t, got.fails(api.ScriptFailed).Message, "The script failed at line 2: Error: enough. Calls: 1 may have run, 1 failed, 3 succeeded, 1 not sent")
	equal(t, accountOf(got), "6 crash may have run; 3 fail failed; 1-2,5 count succeeded; 4 nope not sent")
	contains(t, r.run(`console.log("hi"); await call("s", "nope")`, "format=text").body, "SCRIPT_FAILED: ", "\n#1 s nope: not sent TOOL_NOT_FOUND\n[log]\nhi\n", "Nothing ran.")

	many := r.run(`for (let i = 0; i < 300; i++) await call("s", i % 2 ? "echo" : "no" + i).catch(() => {}); throw 1`)
	total := 0
	for _, g := range decode[api.ScriptReport](many).Account {
		total += g.Count
	}
	equal(t, total, 300)
	equal(t, len(many.Data) < 3000, true)
}

func TestCallsInFlightAreSeenThroughHoweverAScriptEnds(t *testing.T) {
	r, s := limited(t, `"maxScriptInFlight":2,"maxScriptCalls":5,"scriptCpuTime":"500ms","maxScriptMemory":"128MiB"`)
	const start = `for (let i = 0; i < 3; i++) call("s", "sleep", {ms: 50});`
	r.run(start + `return 1`).is(`{"value":1,"calls":3}`)
	equal(t, s.Count("sleep"), 3)
	for ending, want := range map[string]string{
		`throw 1`:                     "2 succeeded, 1 more never started",
		`for (;;) call("s", "count")`: "maxScriptCalls",
		`for (;;);`:                   "scriptCpuTime",
		`new Uint8Array(1e9).fill(1)`: "maxScriptMemory",
		`(function f() { f() })()`:    "recursed",
	} {
		before := s.Count("sleep")
		got := r.run(start + ending)
		contains(t, got.fails(api.ScriptFailed).Message, want)
		equal(t, got.Error.Sent, true)
		equal(t, accountOf(got), "1-2 sleep succeeded")
		equal(t, s.Count("sleep")-before, 2)
	}
	equal(t, s.Count("count"), 0)
}

func TestCancellingAScriptCancelsItsCalls(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})
	const script = `await call("s", "count"); await call("s", "hold").catch(() => call("s", "count")); return 1`
	equal(t, r.run(script, "callId=a", "wait=0").status, http.StatusAccepted)
	testenv.Eventually(t, "it holds", func() bool { return s.Count("hold") == 1 })
	contains(t, r.run(`await result("a")`).fails(api.ScriptFailed).Message, "CALL_CONFLICT")
	r.do(http.MethodDelete, "/calls/a", "").ok()
	got := r.get("/calls/a")
	equal(t, got.fails(api.OperationCancelled).Sent, true)
	equal(t, accountOf(got), "2 hold may have run; 1 count succeeded")

	ctx, hangUp := context.WithCancel(t.Context())
	go r.send(ctx, http.MethodPost, "/run", `{"script":`+string(api.Marshal(script))+`}`) //nolint:errcheck // it is cut off
	testenv.Eventually(t, "it holds again", func() bool { return s.Count("hold") == 2 })
	hangUp()
	testenv.Eventually(t, "the server hears of both", func() bool { return s.Count("cancelled") == 2 })
	equal(t, s.Count("count"), 2)
}

func TestAScriptsLimitsOfTimeAndSize(t *testing.T) {
	r, _ := limited(t, `"maxScriptBytes":100,"maxScriptLogBytes":3`)
	contains(t, r.run(strings.Repeat(" ", 101)).fails(api.RequestTooLarge).Message, "maxScriptBytes")
	contains(t, r.run(`console.log("abcdef")`).ok().body, "abc… ")
	contains(t, r.run(`await sleep(1e30)`, "timeout=50ms").fails(api.ScriptFailed).Message, "(timeout)")
	r.run(`await call("s", "echo")`).ok()
	silent := r.run(`await call("s", "hold")`, "timeout=2s")
	contains(t, silent.fails(api.ScriptFailed).Message, "SERVER_TIMEOUT")
	equal(t, accountOf(silent), "1 hold may have run")

	r, s := limited(t, `"scriptTimeout":"1s"`)
	got := r.run(`await call("s", "hold").catch(() => {})`)
	contains(t, got.fails(api.ScriptFailed).Message, "scriptTimeout")
	equal(t, got.Error.Sent || s.Count("hold") == 0, true)
}

func TestAWaitingScriptHoldsUpOnlyItsOwnKeysScripts(t *testing.T) {
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{})
	r := serve(t, `{"servers":{"s":`+s.Entry()+`},"gateway":{"limits":{"maxScriptsPerKey":5},"keys":[{"name":"a","key":"`+testKey+`"},{"name":"ci","key":"`+ciKey+`"}]}}`)
	for i := range 6 {
		r.run(`await call("s", "hold")`, "wait=0", fmt.Sprint("callId=", i))
	}
	testenv.Eventually(t, "five hold", func() bool { return s.Count("hold") >= 5 })
	r.exec("echo?jq=.structuredContent", `{"a":1}`).is(`{"a":1}`)
	r.as(ciKey).run(`return 1`).ok()
	equal(t, s.Count("hold"), 5)
	testenv.Eventually(t, "the last has its turn", func() bool {
		s.Release()
		return s.Count("hold") == 6
	})
}

func TestAScriptHasOnlyItsCallersPresentRights(t *testing.T) {
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{})
	servers := `"s":` + s.Entry()
	r := serve(t, withCIKey(servers, "")).as(ciKey)
	r.exec("count?callId=first", `{}`).ok()
	r.run(`return (await result("first")).json`, "callId=copy").is(`{"value":1,"calls":0}`)
	r.run(`return (await result("copy")).json + 1`).is(`{"value":2,"calls":0}`)
	r.run(`await call("s", "count")`, "callId=own").ok()
	r.run(`await call("s", "hold"); await call("s", "count")`, "callId=slow", "wait=0")
	testenv.Eventually(t, "it holds", func() bool { return s.Count("hold") == 1 })

	r.reload(withCIKey(servers, `,"tools":["hold","echo"]`))
	s.Release()
	equal(t, accountOf(r.get("/calls/slow?wait=1m")), "1 hold succeeded; 2 count not sent")
	r.get("/calls/own").fails(api.PermissionDenied)
	r.get("/calls/copy").fails(api.PermissionDenied)
	contains(t, r.run(`await result("first")`).fails(api.ScriptFailed).Message, "PERMISSION_DENIED")
	equal(t, s.Count("count"), 2)

	r.reload(withCIKey(servers, `,"rateLimit":0.001`))
	contains(t, r.run(`for (;;) await call("s", "echo")`).fails(api.ScriptFailed).Message, "RATE_LIMITED")
}

func TestAScriptByGetFollowsTheRulesOfALink(t *testing.T) {
	r, s := one(t, upstreamtest.Options{})
	target := func(script string) string { return "/run?script=" + url.QueryEscape(script) }
	count := target(`return (await call("s", "count")).json`)
	contains(t, r.get(count+"&callId=a").fails(api.ScriptFailed).Message, "METHOD_NOT_ALLOWED")
	r.get(target(`return 1`), "Sec-Purpose", "prefetch").fails(api.MethodNotAllowed)

	r.exec("echo?callId=private", `{}`).ok()
	linked, link := r.link(`{"allow":["count","hold"]}`)
	linked.get(target(`await call("s", "echo")`)).ok()
	contains(t, linked.get(target(`await result("private")`)).says(api.ScriptFailed).Message, "CALL_NOT_FOUND")
	contains(t, linked.get(target(`await call("s", "set")`)+"&callId=a").says(api.ScriptFailed).Message, "METHOD_NOT_ALLOWED")
	contains(t, linked.get(count).says(api.ScriptFailed).Suggestion, "Add &callId=")
	for range 2 {
		linked.get(count + "&callId=a").is(`{"value":1,"calls":1}`)
	}

	linked.get(target(`await call("s", "hold"); await call("s", "count")`) + "&callId=b&wait=0")
	testenv.Eventually(t, "it holds", func() bool { return s.Count("hold") == 1 })
	r.do(http.MethodDelete, "/links/"+link.Token, "").ok()
	s.Release()
	testenv.Eventually(t, "it ends", func() bool { return !r.gateway.Busy() })
	equal(t, s.Count("count"), 1)
}
