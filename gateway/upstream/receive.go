package upstream

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// framing is what may stand between messages.
const framing = "\n\r\t ,[]\uFEFF"

// origin says where a text was read.
type origin struct {
	via  *exchange // the request on whose HTTP response it came, if any
	more bool      // it is a line, so an object may go on in the next one
}

// receive acts on every message in text, which it now owns, and logs the rest.
// If from.more is set, it returns an object that has begun but not ended, with
// the text before it.
func (s *Session) receive(text []byte, from origin) (unfinished []byte) {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	noise, at := 0, 0
	// Each false start may cost a pass over the text, so few are allowed.
	for falseStarts := 0; falseStarts < 16; {
		i := nextObject(text[at:])
		if i < 0 {
			break
		}
		at += i
		glued := len(bytes.Trim(text[noise:at], framing)) > 0
		m, n, err := scan(text[at:])
		if err != nil {
			var k skimmer
			n = k.object(text[at:])
			if k.depth > 0 && from.more {
				return text[noise:]
			}
			if m, _, err = scan(repair(text[at : at+n])); err == nil {
				s.srv.Logf("A message was not valid JSON, and was read with NaN and Infinity as null and control characters escaped")
			} else if len(k.replies) > 0 && !glued { // a log line may quote the start of a reply
				s.reject(k.replies[0], api.ServerError, "sent a reply that is not valid JSON")
			} else {
				n = 1
				falseStarts++
			}
		}
		if err == nil && m.isRPC(glued) {
			s.skip(text[noise:at])
			s.dispatch(&m, from)
			noise = at + n
		}
		at += n
	}
	s.skip(text[noise:])
	return nil
}

// skip logs text that is not part of any message, unless it only frames them.
func (s *Session) skip(text []byte) {
	if len(bytes.Trim(text, framing)) > 0 {
		s.srv.record(fromStdout, text)
	}
}

// reject fails a request whose reply cannot be used.
func (s *Session) reject(id int64, code api.Code, format string, args ...any) {
	s.settle(id, func(*exchange) outcome { return outcome{err: s.srv.errorf(code, format, args...).AfterSending()} })
	s.forget(id)
}

func (s *Session) dispatch(m *message, from origin) {
	switch {
	case m.method == nil:
		s.replied(m, from)
	case present(m.id):
		s.requested(m, from.via)
	default:
		s.notified(decode[mcp.MCPMethod](m.method), m.params)
	}
}

func (s *Session) replied(m *message, from origin) {
	id := parseID(m.id)
	if !present(m.id) && present(m.failure) {
		if id = s.blame(m, from); id == 0 {
			s.srv.record(fromServer, m.failure)
		}
	}
	open := false
	s.settle(id, func(x *exchange) outcome {
		open = true
		switch limit := s.srv.limits().MaxResultBytes; {
		case present(m.failure) && (m.failure.Kind() == '{' || m.result.Kind() != '{'):
			return outcome{err: s.srv.rpcError(&x.query, m.failure)}
		case m.result.Kind() != '{' && x.method != mcp.MethodPing:
			return outcome{err: s.srv.errorf(api.ServerError, "sent a reply whose result is not an object").AfterSending()}
		case limit > 0 && int64(len(m.result)) > limit:
			return outcome{err: s.srv.errorf(api.ResultTooLarge, tooLarge, limit, "maxResultBytes").AfterSending()}
		}
		return outcome{result: oneLine(m.result), isError: m.isError, needsInput: m.needsInput && x.modern}
	})
	if !open {
		s.forget(id)
	}
}

// blame returns the request that an error without an id belongs to, or 0. On a
// shared stream only a parse error counts, since some servers answer every
// notification with an error of another kind.
func (s *Session) blame(m *message, from origin) int64 {
	if from.via != nil {
		return from.via.id
	}
	if decode[int](api.Member(m.failure, "code")) != mcp.PARSE_ERROR {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.onlyCall(); x != nil {
		return x.id
	}
	return 0
}

// rpcError restates a JSON-RPC error.
func (s *Server) rpcError(q *query, failure jsontext.Value) *api.Error {
	fields := decode[members](failure)
	number, text := decode[int](fields["code"]), textOf(fields["message"])
	if text == "" {
		text = textOf(failure)
	}
	code, subject, lower := api.ServerError, string(q.method), strings.ToLower(text)
	if q.req != nil {
		subject += " of '" + q.req.Name + "'"
	}
	switch {
	case q.method == mcp.MethodToolsCall:
		code = api.ToolExecutionFailed
	case q.method != mcp.MethodResourcesRead || number == mcp.METHOD_NOT_FOUND:
	case number == mcp.RESOURCE_NOT_FOUND, number == mcp.INVALID_PARAMS,
		strings.Contains(lower, "not found"), strings.Contains(lower, "unknown resource"):
		code = api.ResourceNotFound
	}
	err := s.errorf(code, "failed %s: %s", subject, s.excerpt([]byte(text))).AfterSending()
	err.Details = api.Details{Code: &number, Message: s.mask(text), Data: s.maskJSON(oneLine(fields["data"]))}
	return err
}

// requested answers a request of the server, at once unless a caller can.
func (s *Session) requested(m *message, via *exchange) {
	switch decode[mcp.MCPMethod](m.method) {
	case mcp.MethodPing:
		s.respond(m.id, "{}")
	case mcp.MethodListRoots:
		s.respond(m.id, noRoots)
	case mcp.MethodElicitationCreate:
		if !s.hold(question{id: m.id, params: oneLine(m.params)}, via) {
			s.respond(m.id, declined)
		}
	default:
		s.tell(`"id":%s,"error":{"code":%d,"message":"Method not found"}`, oneLine(m.id), mcp.METHOD_NOT_FOUND)
	}
}

func (s *Session) notified(method mcp.MCPMethod, rawParams jsontext.Value) {
	params := decode[members](rawParams)
	switch method {
	case mcp.MethodNotificationToolsListChanged, mcp.MethodNotificationPromptsListChanged, mcp.MethodNotificationResourcesListChanged:
		s.pool.changed()
	case mcp.MethodNotificationSubscriptionsAcknowledged:
		s.subscribed()
	case mcp.MethodNotificationMessage:
		s.srv.record(fromServer, []byte(textOf(params["level"])+": "+textOf(params["data"])))
	case mcp.MethodNotificationProgress:
		report := api.Progress{
			Progress: decode[float64](params["progress"]),
			Total:    decode[float64](params["total"]),
			Message:  s.srv.excerpt([]byte(textOf(params["message"]))),
		}
		s.mu.Lock() // held, so that no report follows the call's end
		defer s.mu.Unlock()
		if x := s.pending[parseID(params["progressToken"])]; x != nil && x.req != nil && x.req.Progress != nil {
			x.req.Progress(report)
		}
	case mcp.MethodNotificationCancelled:
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, x := range s.pending {
			x.dropQuestion(params["requestId"])
		}
	}
}

// dropQuestion reports whether the question was open. The caller holds Session.mu.
func (x *exchange) dropQuestion(id jsontext.Value) bool {
	i := slices.IndexFunc(x.questions, func(q question) bool { return bytes.Equal(q.id, id) })
	if i >= 0 {
		x.questions = slices.Concat(x.questions[:i], x.questions[i+1:]) // a copy, since await shares the old one
	}
	return i >= 0
}
