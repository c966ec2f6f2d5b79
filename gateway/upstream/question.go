package upstream

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/gateway/timed"
	"mcpgw/gateway/upstream/wire"
)

// A legacy server asks for input with a request of its own, while the call stays
// pending. A modern server ends the call's round with an input_required result,
// and the next round brings the answers.

const (
	declined = `{"action":"decline"}`

	maxQuestions = 64 // open at once on one call
	maxRounds    = 32 // in a row without input from the caller

	// roundDelay is added to the pause before each round that brings no answers.
	roundDelay = 50 * time.Millisecond
)

// Unanswered says why a question got no answer from the caller.
type Unanswered uint8

// The reasons. For all but the last, the question was declined.
const (
	NoneUnanswered     Unanswered = iota
	NotInteractive                // the call cannot be held
	TooManyQuestions              // the call has maxQuestions open
	AmongSeveralCalls             // another pending call may have caused it
	AfterAbandonedCall            // an abandoned call may have caused it
	AmongKeys                     // a call of another key may have caused it
	Withdrawn                     // the server no longer waited when the answer came
)

// question is one request for input. Its id is a JSON-RPC id or, from a modern
// server, its key as a JSON string.
type question struct{ id, params jsontext.Value }

// Question is a call that is held because the server wants input. It takes one
// Answer or Abandon; an Abandon after that does nothing.
type Question struct {
	active activeRequest
	open   []question
	input  *inputRequest // nil for a legacy server
	used   atomic.Bool
}

func (a *activeRequest) held(open []question, in *inputRequest) Result {
	a.x.endUse()
	return Result{Session: a.s, Question: &Question{active: *a, open: open, input: in}}
}

// Requests returns the params of the open elicitation requests.
func (q *Question) Requests() []jsontext.Value {
	params := make([]jsontext.Value, len(q.open))
	for i, open := range q.open {
		params[i] = wire.Object(open.params)
	}
	return params
}

// Answer answers the first request and goes on waiting for the call. The
// Result may hold another Question.
func (q *Question) Answer(ctx context.Context, action string, content jsontext.Value) (Result, error) {
	a, id, answer := q.active, q.open[0].id, encodeAnswer(action, content)
	if q.used.Swap(true) {
		return a.failed(&failure{err: a.s.srv.errorf(api.CallConflict, "no longer waits for this answer")})
	}
	if in := q.input; in != nil {
		in.responses[api.Text(id)] = answer
		if in.open = in.open[1:]; len(in.open) > 0 {
			return a.held(in.open, in), nil
		}
		a.rounds = 0
		return a.result(ctx, a.nextRound(ctx, in))
	}
	a.s.mu.Lock()
	if a.x.dropQuestion(id) {
		a.s.respond(id, string(answer))
	} else {
		a.x.unanswered = Withdrawn
	}
	a.s.mu.Unlock()
	if a.task != nil {
		return a.result(ctx, a.awaitTaskResult(ctx))
	}
	return a.result(ctx, a.s.await(ctx, a.x))
}

// Abandon cancels the held call. It may wait for the server, for up to cancelCheckTimeout.
func (q *Question) Abandon() {
	if !q.used.Swap(true) {
		q.active.s.abandonHeld(q.active.x)
		q.active.release()
	}
}

// dropQuestion reports whether the question was open. The caller holds Session.mu.
func (x *exchange) dropQuestion(id jsontext.Value) bool {
	i := slices.IndexFunc(x.questions, func(q question) bool { return bytes.Equal(q.id, id) })
	if i >= 0 {
		x.questions = slices.Concat(x.questions[:i], x.questions[i+1:]) // a copy, since await shares the old slice
	}
	return i >= 0
}

// inputRequest is what a modern server wants before the next round of a call.
type inputRequest struct {
	open      []question
	responses wire.Members
	state     jsontext.Value
}

// readInputRequest reads an input_required result or task, and answers what needs no caller.
func (a *activeRequest) readInputRequest(result jsontext.Value) (*inputRequest, *api.Error) {
	s, x := a.s, a.x
	fields := api.Decode[wire.Members](result)
	in := &inputRequest{responses: wire.Members{}, state: fields["requestState"]}
	requests := api.Decode[map[string]wire.Members](fields["inputRequests"])
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		switch method := mcp.MCPMethod(wire.Text(requests[key]["method"])); {
		case a.task != nil && a.task.answered[key]:
		case method == mcp.MethodListRoots:
			in.responses[key] = s.srv.listRoots()
		case method != mcp.MethodElicitationCreate:
			return nil, s.srv.errorf(api.ServerError, "needs %s to go on, which the gateway does not offer", s.srv.excerpt([]byte(method)))
		case x.call.Interactive:
			in.open = append(in.open, question{id: api.Marshal(key), params: requests[key]["params"]})
		default:
			in.responses[key], x.unanswered = jsontext.Value(declined), NotInteractive
		}
	}
	return in, nil
}

// nextRound goes on with the call, giving the input that the server asked for.
func (a *activeRequest) nextRound(ctx context.Context, in *inputRequest) outcome {
	if a.rounds++; a.rounds > maxRounds {
		return badReply(a.s.srv.errorf(api.ServerError, "asked for input %d times over without finishing the call", maxRounds))
	}
	if a.task != nil {
		return a.updateTask(ctx, in.responses)
	}
	params := []byte{'{'}
	if len(in.responses) > 0 {
		params = append(appendMember(params, `"inputResponses":`), api.Marshal(in.responses)...)
	} else { // the server only wants more time
		timed.Sleep(ctx, time.Duration(a.rounds-1)*roundDelay)
	}
	if wire.Present(in.state) {
		params = append(appendMember(params, `"requestState":`), in.state...)
	}
	a.x = a.s.send(query{method: a.x.method, call: a.x.call, params: string(params[1:]), begun: true, unanswered: a.x.unanswered})
	return a.s.await(ctx, a.x)
}
