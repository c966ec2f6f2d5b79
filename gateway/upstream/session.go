package upstream

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/upstream/wire"
)

// transport carries a session's messages. It reads the server's with
// [Session.reader], and calls [Session.end] when it can carry no more.
type transport interface {
	// send takes a message without blocking or calling the session. If x expects
	// no reply, it is woken once later messages cannot overtake it.
	send(x *exchange)
	// reachedServer reports whether the server has had the chance to read x.
	reachedServer(x *exchange) bool
	// withdraw stops work on x, and reports whether the server may have read it.
	withdraw(x *exchange) (delivered bool)
	// close ends the session, and returns when nothing of it is left.
	close()
}

// Session is one conversation with a server, shared by any number of calls.
type Session struct {
	pool      *Pool
	srv       *Server
	kind      config.Transport // the one in use, which may not be the configured one
	transport transport
	limits    wire.Limits
	meta      string     // see modernMeta
	liveSince time.Time  // set before the pool hands the session out
	diedOf    *api.Error // guarded by Pool.mu
	place     *place     // of a child, once its handshake is over

	ctx    context.Context // ends with the session
	cancel context.CancelFunc
	close  func()

	info            atomic.Pointer[Info] // nil until the handshake is over
	lastID          atomic.Int64
	load            atomic.Int32 // how many requests hold the session
	retired         atomic.Bool  // the session takes no new calls
	answeredACall   atomic.Bool
	tookCall        atomic.Bool                 // so it may hold a caller's state; set under Pool.mu
	callers         sync.Map                    // has the holders whose calls it took as its keys; added to under Pool.mu
	replaces        bool                        // it is the successor of a lost session; set before it is live
	untold          sync.Map                    // has the holders that lost that session, and have had no answer since
	deciding        atomic.Bool                 // stopIfUnused is running
	usedAt          atomic.Int64                // see lastUse; 0 until the session is live
	sharedQuestions atomic.Int64                // how many questions have come outside the response to a request
	unreachable     atomic.Pointer[api.Error]   // why the latest request did not reach a remote server
	check           atomic.Pointer[healthCheck] // the one under way, or nil; set under mu

	watcher       sync.WaitGroup // the goroutine of watchChanges
	watching      chan struct{}  // woken when the stream of list changes is up, or is not to be had
	missedChanges atomic.Bool    // that stream has been down

	mu        sync.Mutex
	pending   map[int64]*exchange
	abandoned abandonedCalls
	unowned   []*unownedQuestion
	endCause  *api.Error // set once, before ctx ends
}

func newSession(p *Pool, kind config.Transport) *Session {
	s := &Session{pool: p, srv: p.srv, kind: kind, pending: map[int64]*exchange{}, abandoned: abandonedCalls{}, watching: make(chan struct{}, 1)}
	s.limits.MaxResultBytes = func() int64 { return s.srv.limits().MaxResultBytes }
	s.limits.Memory = &s.srv.host.Memory
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.meta = s.modernMeta()
	s.close = sync.OnceFunc(func() {
		s.retired.Store(true)
		if s.transport != nil {
			s.transport.close()
		}
		s.place.leave()
		s.cancel()
		s.watcher.Wait()
	})
	return s
}

// query is a JSON-RPC request that has no id yet.
type query struct {
	method        mcp.MCPMethod
	call          *Request        // nil for a request that runs nothing, such as a list or a ping
	holder        string          // whose call it is
	task          *task           // the one that the request is about, or nil
	account       *budget.Account // set if its reply can hold the result of a call, though it is none
	modern        bool            // it has the form of 2026-07-28; send sets this in a modern session
	params        string          // further members of params, as JSON
	begun         bool            // see [evidence]; guarded by Session.mu once the request is sent
	unanswered    Unanswered      // guarded as begun is
	checksSession bool            // it tests the session, for [Session.failsAlike] or a [healthCheck]
}

// session returns the session that q must go to, or nil if any will do.
func (q *query) session() *Session {
	if q.call == nil {
		return nil
	}
	return q.call.On
}

// exchange is a message on its way out and, if it is a request, the wait for its reply.
type exchange struct {
	query
	id      int64         // 0 for a message that expects no reply
	body    []byte        // one line, with its newline
	changed chan struct{} // woken when it is done, or gets a question

	// Session.mu guards these two.
	done bool
	outcome

	endOffset int64 // stdio: where its line ends in the child's input; 0 while it is queued
	post      *post // remote servers
}

// outcome is where a request stands: it has a result, a failure or open questions.
type outcome struct {
	result     jsontext.Value
	isError    bool
	needsInput bool // the result is a modern server's request for input
	isTask     bool // the result is a task that the server has made of the call
	questions  []question
	failure    *failure
	spilled    []budget.Piece // the reply, unparsed; [Session.await] turns it into one of the above
}

// badReply is the outcome of a request whose reply is an error, or cannot be used.
func badReply(err *api.Error) outcome {
	return outcome{failure: &failure{err, evidence{replied: true}}}
}

// send starts a request. Its failures come through await.
func (s *Session) send(q query) *exchange {
	if q.method == mcp.MethodPing && s.modern() { // a modern server has no ping
		q.method = mcp.MethodServerDiscover
	}
	q.endUse()
	x := &exchange{query: q, id: s.lastID.Add(1), changed: make(chan struct{}, 1)}
	x.modern = q.modern || q.method == mcp.MethodServerDiscover || s.modern()
	x.body = s.encode(x)

	s.mu.Lock()
	defer s.mu.Unlock()
	// A session can still be checked after its SSE stream has closed; see [remote.endAfterStream].
	if s.endCause != nil && (!q.checksSession || s.ctx.Err() != nil) {
		x.finish(outcome{failure: undelivered(s.endCause)})
		return x
	}
	s.pending[x.id] = x
	s.transport.send(x)
	return x
}

