package mcpserver

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/api/mcpstdio"
)

// Response is the response to a request at /mcp. If it is an [http.Flusher], it
// can carry progress and questions. A lost client shows in the request's context.
type Response interface {
	http.ResponseWriter
	// Send is Write for data that the caller will not touch again, and so need not be copied.
	Send(data []byte)
}

// callResponse is the response to one tool call. It is the reply alone, unless
// another message comes first and turns it into a stream of events.
type callResponse struct {
	mu        sync.Mutex
	w         Response
	streaming bool
}

// Send sends a message ahead of the reply.
func (r *callResponse) Send(message mcp.JSONRPCMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.streaming {
		r.streaming = true
		header := r.w.Header()
		header.Set("Content-Type", api.EventStream)
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Accel-Buffering", "no")
	}
	r.sendEvent(mcpstdio.Line(message))
	r.w.(http.Flusher).Flush()
}

// Expect returns no channel, since the client's response comes as a request of its own.
func (*callResponse) Expect(string) (response <-chan []byte, forget func()) { return nil, func() {} }

// end sends the reply, which is one line.
func (r *callResponse) end(reply []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streaming {
		r.sendEvent(reply)
		return
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	r.w.Send(reply)
}

func (r *callResponse) sendEvent(line []byte) {
	r.w.Send([]byte("event: message\ndata: "))
	r.w.Send(append(line, '\n'))
}

// bufferedResponse keeps a response in memory. It has no Flush, so it gets
// a reply alone, with no progress and no question.
type bufferedResponse struct {
	header http.Header
	status int
	body   []byte
}

func newBufferedResponse() *bufferedResponse { return &bufferedResponse{header: http.Header{}} }

func (b *bufferedResponse) Header() http.Header    { return b.header }
func (b *bufferedResponse) WriteHeader(status int) { b.status = status }

func (b *bufferedResponse) Write(data []byte) (int, error) {
	b.body = append(b.body, data...)
	return len(data), nil
}

func (b *bufferedResponse) Send(data []byte) {
	if b.body != nil {
		data = append(b.body, data...)
	}
	b.body = data
}
