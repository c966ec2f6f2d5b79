package upstream

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpgw/api"
	"mcpgw/config"
)

// endpointPatience is how long an open stream may take to name its endpoint. A
// streamable HTTP server opens one too, and never does.
const endpointPatience = 5 * time.Second

// sse is the transport of revision 2024-11-05: one stream brings every message
// of the server, and names the endpoint that ours are posted to.
type sse struct {
	remote
	endpoint *url.URL
}

func (s *Session) useSSE(ctx context.Context) outcome {
	t := new(sse)
	if err := t.init(s); err != nil {
		return outcome{err: err}
	}
	s.wire = t
	defer context.AfterFunc(ctx, s.cancel)()

	resp, err := s.srv.client().Do(t.request(s.ctx, http.MethodGet, t.url, eventStream))
	if err != nil {
		return t.unreachable(err)
	}
	if resp.StatusCode != http.StatusOK {
		return t.refusal(resp, &exchange{post: &post{cancel: s.cancel}}, false)
	}
	endpoints := make(chan string, 1)
	t.running.Go(func() { t.readStream(resp, endpoints) })
	select {
	case endpoint := <-endpoints:
		// Our headers hold credentials, which only the configured origin may see.
		if t.endpoint, err = resp.Request.URL.Parse(endpoint); err != nil || !config.SameOrigin(t.endpoint, t.url) {
			return outcome{err: s.srv.errorf(api.ServerConnectionFailed, "named an endpoint outside its own origin")}
		}
		return outcome{}
	case <-s.ctx.Done():
	case <-time.After(endpointPatience):
	}
	return outcome{err: s.srv.errorf(api.ServerConnectionFailed, "answered with no event stream that names an endpoint"), status: resp.StatusCode}
}

func (t *sse) readStream(resp *http.Response, endpoints chan<- string) {
	defer resp.Body.Close()
	events := newEventReader(t.s, resp.Body, new(position))
	defer events.release()
	err := events.each(func(name string, data []byte) {
		switch {
		case name == "endpoint" && endpoints != nil:
			endpoints <- strings.TrimSpace(string(data))
			endpoints = nil
		case name == "" || name == "message":
			t.s.receive(data, origin{})
		}
	})
	if err == nil {
		err = io.EOF
	}
	// A POST that crossed the end of the stream may yet be refused, which shows
	// that its call did not run.
	cause := t.broke(err)
	deadline := time.Now().Add(closeGrace)
	for _, x := range t.s.seal(cause) {
		within(time.Until(deadline), x.post.over)
	}
	t.s.end(cause)
}

func (t *sse) send(x *exchange) { t.launch(x, t.deliver) }

func (t *sse) deliver(ctx context.Context, x *exchange) {
	if t.endpoint == nil {
		close(x.post.returned)
		return
	}
	resp := t.post(t.request(ctx, http.MethodPost, t.endpoint, "*/*"), x, true)
	if resp == nil {
		return
	}
	if x.id != 0 && strings.Contains(resp.Header.Get("Content-Type"), "json") { // a few put the reply here
		_ = t.read(resp, x, new(position))
		return
	}
	dismiss(resp, x)
}

func (t *sse) close() { t.shut(func() {}) }
