package upstream

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/gateway/timed"
	"mcpgw/gateway/upstream/wire"
)

const (
	// maxResumeFailures is how often in a row resuming a stream may fail.
	maxResumeFailures = 3
	// firstResumeDelay doubles with each of those failures.
	firstResumeDelay = 50 * time.Millisecond
)

// setModernHeaders repeats parts of x in headers, as a modern server requires.
func setModernHeaders(header http.Header, x *exchange) {
	header[mcp.HeaderProtocolVersion] = []string{modernRevision}
	header[mcp.HeaderMethod] = []string{string(x.method)}
	switch {
	case x.task != nil: // a balancer finds the node that has the task by this
		id, _ := mcp.EncodeHeaderValue(x.task.id)
		header.Set(mcp.HeaderName, id)
	case x.call != nil:
		name, _ := mcp.EncodeHeaderValue(x.call.Name)
		header.Set(mcp.HeaderName, name)
		setParamHeaders(header, x.call)
	}
}

// setSessionHeaders adds the headers of a legacy session.
func (r *remote) setSessionHeaders(header http.Header) (hasSessionID bool) {
	if info := r.s.info.Load(); info != nil && !info.modern {
		header[mcp.HeaderProtocolVersion] = []string{info.ProtocolVersion}
	}
	id := r.sessionID.Load()
	if id != nil {
		header[mcp.HeaderSessionID] = []string{*id}
	}
	return id != nil
}

// readReply reads the response to a request, and fails the request if its reply is not there.
func (r *remote) readReply(ctx context.Context, resp *http.Response, x *exchange) {
	if id := resp.Header.Get(mcp.HeaderSessionID); id != "" && x.method == mcp.MethodInitialize {
		r.sessionID.Store(&id)
	}
	err := r.readAndResume(ctx, resp, x)
	if ctx.Err() != nil || r.s.isDone(x) {
		return
	}
	f := new(failure)
	switch {
	case err != nil:
		f.err = r.brokenConnection(err)
	case resp.StatusCode == http.StatusOK && wire.IsEventStream(resp):
		f.err = r.brokenConnection(io.ErrUnexpectedEOF)
	default:
		f.err = r.s.srv.errorf(api.ServerError, "answered HTTP %d (%q) with no reply to %s", resp.StatusCode, resp.Header.Get("Content-Type"), x.method)
	}
	r.s.finish(x.id, outcome{failure: f})
}

// readAndResume reads x's response. If that is a stream of numbered events which
// ends before the reply, it asks for the rest. That does not send x again.
func (r *remote) readAndResume(ctx context.Context, resp *http.Response, x *exchange) error {
	var at wire.Position
	err := r.readResponse(resp, x, &at)
	for failures := 0; at.LastEventID != "" && !x.modern && !r.s.isDone(x) && failures < maxResumeFailures; {
		if !timed.Sleep(ctx, max(at.Retry, firstResumeDelay<<failures)) {
			break
		}
		failures++
		if resumed, _ := r.openStream(ctx, at); resumed != nil {
			before := at.LastEventID
			if err = r.readResponse(resumed, x, &at); err == nil || at.LastEventID != before {
				failures = 0
			}
		}
	}
	return err
}

// openStream opens a stream of the server's messages at a position. If that
// fails, it reports whether a later try may work.
func (r *remote) openStream(ctx context.Context, at wire.Position) (_ *http.Response, tryAgain bool) {
	req := r.newRequest(ctx, http.MethodGet, api.EventStream)
	r.setSessionHeaders(req.Header)
	if at.LastEventID != "" {
		req.Header.Set(mcp.HeaderLastEventID, at.LastEventID)
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, true
	}
	status := resp.StatusCode
	if status == http.StatusOK && wire.IsEventStream(resp) {
		return resp, true
	}
	_ = resp.Body.Close()
	return nil, status == http.StatusConflict || status == http.StatusTooManyRequests || status > http.StatusNotImplemented
}

// listen reads the stream on which a legacy server sends the messages that
// belong to no request.
func (r *remote) listen(at *wire.Position) (tryAgain bool) {
	if !timed.Sleep(r.s.ctx, at.Retry) {
		return false
	}
	resp, tryAgain := r.openStream(r.s.ctx, *at)
	if resp == nil {
		wasResuming := at.LastEventID != ""
		at.LastEventID = "" // it may be the position that the server refuses
		return tryAgain || wasResuming
	}
	defer resp.Body.Close()
	r.s.subscribed()
	reader := r.s.reader(nil)
	_ = reader.ReadEvents(resp.Body, at, func(_ string, data []byte) { reader.Parse(data) })
	return true
}
