package rest

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

func TestAKeysFiltersDoNotQueueAheadOfAnothers(t *testing.T) {
	const keyA, keyB, flood = "key-a-0123456789abcdef", "key-b-0123456789abcdef", 20
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{})
	r := serve(t, `{"servers":{"s":`+s.Entry()+`},"gateway":{"keys":[{"name":"a","key":"`+keyA+`"},{"name":"b","key":"`+keyB+`"}]}}`)
	a, b := r.as(keyA), r.as(keyB)
	b.exec("echo", "{}").ok()

	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var ended atomic.Int32
	for range flood {
		calls.Go(func() {
			_, _ = a.send(ctx, http.MethodPost, "/servers/s/tools/count/exec?jq=until(false%3B.)", "") // most are cancelled
			ended.Add(1)
		})
	}
	testenv.Eventually(t, "all have run", func() bool { return s.Count("count") == flood })
	b.exec("echo?jq=.content[0].text", "{}").is(`"{}"`)
	if n := ended.Load(); n > 3 { // as many as one key runs at once
		t.Errorf("B waited for %d of A's filters", n)
	}
}

func TestEveryResultIsDeliveredWhenNothingFitsInMemory(t *testing.T) {
	const n, args = 300_000, `{"n":300000}`
	want := strings.Repeat("x", n)
	r, _ := limited(t, `"maxBufferedBytes":100000`)
	together(4, func(int) {
		equal(t, r.exec("bytes", args).text(), want)
		equal(t, r.exec("bytes?callId=same", args).text(), want)
		equal(t, r.pages(r.exec("bytes?maxTokens=30000", args)), want)
		r.exec("bytes?jq=.content[0].text|length", args).is("300000")
		contains(t, r.exec("bytes", args, "Accept", api.EventStream).body, want)
		r.post("/batch?jq=.operations[1].result.structuredContent", `{"server":"s","operations":[
			{"tool":"bytes","args":`+args+`,"outputVar":"v"},{"tool":"echo","argsFrom":{"n":".v.content[0].text|length"}}]}`).is(args)
	})
	testenv.Eventually(t, "all is given back", func() bool { return r.gateway.Memory().Used()+r.gateway.Memory().Spilled() == 0 })
}

func TestALongQueryCountsAsBuffered(t *testing.T) {
	r, _ := limited(t, `"maxBufferedBytes":100000`)
	contains(t, r.get("/exec?server=s&tool=echo&arg.a="+strings.Repeat("x", 200_000)).fails(api.RequestTooLarge).Message, "maxBufferedBytes")
}
