package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

const (
	eventStream = "text/event-stream"

	// drainGrace is how long a response may go on after its reply. Reading it to
	// its end is what lets its connection be used again.
	drainGrace = time.Second
	// resumeTries is how often in a row resuming a stream may fail.
	resumeTries = 3
)

// streamable is the streamable HTTP transport.
type streamable struct {
	remote
	sessionID atomic.Pointer[string]
	position  position // of the stream that listen reads
}

func (s *Session) useStreamable() *api.Error {
	t := new(streamable)
	err := t.init(s)
	if err == nil {
		s.wire = t
	}
	return err
}

func (t *streamable) send(x *exchange) { t.launch(x, t.deliver) }

// callHeaders returns the headers that mirror a call to a 2026 server.
func callHeaders(req *Request) map[string]string {
	if req == nil {
		return nil
	}
	headers := map[string]string{}
	if bytes.Contains(req.Schema, []byte(headerKeyword)) {
		params := slices.Concat([]byte(`{"arguments":`), []byte(object(req.Args)), []byte("}"))
		if mirrored := mcp.GenerateParamHeaders(&mcp.Tool{RawInputSchema: []byte(req.Schema)}, params); mirrored != nil {
			headers = mirrored
		}
	}
	headers[mcp.HeaderName], _ = mcp.EncodeHeaderValue(req.Name)
	return headers
}

// identify adds the headers of an older server's session, and reports whether
// it has an id.
func (t *streamable) identify(req *http.Request) bool {
	if terms := t.s.terms.Load(); terms != nil && !terms.modern {
		req.Header[mcp.HeaderProtocolVersion] = []string{terms.ProtocolVersion}
	}
	id := t.sessionID.Load()
	if id != nil {
		req.Header[mcp.HeaderSessionID] = []string{*id}
	}
	return id != nil
}

func (t *streamable) deliver(ctx context.Context, x *exchange) {
	req, inSession := t.request(ctx, http.MethodPost, t.url, "application/json, "+eventStream), false
	if x.modern {
		req.Header[mcp.HeaderProtocolVersion] = []string{modernRevision}
		req.Header[mcp.HeaderMethod] = []string{string(x.method)}
		for name, value := range callHeaders(x.req) {
			req.Header.Set(name, value)
		}
	} else {
		inSession = t.identify(req)
	}
	resp := t.post(req, x, inSession)
	if resp == nil {
		return
	}
	if x.id == 0 {
		dismiss(resp, x)
		return
	}
	if id := resp.Header.Get(mcp.HeaderSessionID); id != "" && x.method == mcp.MethodInitialize {
		t.sessionID.Store(&id)
	}
	var at position
	err := t.read(resp, x, &at)
	for failures := 0; !t.s.finished(x) && !x.modern && at.id != "" && failures < resumeTries; failures++ {
		if !sleep(ctx, max(at.retry, firstDelay/5<<failures)) {
			return
		}
		if resumed, _ := t.get(ctx, at); resumed != nil {
			before := at.id
			if err = t.read(resumed, x, &at); err == nil || at.id != before {
				failures = -1
			}
		}
	}
	if ctx.Err() != nil {
		return
	}
	t.s.settle(x.id, func(*exchange) outcome {
		if kind := resp.Header.Get("Content-Type"); err == nil && (!isEventStream(resp) || resp.StatusCode != http.StatusOK) {
			return outcome{err: t.s.srv.errorf(api.ServerError, "answered HTTP %d (%q) with no reply to %s", resp.StatusCode, kind, x.method).AfterSending()}
		}
		if err == nil {
			err = io.ErrUnexpectedEOF
		}
		return outcome{err: unknown(x, t.broke(err))}
	})
}

func isEventStream(resp *http.Response) bool {
	return strings.Contains(strings.ToLower(resp.Header.Get("Content-Type")), eventStream)
}

// read receives the messages of x's response, and closes it. The body's first
// byte says how it is framed, since Content-Type is often wrong.
func (r *remote) read(resp *http.Response, x *exchange, at *position) error {
	defer resp.Body.Close()
	if resp.ContentLength == 0 {
		return nil
	}
	events := newEventReader(r.s, resp.Body, at)
	defer events.release()
	if first := events.firstByte(); first == '{' || first == '[' || !isEventStream(resp) && !strings.ContainsRune("deir:", rune(first)) {
		text, err := events.whole(x.id, resp.ContentLength)
		if err == nil || jsontext.Value(text).IsValid(api.Lenient) {
			r.s.receive(text, origin{via: x})
		}
		return err
	}
	var drain *time.Timer
	err := events.each(func(_ string, data []byte) {
		if r.s.receive(data, origin{via: x}); drain == nil && r.s.finished(x) {
			drain = time.AfterFunc(drainGrace, x.post.cancel)
		}
	})
	if drain != nil {
		drain.Stop()
	}
	return err
}

// get opens a stream of the server's messages at a position. If that fails, it
// reports whether a later try may work.
func (t *streamable) get(ctx context.Context, at position) (_ *http.Response, hope bool) {
	req := t.request(ctx, http.MethodGet, t.url, eventStream)
	t.identify(req)
	if at.id != "" {
		req.Header.Set(mcp.HeaderLastEventID, at.id)
	}
	resp, err := t.s.srv.client().Do(req)
	if err != nil {
		return nil, true
	}
	if resp.StatusCode == http.StatusOK && isEventStream(resp) {
		return resp, true
	}
	_ = resp.Body.Close()
	status := resp.StatusCode
	return nil, status == http.StatusConflict || status == http.StatusTooManyRequests || status > http.StatusNotImplemented
}

// listen reads the stream on which an older server speaks unasked.
func (t *streamable) listen() (again bool) {
	if !sleep(t.s.ctx, t.position.retry) {
		return false
	}
	resp, hope := t.get(t.s.ctx, t.position)
	if resp == nil {
		resuming := t.position.id != ""
		t.position.id = "" // it may be the position that the server refuses
		return hope || resuming
	}
	defer resp.Body.Close()
	t.s.subscribed()
	events := newEventReader(t.s, resp.Body, &t.position)
	defer events.release()
	_ = events.each(func(_ string, data []byte) { t.s.receive(data, origin{}) })
	return true
}

func (t *streamable) close() {
	t.shut(func() {
		if req := t.request(t.ctx, http.MethodDelete, t.url, "*/*"); t.identify(req) {
			if resp, err := t.s.srv.client().Do(req); err == nil {
				_ = resp.Body.Close()
			}
		}
	})
}
