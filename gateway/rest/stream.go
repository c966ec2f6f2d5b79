package rest

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"mcpgw/api"
	"mcpgw/gateway"
	"mcpgw/gateway/budget"
)

// stream carries an operation out as progress events and one result event.
func (x *exchange) stream(do gateway.Operation) {
	header := x.Header()
	header.Set("Content-Type", api.EventStream)
	header.Set("X-Accel-Buffering", "no")
	header.Set("Cache-Control", "no-store")
	x.WriteHeader(http.StatusOK)
	x.Flush()

	// A slow reader misses progress, and never holds up the server's other calls.
	progress := make(chan api.Progress, 256)
	x.caller.Progress = func(p api.Progress) {
		select {
		case progress <- p:
		default:
		}
	}
	x.writePieces(func() []budget.Piece {
		var relay sync.WaitGroup
		defer relay.Wait() // which a slow reader holds up, so the answer is kept first
		done := make(chan struct{})
		defer close(done)
		relay.Go(func() { x.relay(progress, done) })
		reply, err := do(x.request.Context(), x.caller, &x.input)
		failure := x.finishReply(&reply, err)
		return x.keep(x.encode(&reply, failure).asEvent("result"))
	}())
}

// relay writes progress until done is closed and none is left.
func (x *exchange) relay(progress <-chan api.Progress, done <-chan struct{}) {
	const keepAliveInterval = 15 * time.Second // proxies drop a silent stream
	for {
		select {
		case p := <-progress:
			fmt.Fprintf(x, "event: progress\ndata: %s\n\n", api.Marshal(p))
		case <-time.After(keepAliveInterval):
			fmt.Fprint(x, ":\n\n")
		case <-done:
			if len(progress) == 0 {
				return
			}
		}
		x.Flush()
	}
}
