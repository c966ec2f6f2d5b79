package upstream

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// transport carries a session's messages. It hands what it reads to
// [Session.receive], and calls [Session.end] when it can carry no more.
type transport interface {
	// send takes a message without blocking or calling the session. A message
	// that expects no reply is nudged once later ones cannot overtake it.
	send(x *exchange)
	// taken reports whether the server has had the chance to see x.
	taken(x *exchange) bool
	// withdraw stops work on x, and reports whether the server may have got it.
	withdraw(x *exchange) (sent bool)
	// close ends the session, and returns when nothing of it is left.
	close()
}

// Session is one conversation with a server, shared by any number of calls.
type Session struct {
	pool *Pool
	srv  *Server
	wire transport
	meta string // see modernMeta
	born time.Time

	ctx    context.Context // ends with the session
	cancel context.CancelFunc
	close  func()

	terms       atomic.Pointer[terms] // nil until the handshake is over
	lastID      atomic.Int64
	load        atomic.Int32 // requests that hold it
	retired     atomic.Bool  // it takes no new calls
	served      atomic.Bool  // it has answered a call
	unreachable atomic.Pointer[api.Error]
	lastSize    atomic.Int64 // of its latest large message

	watcher  sync.WaitGroup
	watching chan struct{}
	missed   atomic.Bool // changes may have gone unreported

	mu        sync.Mutex
	pending   map[int64]*exchange
	abandoned abandoned
	cause     *api.Error // why it ended; set once, before ctx ends
}

func newSession(p *Pool) *Session {
	s := &Session{pool: p, srv: p.srv, pending: map[int64]*exchange{}, watching: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.meta = s.modernMeta()
	s.close = sync.OnceFunc(func() {
		s.retired.Store(true)
		if s.wire != nil {
			s.wire.close()
		}
		s.cancel()
		s.watcher.Wait()
	})
	return s
}

// query is a request to be sent.
type query struct {
	method mcp.MCPMethod
	req    *Request // nil unless it is a call
	params string   // further members of params
}

func (q *query) session() *Session {
	if q.req == nil {
		return nil
	}
	return q.req.On
}

// exchange is a message on its way out and, if it has an id, the wait for its reply.
type exchange struct {
	query
	id     int64
	modern bool
	body   []byte        // one line, with its newline
	wake   chan struct{} // nudged when done or questions change

	// Guarded by Session.mu.
	done bool
	outcome

	end  int64 // stdio: where its line ends in the stream, once it is being written
	post *post // remote
}

// outcome is where a request stands: answered, failed, or held by questions.
type outcome struct {
	result     jsontext.Value
	isError    bool
	needsInput bool // the result is a 2026 server's request for input
	questions  []question

	err     *api.Error
	again   bool   // it cannot have run, and another try may work
	status  int    // the HTTP status of a refusal
	said    string // the start of a refusal's body
	expired bool   // the refusal says that the session is unknown
}

// words returns the reason for a failure, without our own framing of it.
func (o *outcome) words() string {
	switch {
	case o.err.Details.Code != nil:
		return o.err.Details.Message
	case o.status != 0:
		return o.said
	}
	return o.err.Message
}

// code returns the code of a JSON-RPC error, or else 0.
func (o *outcome) code() int {
	if o.err == nil || o.err.Details.Code == nil {
		return 0
	}
	return *o.err.Details.Code
}

func (o outcome) lost() bool { return o.err != nil && o.err.Code == api.OutcomeUnknown }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// send starts a request. Its failures come through await.
func (s *Session) send(q query) *exchange {
	x := &exchange{query: q, id: s.lastID.Add(1), wake: make(chan struct{}, 1)}
	t := s.terms.Load()
	x.modern = q.method == mcp.MethodServerDiscover || t != nil && t.modern
	x.body = s.encode(x)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		x.finish(outcome{err: s.cause.Clone(), again: true})
		return x
	}
	s.pending[x.id] = x
	s.wire.send(x)
	return x
}

func (s *Session) encode(x *exchange) []byte {
	req, meta := x.req, ""
	if req == nil {
		req = &Request{}
	}
	if x.modern {
		meta = s.meta
	}
	const punctuation = 160
	b := make([]byte, 0, punctuation+len(req.Name)+len(req.Args)+len(req.Traceparent)+len(x.params)+len(meta))
	b = strconv.AppendInt(append(b, `{"jsonrpc":"2.0","id":`...), x.id, 10)
	b = append(append(append(b, `,"method":"`...), x.method...), `","params":{`...)
	switch {
	case x.req == nil:
	case req.Method == ReadResource:
		b = appendString(member(b, `"uri":`), req.Name)
	case len(req.Args) == 0:
		b = member(appendString(member(b, `"name":`), req.Name), `"arguments":{}`)
	default:
		b = append(member(appendString(member(b, `"name":`), req.Name), `"arguments":`), oneLine(req.Args)...)
	}
	b = member(b, x.params)
	if meta != "" || req.Progress != nil || req.Traceparent != "" {
		b = member(member(b, `"_meta":{`), meta)
		if req.Progress != nil {
			b = strconv.AppendInt(member(b, `"progressToken":`), x.id, 10)
		}
		if req.Traceparent != "" {
			b = appendString(member(b, `"traceparent":`), req.Traceparent)
		}
		b = append(b, '}')
	}
	return append(b, "}}\n"...)
}

