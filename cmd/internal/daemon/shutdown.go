package daemon

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"mcpgw/gateway/timed"
)

// RetireTimeout is for a stop that lets every call finish. It is longer than any call.
const RetireTimeout = time.Hour

const (
	drainTimeout       = 25 * time.Second       // for calls at any other stop; Kubernetes allows 30 s by default
	loadBalancerDelay  = 2 * time.Second        // for a load balancer to notice that /readyz fails
	handshakeDelay     = 50 * time.Millisecond  // for connections that are half made
	acceptQueueTimeout = time.Second            // for a listener's queue to empty
	disconnectTimeout  = 500 * time.Millisecond // for open connections to end by themselves
)

// StopSignals returns the signals that ask the program to stop.
func StopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// requestStop makes run shut down, and give calls this long to finish.
func (h *host) requestStop(timeout time.Duration) {
	select {
	case h.stopRequests <- timeout:
	default:
	}
}

// shutDown stops the host from the outside in, and cuts short what is left when ctx ends.
func (h *host) shutDown(ctx context.Context, servers ...*http.Server) {
	h.handler.Drain()
	h.traffic.closing.Store(true)
	h.mu.Lock()
	h.socket.release()
	h.private = nil
	h.mu.Unlock()

	if h.proxied {
		timed.Sleep(ctx, loadBalancerDelay)
	}
	waitUntil(ctx, RetireTimeout, func() bool { return h.traffic.requests.Load() == 0 })
	if h.tcp != nil {
		stopHandshakes(h.tcp)
		closeListener(h.tcp)
	}
	h.acceptLoops.Wait()

	// Shutdown drops a request that is just arriving on a kept-alive connection,
	// so a busy one first gets the time to be answered with "Connection: close".
	disconnected := func() bool { return h.traffic.connections.Load() == 0 }
	waitUntil(ctx, disconnectTimeout, disconnected)
	for _, server := range servers {
		_ = server.Shutdown(ctx) // if ctx ends, closing the gateway fails the calls that are left
	}
	h.close(ctx)
	waitUntil(context.Background(), disconnectTimeout, disconnected) // so that those calls get their errors
}

// traffic counts what a host's servers are doing.
type traffic struct {
	connections atomic.Int64
	requests    atomic.Int64 // in flight, and begun before closing
	seen        atomic.Bool  // a request has begun since the last call of active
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

// closeListener closes l once its queue is empty, since closing resets the connections in it.
func closeListener(l net.Listener) {
	time.Sleep(handshakeDelay)
	waitUntil(context.Background(), acceptQueueTimeout, func() bool { return !hasQueue(l) })
	l.Close()
}

// waitUntil polls done until it reports true, the timeout passes or ctx ends.
func waitUntil(ctx context.Context, timeout time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for !done() {
		if !timed.Sleep(ctx, 5*time.Millisecond) {
			return
		}
	}
}
