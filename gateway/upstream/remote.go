package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"mcpgw/api"
	"mcpgw/config"
)

const (
	// idleTimeout is under the keep-alive time of common servers (2 s and up), so
	// that none closes a connection just as a call is written to it.
	idleTimeout = 1500 * time.Millisecond
	dialTimeout = 10 * time.Second
	noteTimeout = 10 * time.Second // for a message that expects no reply
	closeGrace  = 2 * time.Second  // for the last words of a session

	refusalBytes = 1 << 20
)

// newClient speaks HTTP/1.1 only: net/http's HTTP/2 sends a request again after
// a stream error that does not rule out that it ran.
func (s *Server) newClient() *http.Client {
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(4)},
		TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     idleTimeout,
	}
	var rt http.RoundTripper = sessionRefusals{base}
	if s.host.Authorize != nil {
		rt = s.host.Authorize(s.name, s.conn, rt)
	}
	return &http.Client{Transport: wrapped{rt, base}, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if len(via) > 5 || req.Method != via[0].Method || !config.SameOrigin(req.URL, via[0].URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// wrapped lets a client close the connections under another RoundTripper.
type wrapped struct {
	http.RoundTripper
	base *http.Transport
}

func (w wrapped) CloseIdleConnections() { w.base.CloseIdleConnections() }

// remote is what the two HTTP transports share. Each message is a POST, made by
// a goroutine of its own, since a held call outlives its caller's wait.
type remote struct {
	s      *Session
	url    *url.URL
	header http.Header

	ctx    context.Context // outlasts the session's by its last words
	cancel context.CancelFunc

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup // added to under mu
}

// post is the state of one message's POST.
type post struct {
	cancel   context.CancelFunc
	sent     atomic.Bool
	returned chan struct{}   // closed when sent is final
	over     <-chan struct{} // closed when it is dealt with or withdrawn
}

func (r *remote) init(s *Session) *api.Error {
	u, err := url.Parse(s.srv.conn.URL)
	if err != nil {
		return s.srv.errorf(api.ServerConnectionFailed, "has a URL that is not valid")
	}
	r.s, r.url, r.header = s, u, http.Header{"User-Agent": {"mcpgw/" + s.srv.host.Version}}
	for name, value := range s.srv.conn.Headers {
		// Under its canonical name, this header lets net/http send a POST twice.
		if name = http.CanonicalHeaderKey(name); strings.HasSuffix(name, "Idempotency-Key") {
			name = strings.ToLower(name)
		}
		r.header[name] = []string{value}
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return nil
}

func (r *remote) request(ctx context.Context, method string, u *url.URL, accept string) *http.Request {
	req := &http.Request{Method: method, URL: u, Header: r.header.Clone(), Host: r.header.Get("Host")}
	req.Header["Accept"] = []string{accept}
	return req.WithContext(ctx)
}

// launch runs deliver for x, unless the transport has closed.
func (r *remote) launch(x *exchange, deliver func(context.Context, *exchange)) {
	parent := r.s.ctx
	if x.id == 0 {
		parent = r.ctx
	}
	ctx, cancel := context.WithCancel(parent)
	x.post = &post{cancel: cancel, returned: make(chan struct{}), over: ctx.Done()}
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
			defer nudge(x.wake)
			defer time.AfterFunc(noteTimeout, cancel).Stop()
		}
		deliver(ctx, x)
	})
}

func (r *remote) taken(x *exchange) bool { return x.post.sent.Load() }

func (r *remote) withdraw(x *exchange) bool {
	x.post.cancel()
	<-x.post.returned
	return x.post.sent.Load()
}

// post sends x as the body of req. If there is no response, or it is a refusal,
// post fails x and returns nil.
func (r *remote) post(req *http.Request, x *exchange, inSession bool) *http.Response {
	p, body := x.post, x.body
	req.Header["Content-Type"] = []string{"application/json"}
	if x.req != nil && x.req.Traceparent != "" {
		req.Header["Traceparent"] = []string{x.req.Traceparent}
	}
	// With this, net/http sends again only what the server cannot have acted on.
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.ContentLength = int64(len(body))
	var stale atomic.Bool
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { p.sent.Store(false); stale.Store(false) },
		GotConn: func(info httptrace.GotConnInfo) {
			stale.Store(info.Reused && !usable(info.Conn))
			p.sent.Store(!stale.Load())
		},
	}
	do := func() (*http.Response, error) {
		traced := req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
		traced.Body, _ = req.GetBody()
		return r.s.srv.client().Do(traced)
	}
	resp, err := do()
	// A connection that was dead before the request is no news of the server,
	// and must not fail a handshake, which nobody else would try again.
	for tries := 0; err != nil && (closedIdle(err) || stale.Load()) && req.Context().Err() == nil && tries < 3; tries++ {
		r.s.srv.client().CloseIdleConnections()
		resp, err = do()
	}
	if _, refused := errors.AsType[*api.Error](err); refused || closedIdle(err) {
		p.sent.Store(false)
	} else if err == nil {
		p.sent.Store(true)
	}
	close(p.returned)

	var out outcome
	switch {
	case err != nil && req.Context().Err() != nil: // whoever withdrew it says why
		return nil
	case err != nil && p.sent.Load():
		out.err = unknown(x, r.broke(err))
	case err != nil:
		if out = r.unreachable(err); out.again {
			r.s.unreachable.Store(out.err.Clone())
		}
	default:
		if r.s.unreachable.Load() != nil {
			r.s.unreachable.Store(nil)
		}
		if resp.StatusCode < http.StatusMultipleChoices {
			return resp
		}
		out = r.refusal(resp, x, inSession)
	}
	r.s.settle(x.id, func(*exchange) outcome { return out })
	return nil
}

