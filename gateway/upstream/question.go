package upstream

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

const (
	declined = `{"action":"decline"}`
	noRoots  = `{"roots":[]}`

	maxQuestions = 64 // open at once on one call
	maxRounds    = 32 // in which a 2026 server asks again with nobody answering
)

// question is one request for input. Its id is a JSON-RPC id or, from a 2026
// server, its key as a JSON string.
type question struct{ id, params jsontext.Value }

// Question is a call that is held because the server wants input. It takes one
// Answer or Abandon; an Abandon after that does nothing.
type Question struct {
	call  call
	open  []question
	input *input // nil unless the server is of the 2026 era
	spent atomic.Bool
}

func (c *call) held(open []question, in *input) Result {
	return Result{Session: c.s, Question: &Question{call: *c, open: open, input: in}}
}

// Requests returns the params of the open elicitation requests.
func (q *Question) Requests() []jsontext.Value {
	params := make([]jsontext.Value, len(q.open))
	for i, open := range q.open {
		params[i] = object(open.params)
	}
	return params
}

// Answer answers the first request and goes on waiting for the call. The
// Result may hold another Question.
func (q *Question) Answer(ctx context.Context, action string, content jsontext.Value) (Result, error) {
	c, first := q.call, q.open[0]
	if q.spent.Swap(true) {
		return Result{Session: c.s}, c.s.srv.errorf(api.CallConflict, "no longer waits for this answer").AfterSending()
	}
	answer := appendString([]byte(`{"action":`), action)
	if action == "accept" {
		answer = append(member(answer, `"content":`), object(oneLine(content))...)
	}
	answer = append(answer, '}')

	if in := q.input; in != nil {
		in.responses[api.Text(first.id)] = answer
		if in.open = in.open[1:]; len(in.open) > 0 {
			return c.held(in.open, in), nil
		}
		c.rounds = 0
		return c.conclude(ctx, c.repeat(ctx, in))
	}
	c.s.mu.Lock()
	open := c.x.dropQuestion(first.id)
	c.s.mu.Unlock()
	if open {
		c.s.respond(first.id, string(answer))
	}
	return c.conclude(ctx, c.s.await(ctx, c.x))
}

// Abandon cancels the held call.
func (q *Question) Abandon() {
	if !q.spent.Swap(true) {
		q.call.s.abandon(q.call.x)
		q.call.release()
	}
}

// hold hands an older server's question to the call that it belongs to, and
// reports whether there is exactly one and it can answer.
func (s *Session) hold(q question, via *exchange) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := via
	if x == nil {
		x = s.onlyCall()
	}
	if x == nil || x.done || x.req == nil || !x.req.Interactive || len(x.questions) == maxQuestions {
		return false
	}
	x.questions = append(slices.Clip(x.questions), q)
	nudge(x.wake)
	return true
}

// onlyCall returns the one call that the server may be running, or nil. The
// caller holds mu.
func (s *Session) onlyCall() (only *exchange) {
	if s.abandoned.any() {
		return nil
	}
	for _, x := range s.pending {
		if x.req != nil {
			if only != nil {
				return nil
			}
			only = x
		}
	}
	return only
}

// abandoned is the calls that nobody waits for but that may still be running. A
// server need not confirm a cancellation, so each counts until it is answered
// after all, or for as long as the longest call may take.
type abandoned struct {
	ids    map[int64]struct{}
	latest time.Time
}

func (a *abandoned) add(x *exchange) {
	const most = 4096
	if x.req == nil || x.modern {
		return
	}
	if !a.any() {
		a.ids = map[int64]struct{}{}
	}
	id := x.id
	if len(a.ids) >= most {
		id = -1 // stands for all further ones, and no reply clears it
	}
	a.ids[id], a.latest = struct{}{}, time.Now()
}

func (a *abandoned) any() bool {
	const longestCall = 30 * time.Minute
	return len(a.ids) > 0 && time.Since(a.latest) < longestCall
}

// input is what a 2026 server wants before it is called again.
type input struct {
	open      []question
	responses members
	state     jsontext.Value
}

// readInput reads an input_required result, and answers what needs no caller.
func (s *Session) readInput(result jsontext.Value, interactive bool) (*input, *api.Error) {
	fields := decode[members](result)
	in := &input{responses: members{}, state: fields["requestState"]}
	requests := decode[map[string]members](fields["inputRequests"])
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		switch method := mcp.MCPMethod(textOf(requests[key]["method"])); {
		case method == mcp.MethodListRoots:
			in.responses[key] = jsontext.Value(noRoots)
		case method != mcp.MethodElicitationCreate:
			return nil, s.srv.errorf(api.ServerError, "needs %s to go on, which the gateway does not offer", s.srv.excerpt([]byte(method))).AfterSending()
		case interactive:
			in.open = append(in.open, question{id: api.Marshal(key), params: requests[key]["params"]})
		default:
			in.responses[key] = jsontext.Value(declined)
		}
	}
	return in, nil
}

// repeat sends the call again with the input that the server asked for.
func (c *call) repeat(ctx context.Context, in *input) outcome {
	if c.rounds++; c.rounds > maxRounds {
		return outcome{err: c.s.srv.errorf(api.ServerError, "asked for input %d times over without finishing the call", maxRounds).AfterSending()}
	}
	if len(in.responses) == 0 { // it only wants more time
		sleep(ctx, time.Duration(c.rounds-1)*firstDelay/5)
	}
	params := []byte{'{'}
	if len(in.responses) > 0 {
		params = append(member(params, `"inputResponses":`), api.Marshal(in.responses)...)
	}
	if present(in.state) {
		params = append(member(params, `"requestState":`), in.state...)
	}
	c.x = c.s.send(query{method: c.x.method, req: c.x.req, params: string(params[1:])})
	out := c.s.await(ctx, c.x)
	if out.again {
		out.err = unknown(c.x, out.err)
	} else if out.err != nil {
		out.err.Sent = true // its first round was
	}
	return out
}
