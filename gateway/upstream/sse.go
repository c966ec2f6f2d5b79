package upstream

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/timed"
	"mcpgw/gateway/upstream/wire"
)

// endpointTimeout is how long an open stream may take to name its endpoint. A
// streamable HTTP server opens a stream too, and never names one.
const endpointTimeout = 5 * time.Second

// openSSE opens the stream of the transport of revision 2024-11-05. That stream
// brings every message of the server, and first names the endpoint that ours are
// posted to. The endpoint is the session's id.
func (r *remote) openSSE(ctx context.Context) *failure {
	s := r.s
	defer context.AfterFunc(ctx, s.cancel)()
	resp, err := r.client.Do(r.newRequest(s.ctx, http.MethodGet, api.EventStream))
	if err != nil {
		return r.noResponse(err, false)
	}
	if resp.StatusCode != http.StatusOK {
		return r.errorResponse(resp, new(exchange), s.cancel)
	}
	opened := make(chan *failure, 1)
	r.running.Go(func() { r.endAfterStream(r.readStream(resp, opened)) })
	select {
	case f, named := <-opened:
		if named {
			return f
		}
	case <-time.After(endpointTimeout):
	}
	return &failure{s.srv.errorf(api.ServerConnectionFailed, "answered with no event stream that names an endpoint"), evidence{status: resp.StatusCode}}
}

// readStream reads the server's stream to its end. When that names the endpoint,
// opened is told whether it can be used. Earlier messages could not be answered,
// and are skipped.
func (r *remote) readStream(resp *http.Response, opened chan<- *failure) error {
	defer resp.Body.Close()
	defer close(opened)
	reader, named := r.s.reader(nil), false
	return reader.ReadEvents(resp.Body, new(wire.Position), func(name string, data []byte) {
		switch {
		case !named && name == "endpoint":
			named = true
			opened <- r.useEndpoint(resp.Request.URL, strings.TrimSpace(string(data)))
		case named && (name == "" || name == "message"):
			reader.Parse(data)
		}
	})
}

// useEndpoint refuses an endpoint in another origin, since our headers hold credentials.
func (r *remote) useEndpoint(stream *url.URL, reference string) *failure {
	endpoint, err := stream.Parse(reference)
	if err != nil || !config.SameOrigin(endpoint, r.url.Load()) {
		return undelivered(r.s.srv.errorf(api.ServerConnectionFailed, "named an endpoint outside its own origin"))
	}
	r.url.Store(endpoint)
	return nil
}

// endAfterStream ends a session whose stream has ended, but not at once. A POST
// that is under way may yet be refused for want of the session, which would show
// that its call did not run. So it waits for each response, and then leaves the
// callers time to check the session. The pool closes it as soon as it is idle.
func (r *remote) endAfterStream(err error) {
	cause := r.brokenConnection(cmp.Or(err, io.EOF))
	deadline := time.Now().Add(closeTimeout)
	for _, x := range r.s.stopSending(cause) {
		timed.Wait(x.post.done, time.Until(deadline))
		r.s.cutOff(x, cause)
	}
	timed.Sleep(r.s.ctx, closeTimeout)
	r.s.end(cause)
}
