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
	"sync/atomic"
	"syscall"
	"time"

	"mcpgw/config"
	"mcpgw/gateway/rawio"
)

const (
	// idleConnTimeout is under the keep-alive time of common servers (2 s and up),
	// so that none closes a connection just as a call is written to it.
	idleConnTimeout = 1500 * time.Millisecond
	dialTimeout     = 10 * time.Second

	maxRedirects    = 5
	maxStaleRetries = 3
)

// This file keeps net/http from sending a call twice, and finds out whether it
// sent one at all.

// newTransports returns the transport to a remote server, plain and as wrapped by
// [Host.Authorize]. It speaks HTTP/1.1 only: net/http's HTTP/2 sends a request
// again after a stream error that does not rule out that it ran.
func (s *Server) newTransports() (*http.Transport, http.RoundTripper) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSClientConfig:     s.conn.TLS.ClientConfig(),
		TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     idleConnTimeout,
	}
	if s.host.Authorize == nil {
		return transport, transport
	}
	return transport, s.host.Authorize(s.name, s.conn, transport)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	return rawio.Conn(conn), err
}

// checkRedirect keeps redirects within the origin, because headers carry
// credentials. Of the POSTs, only those of the handshake follow one, since a
// server may have run a call first. The session then stays at the new address.
func (r *remote) checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || req.Method != via[0].Method || !config.SameOrigin(req.URL, via[0].URL) {
		return http.ErrUseLastResponse
	}
	if req.Method == http.MethodPost {
		if r.s.info.Load() != nil {
			return http.ErrUseLastResponse
		}
		r.url.Store(req.URL)
	}
	return nil
}

// configuredHeaders returns the headers that go on every request to the server.
func (s *Server) configuredHeaders() http.Header {
	header := http.Header{"User-Agent": {"mcpgw/" + s.host.Version}}
	for name, value := range s.conn.Headers {
		// Under its canonical name, this header lets net/http send a POST twice.
		if name = http.CanonicalHeaderKey(name); strings.HasSuffix(name, "Idempotency-Key") {
			name = strings.ToLower(name)
		}
		header[name] = []string{value}
	}
	return header
}

// do sends x as the body of req. It sets x.post.delivered as soon as the
// request has a connection that can carry it.
//
// A call gets a second connection only if nothing was written to the first, or
// if the authorizer sends it again after a 401. So only the latest one counts.
func (r *remote) do(req *http.Request, x *exchange) (*http.Response, error) {
	delivered := &x.post.delivered
	var stale atomic.Bool
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) {
			stale.Store(false)
			delivered.Store(false)
		},
		GotConn: func(info httptrace.GotConnInfo) {
			stale.Store(info.Reused && closeIfStale(info.Conn))
			delivered.Store(!stale.Load())
		},
	})
	req.ContentLength = int64(len(x.body))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
	configuredCookies := req.Header["Cookie"]
	for try := 0; ; try++ {
		traced := req.WithContext(ctx)
		traced.Body, _ = req.GetBody()
		resp, err := r.client.Do(traced)
		// A stale connection says nothing about the server, and must not fail a
		// handshake, which nobody else would try again.
		if err == nil || !stale.Load() || ctx.Err() != nil || try == maxStaleRetries {
			return resp, err
		}
		r.conns.CloseIdleConnections()
		req.Header["Cookie"] = configuredCookies // the client has added the jar's, and will again
	}
}

// closeIfStale reports whether the server has hung up an idle connection before
// net/http noticed. If so it closes the connection, so that nothing is written to it.
func closeIfStale(conn net.Conn) bool {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if socket, ok := conn.(syscall.Conn); ok && isClosed(socket) {
		_ = conn.Close()
		return true
	}
	return false
}

// withoutURL strips the address from an error, since it may hold a credential.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
