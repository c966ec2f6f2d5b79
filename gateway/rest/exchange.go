package rest

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/budget"
)

// source is the way by which a request came in.
type source int

const (
	fromNetwork source = iota
	fromOwner          // the private socket, or the user's own process
	fromMCP            // an operation that a request at /mcp asks for
)

// exchange is one request and its response. Each middleware fills in what it finds out.
type exchange struct {
	http.ResponseWriter
	h       *Handler
	request *http.Request
	from    source
	id      string
	start   time.Time

	token      string         // the link's token, if the request came under a link
	textPrefix bool           // the path started with /text
	keepStatus bool           // an error keeps its HTTP status even under a link, where it would be 200
	caller     *access.Caller // nil on an open route, except under a link
	op         *api.Operation // nil unless the route is an operation
	input      api.Input
	memory     budget.Account // open once there is a caller
	outbox     *outbox        // nil except at /mcp

	status int      // 0 until the response has begun
	code   api.Code // the code of the error that was sent, if any
}

// Unwrap lets an [http.ResponseController] reach the connection.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	x.status = status
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(p []byte) (int, error) {
	if x.status == 0 {
		x.status = http.StatusOK
	}
	x.extendDeadline()
	return x.ResponseWriter.Write(p)
}

func (x *exchange) extendDeadline() {
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // in-process there is no connection
}

func (x *exchange) Flush() {
	_ = http.NewResponseController(x.ResponseWriter).Flush() // a lost client shows in the request's context
}

// answer writes the reply in the request's format.
func (x *exchange) answer(reply api.Reply, err error) {
	failure := x.finishReply(&reply, err)
	status, header := statusOf(&reply, failure), x.Header()
	if failure != nil {
		if x.token != "" && !x.keepStatus { // fetch tools throw the body of an error away
			status = http.StatusOK
		}
		switch wait := failure.Details.RetryAfter; {
		case wait > 0, failure.Code.Status() == http.StatusTooManyRequests:
			header.Set("Retry-After", strconv.Itoa(max(wait, 1)))
		case failure.Code.Status() == http.StatusUnauthorized:
			header.Set("Www-Authenticate", "Bearer")
		}
	}
	body := x.encode(&reply, failure)
	header.Set("Content-Type", body.contentType)
	if x.request.Method == http.MethodGet {
		header.Set("Cache-Control", "no-store")
	}
	const buffered = 2048 // up to this size, net/http sets the length itself
	if body.size() > buffered {
		header.Set("Content-Length", strconv.Itoa(body.size()))
	}
	x.WriteHeader(status)
	x.writeBody(body)
}

func statusOf(reply *api.Reply, failure *api.Error) int {
	switch {
	case failure != nil:
		return failure.Code.Status()
	case reply.Pending:
		return http.StatusAccepted
	}
	return http.StatusOK
}

// finishReply completes a reply, and returns its error as the caller may see it.
func (x *exchange) finishReply(reply *api.Reply, err error) *api.Error {
	if x.caller == nil {
		x.setCaller(access.Anonymous())
	}
	reply.ConfigError = x.h.gateway.ConfigError(x.caller)
	if err == nil {
		return nil
	}
	if x.caller.Format == "" { // the request failed before it was bound
		x.caller.Format = x.requestedFormat()
	}
	in := x.input // a stored call may still be reading the original
	if reply.Server != "" {
		in.Server = reply.Server
	}
	failure := x.caller.Advise(err, x.op, &in, x.h.gateway.Config().Secrets)
	x.code = failure.Code
	return failure
}

// writeBody writes a body. If a write fails the client is gone, and there is nobody to tell.
func (x *exchange) writeBody(body responseBody) {
	if body.size() > budget.Small {
		x.writePieces(x.keep(body))
		return
	}
	x.memory.EndUse()
	x.extendDeadline()
	_, _ = io.WriteString(x.ResponseWriter, body.head)
	_, _ = x.ResponseWriter.Write(body.data)
	_, _ = x.ResponseWriter.Write(body.tail)
}

// keep ends the work on an answer. A slow reader then holds only its body, in memory or in a file.
func (x *exchange) keep(body responseBody) []budget.Piece {
	defer x.memory.EndUse()
	return []budget.Piece{x.memory.Keep([]byte(body.head)), x.memory.Keep(body.data), x.memory.Keep(body.tail)}
}

func (x *exchange) writePieces(pieces []budget.Piece) {
	x.extendDeadline()
	for _, piece := range pieces {
		_, _ = piece.WriteTo(x.ResponseWriter)
	}
}