// usable closes an idle connection that the server has hung up, and net/http
// has yet to notice, so that the request goes to a fresh one.
func usable(conn net.Conn) bool {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if socket, ok := conn.(syscall.Conn); ok && hungUp(socket) {
		_ = conn.Close()
		return false
	}
	return true
}

// closedIdle reports whether net/http saw the connection close before it began
// to write. The error that says so is not exported.
func closedIdle(err error) bool {
	return err != nil && strings.HasSuffix(err.Error(), "http: server closed idle connection")
}

// withoutURL strips the address from an error, since it may hold a credential.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

func (r *remote) broke(err error) *api.Error {
	return r.s.srv.errorf(api.ServerConnectionFailed, "broke off the connection (%v)", withoutURL(err))
}

// unreachable is the outcome of a request that never left.
func (r *remote) unreachable(err error) outcome {
	if refused, ok := errors.AsType[*api.Error](err); ok {
		return outcome{err: refused.Clone()}
	}
	return outcome{err: r.s.srv.errorf(api.ServerConnectionFailed, "could not be reached: %v", withoutURL(err)), again: true}
}

// refusal reads and closes a response whose status is not a success.
func (r *remote) refusal(resp *http.Response, x *exchange, inSession bool) outcome {
	defer resp.Body.Close()
	defer time.AfterFunc(closeGrace, x.post.cancel).Stop()
	srv, status := r.s.srv, resp.StatusCode
	body, _ := io.ReadAll(io.LimitReader(resp.Body, refusalBytes))
	body = bytes.ToValidUTF8(body, []byte("\uFFFD"))
	m, _, err := scan(body)
	isRPC := err == nil && m.isRPC(false) && present(m.failure)

	code := api.ServerConnectionFailed
	switch status {
	case http.StatusUnauthorized:
		code = api.ServerAuthRequired
	case http.StatusTooManyRequests:
		code = api.ServerBusy
	case http.StatusRequestEntityTooLarge:
		code = api.RequestTooLarge
	}
	if isRPC && x.id != 0 && parseID(m.id) == x.id && code != api.ServerAuthRequired {
		return outcome{err: srv.rpcError(&x.query, m.failure), status: status}
	}
	out := outcome{err: srv.errorf(code, "answered HTTP %d %s", status, http.StatusText(status)), status: status}
	said := srv.excerpt(bytes.TrimSpace(body))
	switch target, _ := resp.Location(); {
	case isRPC:
		out.err.Details = srv.rpcError(&x.query, m.failure).Details
		said = srv.excerpt([]byte(out.err.Details.Message))
	case target != nil:
		said = srv.mask("a redirect to " + target.Scheme + "://" + target.Host + ", which is not followed")
		if target.Path == r.url.Path+"/" {
			said += "; its URL may need a slash at the end"
		}
	case strings.HasPrefix(said, "<"):
		said = "" // a page for people
	}
	if said != "" {
		out.err.Message += ": " + said
	}
	// These can come from a proxy, or a handler, after the tool has run.
	if status >= 499 || status == http.StatusRequestTimeout || status == http.StatusSeeOther {
		out.err = unknown(x, out.err)
	}
	out.said, out.expired = said, inSession && status == http.StatusNotFound && aboutSession(said)
	return out
}

// endless reports whether only the end of its connection ends a response. A
// server that forgets Content-Length may keep that open.
func endless(resp *http.Response) bool {
	return resp.ContentLength < 0 && len(resp.TransferEncoding) == 0 && !resp.Uncompressed
}

// dismiss closes a response that only acknowledges x.
func dismiss(resp *http.Response, x *exchange) {
	defer resp.Body.Close()
	if x.id == 0 {
		nudge(x.wake)
	}
	if !endless(resp) { // reading it to its end lets its connection be used again
		_, _ = io.CopyN(io.Discard, resp.Body, framingBytes)
	}
}

// shut ends the session, says its last words, and waits for every goroutine.
func (r *remote) shut(lastWords func()) {
	r.s.end(r.s.srv.errorf(api.ServerConnectionFailed, "was stopped"))
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	defer r.cancel()
	defer time.AfterFunc(closeGrace, r.cancel).Stop()
	r.running.Wait()
	r.s.watcher.Wait()
	lastWords()
	r.s.srv.client().CloseIdleConnections()
}