// sendOneWay sends a message that expects no reply. The format gives its members.
func (s *Session) sendOneWay(format string, args ...any) *exchange {
	x := &exchange{body: fmt.Appendf(nil, `{"jsonrpc":"2.0",`+format+"}\n", args...), changed: make(chan struct{}, 1)}
	s.transport.send(x)
	return x
}

func (s *Session) notify(method mcp.MCPMethod, params string) *exchange {
	return s.sendOneWay(`"method":%q,"params":%s`, method, params)
}

func (s *Session) respond(id jsontext.Value, result string) {
	s.sendOneWay(`"id":%s,"result":%s`, id, result)
}

// ask sends a request and waits for its outcome.
func (s *Session) ask(ctx context.Context, q query) outcome { return s.await(ctx, s.send(q)) }

// askOnTheSide is [Session.ask] for a request that no caller waits for. If ctx
// ends first, the server is neither told nor suspected of hanging.
func (s *Session) askOnTheSide(ctx context.Context, q query) outcome {
	x := s.send(q)
	select {
	case <-x.changed:
	case <-ctx.Done():
		s.cutOff(x, s.srv.errorf(api.OperationCancelled, "is no longer waited for"))
	}
	return s.await(context.WithoutCancel(ctx), x)
}

// await waits until x is done or has questions. If ctx ends first, it abandons x.
func (s *Session) await(ctx context.Context, x *exchange) outcome {
	for {
		s.mu.Lock()
		out, done := x.outcome, x.done
		s.mu.Unlock()
		if out.spilled != nil {
			return s.unspill(x, out.spilled)
		}
		if done || len(out.questions) > 0 {
			return out
		}
		select {
		case <-x.changed:
		case <-ctx.Done():
			switch wasPending, delivered := s.abandon(x); {
			case delivered:
				return outcome{failure: &failure{err: s.interrupted(ctx, "had not answered")}}
			case wasPending:
				return outcome{failure: &failure{s.interrupted(ctx, "had not taken the request"), evidence{undelivered: true, begun: x.begun}}}
			}
		}
	}
}

// interrupted returns the error for a wait on s that ctx ended.
func (s *Session) interrupted(ctx context.Context, state string) *api.Error {
	err := s.srv.interrupted(ctx, state)
	if child, ok := s.transport.(*stdio); ok {
		return withStderr(err, &child.stderrTail)
	}
	return err
}

func (s *Session) isDone(x *exchange) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return x.done
}

// finish gives x its outcome. The caller holds Session.mu.
func (x *exchange) finish(out outcome) {
	if out.failure != nil {
		out.failure.begun = x.begun
	}
	x.done, x.outcome = true, out
	wake(x.changed)
}

// finish gives the request with this id its outcome, and reports false if it already has one.
func (s *Session) finish(id int64, out outcome) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.pending[id]
	if x != nil {
		delete(s.pending, id)
		x.finish(out)
		s.ruleOut(x)
	}
	if !out.failure.lost() {
		delete(s.abandoned, id)
	} else if x != nil {
		s.abandoned.add(x)
	}
	return x != nil
}

// abandon stops waiting for x, if it is still pending, tells the server so, and
// checks that the session still answers.
func (s *Session) abandon(x *exchange) (wasPending, delivered bool) {
	s.mu.Lock()
	if x.done {
		s.mu.Unlock()
		return false, false
	}
	delete(s.pending, x.id)
	s.abandoned.add(x)
	questions := x.questions
	x.finish(outcome{failure: &failure{err: s.srv.errorf(api.OperationCancelled, "was told to cancel the request")}})
	s.ruleOut(x)
	s.mu.Unlock()

	// The health check listens for a late reply, which over streamable HTTP needs x's own response.
	canHang := s.canHang()
	keepsResponse := canHang && s.kind == config.HTTP && s.transport.reachedServer(x)
	if !keepsResponse && !s.transport.withdraw(x) {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.abandoned, x.id)
		return true, false
	}
	for _, q := range questions {
		s.respond(q.id, `{"action":"cancel"}`)
	}
	var check *healthCheck
	if canHang {
		check = s.suspect(x)
	}
	cancellation := s.sendCancellation(x)
	if check != nil {
		go check.run(cancellation)
	}
	return true, true
}

// sendCancellation returns the notification that cancels x, or nil if the protocol has none.
func (s *Session) sendCancellation(x *exchange) *exchange {
	cancelledByHangingUp := s.kind == config.HTTP && x.modern
	isHandshake := x.method == mcp.MethodInitialize || x.method == mcp.MethodServerDiscover
	if cancelledByHangingUp || isHandshake {
		return nil
	}
	return s.notify(mcp.MethodNotificationCancelled, fmt.Sprintf(`{"requestId":%d,"reason":"The caller stopped waiting"}`, x.id))
}

// stopSending retires the session and makes later requests fail with the given
// cause. It returns the pending ones.
func (s *Session) stopSending(cause *api.Error) []*exchange {
	s.pool.retire(s, cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.endCause == nil {
		s.endCause = cause
	}
	return slices.Collect(maps.Values(s.pending))
}

// cutOff fails x, whose reply can no longer arrive.
func (s *Session) cutOff(x *exchange, cause *api.Error) {
	delivered := s.transport.withdraw(x)
	s.finish(x.id, outcome{failure: &failure{cause, evidence{undelivered: !delivered}}})
}

// end fails every pending and later request with the given cause.
func (s *Session) end(cause *api.Error) {
	for _, x := range s.stopSending(cause) {
		s.cutOff(x, cause)
	}
	s.cancel()
}