// member appends text to an open object, after a comma if one is due.
func member(b []byte, text string) []byte {
	if text != "" && b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(b, text...)
}

func appendString(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // the only error is invalid UTF-8, which it replaces
	return b
}

// oneLine returns v, or a compact copy if v spans lines.
func oneLine(v jsontext.Value) jsontext.Value {
	if bytes.IndexByte(v, '\n') >= 0 || bytes.IndexByte(v, '\r') >= 0 {
		v = v.Clone()
		_ = v.Compact() // v is valid
	}
	return v
}

// tell sends a message that expects no reply.
func (s *Session) tell(format string, args ...any) *exchange {
	x := &exchange{body: fmt.Appendf(nil, `{"jsonrpc":"2.0",`+format+"}\n", args...), wake: make(chan struct{}, 1)}
	s.wire.send(x)
	return x
}

func (s *Session) notify(method mcp.MCPMethod, params string) *exchange {
	return s.tell(`"method":%q,"params":%s`, method, params)
}

func (s *Session) respond(id jsontext.Value, result string) {
	s.tell(`"id":%s,"result":%s`, id, result)
}

// ask sends a request and waits for its outcome.
func (s *Session) ask(ctx context.Context, q query) outcome { return s.await(ctx, s.send(q)) }

// await waits until x is done or has questions. If ctx ends first, it abandons x.
func (s *Session) await(ctx context.Context, x *exchange) outcome {
	for {
		s.mu.Lock()
		out, done := x.outcome, x.done
		s.mu.Unlock()
		if done || len(out.questions) > 0 {
			return out
		}
		select {
		case <-x.wake:
		case <-ctx.Done():
			sent, ok := s.abandon(x)
			if !ok {
				<-x.wake // whoever took it is about to finish it
				continue
			}
			if !sent {
				return outcome{err: s.srv.interrupted(ctx, "had not taken the request")}
			}
			return outcome{err: s.srv.interrupted(ctx, "had not answered").AfterSending()}
		}
	}
}

func (s *Session) finished(x *exchange) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return x.done
}

// finish is called once, under Session.mu, by whoever took x out of pending.
func (x *exchange) finish(out outcome) {
	x.done, x.outcome = true, out
	nudge(x.wake)
}

// settle ends the request with this id, if it is still open, with the outcome
// that conclude makes for it.
func (s *Session) settle(id int64, conclude func(*exchange) outcome) {
	s.mu.Lock()
	x := s.pending[id]
	s.mu.Unlock()
	var out outcome
	if x != nil {
		out = conclude(x)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending[id] == nil || x == nil {
		return
	}
	delete(s.pending, id)
	if out.lost() {
		s.abandoned.add(x)
	}
	x.finish(out)
}

// abandon gives up on x and tells the server so. It is not ok if x has ended
// in some other way.
func (s *Session) abandon(x *exchange) (sent, ok bool) {
	s.mu.Lock()
	if s.pending[x.id] == nil {
		s.mu.Unlock()
		return false, false
	}
	delete(s.pending, x.id)
	s.abandoned.add(x)
	questions := x.questions
	x.finish(outcome{err: s.srv.errorf(api.OperationCancelled, "was told to cancel the request")})
	s.mu.Unlock()

	if !s.wire.withdraw(x) {
		s.forget(x.id)
		return false, true
	}
	for _, q := range questions {
		s.respond(q.id, `{"action":"cancel"}`)
	}
	_, hangingUpCancels := s.wire.(*streamable)
	opening := x.method == mcp.MethodInitialize || x.method == mcp.MethodServerDiscover
	if !opening && (!x.modern || !hangingUpCancels) {
		s.notify(mcp.MethodNotificationCancelled, fmt.Sprintf(`{"requestId":%d,"reason":"The caller stopped waiting"}`, x.id))
	}
	return true, true
}

// forget notes that the call with this id is not running.
func (s *Session) forget(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.abandoned.ids, id)
}

// seal fails all later requests with the given cause, and returns the open ones.
func (s *Session) seal(cause *api.Error) []*exchange {
	s.pool.retire(s, cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause == nil {
		s.cause = cause
	}
	return slices.Collect(maps.Values(s.pending))
}

// end is seal, and fails the open requests too.
func (s *Session) end(cause *api.Error) {
	s.seal(cause)
	s.mu.Lock()
	pending := s.pending
	s.pending = nil
	s.mu.Unlock()

	for _, x := range pending {
		out := outcome{err: cause.Clone(), again: true}
		if s.wire.withdraw(x) {
			out = outcome{err: unknown(x, cause)}
		}
		s.mu.Lock()
		x.finish(out)
		s.mu.Unlock()
	}
	s.cancel()
}

// unknown restates cause for a request that the server may have acted on.
func unknown(x *exchange, cause *api.Error) *api.Error {
	err := api.Errorf(api.OutcomeUnknown, "%s", cause.Message).AfterSending()
	err.Details = cause.Details
	if x.req != nil {
		err.Message += "; the call may have run, and is not sent again"
	}
	return err
}
