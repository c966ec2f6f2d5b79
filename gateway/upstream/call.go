package upstream

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// Method is a kind of call.
type Method int

// The methods.
const (
	CallTool Method = iota
	ReadResource
	GetPrompt
)

func (m Method) rpc() mcp.MCPMethod {
	return [...]mcp.MCPMethod{mcp.MethodToolsCall, mcp.MethodResourcesRead, mcp.MethodPromptsGet}[m]
}

// Request is a call. It and its bytes must stay unchanged until the call has
// ended, which for one held by a [Question] is after [Pool.Call] returns.
type Request struct {
	Method      Method
	Name        string             // the tool, prompt or URI
	Args        jsontext.Value     // valid JSON; empty means {}
	Schema      jsontext.Value     // the tool's inputSchema, for Mcp-Param headers
	Traceparent string             // goes into _meta, and an HTTP header
	Progress    func(api.Progress) // may be nil; must not block or call this package
	Interactive bool               // if false, questions are declined
	On          *Session           // if set, use this session or fail unsent with SESSION_LOST
}

// Result is how a call ended, or why it has not.
type Result struct {
	Value    jsontext.Value // an object: valid JSON and UTF-8, on one line
	IsError  bool
	Session  *Session  // set whenever the call was sent, with an error too
	Question *Question // if set, the call is held until it is answered or abandoned
}

// Call runs one call. Only a call that cannot have run is ever sent again. The
// error is [ErrClosed] or a fresh *api.Error whose Sent is exact.
func (p *Pool) Call(ctx context.Context, req *Request) (Result, error) {
	if err := p.srv.admit(); err != nil {
		return Result{}, err
	}
	s, x, out, err := p.run(ctx, query{method: req.Method.rpc(), req: req})
	if err != nil {
		p.srv.leave()
		return Result{}, err
	}
	c := call{s: s, x: x}
	return c.conclude(ctx, out)
}

// run sends q until it has an outcome that another try would not change. Unless
// it returns an error, the caller must release the session.
func (p *Pool) run(ctx context.Context, q query) (*Session, *exchange, outcome, error) {
	for try := 0; ; try++ {
		s, err := p.acquire(ctx, &q)
		if err != nil {
			return nil, nil, outcome{}, err
		}
		if ctx.Err() != nil {
			s.release()
			return nil, nil, outcome{}, p.srv.interrupted(ctx, "had not taken the request")
		}
		x := s.send(q)
		out := s.await(ctx, x)
		if out.err == nil {
			return s, x, out, nil
		}
		if s.forgotten(ctx, out) {
			p.srv.Logf("The server no longer knows the session")
			p.retire(s, nil)
			// Other failures can come after the tool has run, or call for a login.
			if turnedAway := out.status >= 400 && out.status < 499; (turnedAway || q.req == nil) && out.err.Code != api.ServerAuthRequired {
				out = outcome{err: unsent(out.err, out.err.Code), again: true}
			}
		} else if q.req != nil && out.fromHandler() {
			out.err.Code, out.err.ExitCode, out.err.Sent = api.ServerError, api.ServerError.Exit(), true
		}
		if q.req == nil && out.lost() && try == 0 { // it runs nothing, so one more try is safe
			out.again = true
		}
		gone := s.retired.Load()
		if out.again && gone && (p.pinned || q.session() != nil) {
			out = outcome{err: p.lost()}
		}
		if !out.again || try >= p.srv.host.Config().Preferences.MaxRetries {
			return s, x, out, nil
		}
		s.release()
		if !gone && !sleep(ctx, firstDelay/10<<min(try, 6)) {
			return nil, nil, outcome{}, unsent(out.err, api.OutcomeUnknown)
		}
	}
}

// fromHandler reports whether a refusal has a status that hand-made servers
// also give when a tool fails halfway.
func (o *outcome) fromHandler() bool {
	statuses := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity}
	return !o.err.Sent && slices.Contains(statuses, o.status)
}

func (s *Session) pingQuery() query {
	if s.terms.Load().modern {
		return query{method: mcp.MethodServerDiscover}
	}
	return query{method: mcp.MethodPing}
}

// call is a call that holds a session and one of the server's places.
type call struct {
	s      *Session
	x      *exchange // its latest request
	rounds int       // how often it has been repeated with input
}

// conclude turns the outcome of the call's latest request into a Result. It
// lets go of what the call holds, unless the Result has a Question.
func (c *call) conclude(ctx context.Context, out outcome) (Result, error) {
	for out.needsInput {
		input, err := c.s.readInput(out.result, c.x.req.Interactive)
		switch {
		case err != nil:
			out = outcome{err: err}
		case len(input.open) > 0:
			return c.held(input.open, input), nil
		default:
			out = c.repeat(ctx, input)
		}
	}
	if len(out.questions) > 0 {
		return c.held(out.questions, nil), nil
	}
	if (out.err == nil || out.err.Details.Code != nil) && !c.s.served.Load() {
		c.s.served.Store(true)
	}
	c.release()
	switch {
	case out.err == nil:
		return Result{Value: out.result, IsError: out.isError, Session: c.s}, nil
	case out.err.Sent:
		return Result{Session: c.s}, out.err
	}
	return Result{}, out.err
}

func (c *call) release() {
	c.s.release()
	c.s.srv.leave()
}
