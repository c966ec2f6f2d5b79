package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/upstream/wire"
)

const (
	// oneWayTimeout limits the POST of a message that expects no reply.
	oneWayTimeout = 10 * time.Second
	// closeTimeout limits the requests that are made while a session closes.
	closeTimeout = 2 * time.Second
	// drainTimeout is how long a response may go on after its reply. Reading it
	// to its end is what lets its connection be used again.
	drainTimeout = time.Second

	maxDrainBytes = 4 << 10
)

// remote is the transport to a server over HTTP. Each message is a POST, made by
// a goroutine of its own, since a held call outlives its caller's wait. A reply
// comes in the POST's response (streamable.go), or on one shared stream (sse.go).
type remote struct {
	s      *Session
	conns  *http.Transport
	client http.Client
	header http.Header
	url    atomic.Pointer[url.URL] // where messages go; the handshake may change it

	sessionID atomic.Pointer[string] // that a legacy streamable HTTP server gave

	ctx    context.Context // ends after the session's, so that cancellations still go out
	cancel context.CancelFunc

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup // added to under mu
}

// post is the state of one message's POST.
type post struct {
	cancel    context.CancelFunc
	delivered atomic.Bool
	returned  chan struct{}   // closed when delivered is final
	done      <-chan struct{} // closed when the response is dealt with, or the message withdrawn
}

func (s *Session) useRemote(ctx context.Context) *failure {
	u, err := url.Parse(s.srv.conn.URL)
	if err != nil {
		return undelivered(s.srv.errorf(api.ServerConnectionFailed, "has a URL that is not valid"))
	}
	conns, authorized := s.srv.transports()
	r := &remote{s: s, conns: conns, header: s.srv.configuredHeaders()}
	r.client = http.Client{Transport: authorized, CheckRedirect: r.checkRedirect, Jar: new(cookies)}
	r.url.Store(u)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	s.transport = r
	if s.kind == config.SSE {
		return r.openSSE(ctx)
	}
	return nil
}

func (r *remote) newRequest(ctx context.Context, method, accept string) *http.Request {
	req := &http.Request{Method: method, URL: r.url.Load(), Header: r.header.Clone(), Host: r.header.Get("Host")}
	req.Header["Accept"] = []string{accept}
	return req.WithContext(ctx)
}

func (r *remote) send(x *exchange) {
	parent := r.s.ctx
	if x.id == 0 {
		parent = r.ctx
	}
	ctx, cancel := context.WithCancel(parent)
	x.post = &post{cancel: cancel, returned: make(chan struct{}), done: ctx.Done()}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		cancel()
		close(x.post.returned)
		return
	}
	r.running.Go(func() {
		defer cancel()
		if x.id == 0 {
			defer wake(x.changed)
			defer time.AfterFunc(oneWayTimeout, cancel).Stop()
		}
		r.deliver(ctx, x)
	})
}

func (r *remote) reachedServer(x *exchange) bool { return x.post.delivered.Load() }

func (r *remote) withdraw(x *exchange) bool {
	x.post.cancel()
	<-x.post.returned
	return x.post.delivered.Load()
}

// deliver posts x, and deals with the response.
func (r *remote) deliver(ctx context.Context, x *exchange) {
	switch resp := r.post(ctx, x); {
	case resp == nil:
	case x.id != 0 && r.s.kind == config.HTTP:
		r.readReply(ctx, resp, x)
	case x.id != 0 && strings.Contains(resp.Header.Get("Content-Type"), "json"): // a few SSE servers put the reply here
		_ = r.readResponse(resp, x, new(wire.Position))
	default:
		discardResponse(resp, x)
	}
}

// post sends x, and returns the response if it is a success. Otherwise it fails
// x and returns nil.
func (r *remote) post(ctx context.Context, x *exchange) *http.Response {
	req := r.newRequest(ctx, http.MethodPost, "application/json, "+api.EventStream)
	req.Header["Content-Type"] = []string{"application/json"}
	hasSessionID := false
	switch {
	case r.s.kind == config.SSE:
		hasSessionID = true
	case x.modern:
		setModernHeaders(req.Header, x)
	default:
		hasSessionID = r.setSessionHeaders(req.Header)
	}
	if x.call != nil && x.call.Traceparent != "" {
		req.Header["Traceparent"] = []string{x.call.Traceparent}
	}
	resp, err := r.do(req, x)
	if err == nil {
		x.post.delivered.Store(true)
	}
	close(x.post.returned)

	var f *failure
	switch {
	case err != nil && ctx.Err() != nil: // whoever withdrew x gives it its outcome
		return nil
	case err != nil:
		if f = r.noResponse(err, x.post.delivered.Load()); f.undelivered {
			r.s.unreachable.Store(f.err)
		}
	default:
		if r.s.unreachable.Load() != nil {
			r.s.unreachable.Store(nil)
		}
		if resp.StatusCode < http.StatusMultipleChoices {
			return resp
		}
		f = r.errorResponse(resp, x, x.post.cancel)
	}
	f.hadSessionID = hasSessionID
	r.s.finish(x.id, outcome{failure: f})
	return nil
}

// noResponse returns the failure of a request for which the client gave an error.
func (r *remote) noResponse(err error, delivered bool) *failure {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		f := &failure{refusal, evidence{byAuthorizer: true}}
		if refusal.Code == api.ServerAuthRequired {
			f.status = http.StatusUnauthorized // the error stands in for that response
		}
		return f
	}
	if delivered {
		return &failure{err: r.brokenConnection(err)}
	}
	return undelivered(r.s.srv.errorf(api.ServerConnectionFailed, "could not be reached: %v", withoutURL(err)))
}

func (r *remote) brokenConnection(err error) *api.Error {
	return r.s.srv.errorf(api.ServerConnectionFailed, "broke off the connection (%v)", withoutURL(err))
}

// readResponse hands the messages in x's response to the session, and closes it.
func (r *remote) readResponse(resp *http.Response, x *exchange, at *wire.Position) error {
	defer resp.Body.Close()
	if resp.ContentLength == 0 {
		return nil
	}
	var drain *time.Timer
	err := r.s.reader(x).ReadResponse(resp, x.id, at, func() {
		if drain == nil && r.s.isDone(x) {
			drain = time.AfterFunc(drainTimeout, x.post.cancel)
		}
	})
	if drain != nil {
		drain.Stop()
	}
	return err
}

// discardResponse closes a response that only acknowledges x.
func discardResponse(resp *http.Response, x *exchange) {
	defer resp.Body.Close()
	if x.id == 0 {
		wake(x.changed)
	}
	// Reading the body lets its connection be used again. But a body with no
	// length ends only with its connection, which the server may keep open.
	if resp.ContentLength >= 0 || len(resp.TransferEncoding) > 0 || resp.Uncompressed {
		_, _ = io.CopyN(io.Discard, resp.Body, maxDrainBytes)
	}
}

func (r *remote) close() {
	r.s.end(r.s.srv.errorf(api.ServerConnectionFailed, "was stopped"))
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	defer r.cancel()
	defer time.AfterFunc(closeTimeout, r.cancel).Stop()
	r.running.Wait()
	r.s.watcher.Wait()
	if req := r.newRequest(r.ctx, http.MethodDelete, "*/*"); r.setSessionHeaders(req.Header) {
		if resp, err := r.client.Do(req); err == nil {
			_ = resp.Body.Close()
		}
	}
	r.conns.CloseIdleConnections()
}
