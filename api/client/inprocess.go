package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// InProcess returns a transport that calls h with no socket between. The handler
// sees the values of the request's context, its answer streams, and closing that
// answer's body hangs up on it.
func InProcess(h http.Handler) http.RoundTripper { return inProcess{h} }

type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, hangUp := context.WithCancel(req.Context())
	inbound := req.WithContext(ctx)
	inbound.RequestURI = req.URL.RequestURI()
	if inbound.Body == nil {
		inbound.Body = http.NoBody
	}
	r, w := io.Pipe()
	answer := &pipeAnswer{PipeWriter: w, header: http.Header{}, started: make(chan *http.Response, 1)}
	go func() {
		defer inbound.Body.Close()
		defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
		defer func() {
			if cause := recover(); cause != nil {
				w.CloseWithError(fmt.Errorf("the handler gave up: %v", cause))
			}
			answer.Flush()
			w.Close()
		}()
		t.handler.ServeHTTP(answer, inbound)
	}()
	select {
	case resp := <-answer.started:
		resp.Request, resp.Body = req, pipeBody{r, hangUp}
		return resp, nil
	case <-ctx.Done():
		hangUp()
		return nil, ctx.Err()
	}
}

// pipeAnswer is the handler's end of a response.
type pipeAnswer struct {
	*io.PipeWriter
	header  http.Header
	started chan *http.Response
	sent    bool
}

func (a *pipeAnswer) Header() http.Header { return a.header }

func (a *pipeAnswer) WriteHeader(status int) {
	if a.sent {
		return
	}
	a.sent = true
	length, err := strconv.ParseInt(a.header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	a.started <- &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: a.header.Clone(), ContentLength: length,
	}
}

func (a *pipeAnswer) Write(p []byte) (int, error) {
	a.Flush()
	return a.PipeWriter.Write(p)
}

func (a *pipeAnswer) Flush() { a.WriteHeader(http.StatusOK) }

// pipeBody is the caller's end of a response.
type pipeBody struct {
	*io.PipeReader
	hangUp context.CancelFunc
}

func (b pipeBody) Close() error {
	b.hangUp()
	return b.PipeReader.Close()
}
