package cli

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	dialGrace      = 50 * time.Millisecond  // for connections that are half made
	keepAliveGrace = 500 * time.Millisecond // for the next request on an open connection
)

// traffic counts what a host's servers are doing.
type traffic struct {
	connections atomic.Int64
	requests    atomic.Int64 // in flight, and begun before closing
	seen        atomic.Bool  // a request has begun since active last looked
	closing     atomic.Bool  // each answer ends its connection
}

// watch makes the server count towards t, and returns it.
func (t *traffic) watch(server *http.Server) *http.Server {
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if t.closing.Load() {
			w.Header().Set("Connection", "close")
		} else {
			t.seen.Store(true)
			t.requests.Add(1)
			defer t.requests.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			t.connections.Add(1)
		case http.StateClosed, http.StateHijacked:
			t.connections.Add(-1)
		}
	}
	return server
}

// active reports whether there was a request since the last time it was asked.
func (t *traffic) active() bool { return t.seen.Swap(false) || t.requests.Load() > 0 }

// closeListener closes l once its queue is empty, since that resets the connections in it.
func closeListener(l net.Listener) {
	time.Sleep(dialGrace)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	until(ctx, func() bool { return !hasQueue(l) })
	l.Close()
}

// pause sleeps, and reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// until waits for done to report true, or for ctx to end.
func until(ctx context.Context, done func() bool) {
	for !done() {
		if !pause(ctx, 5*time.Millisecond) {
			return
		}
	}
}
