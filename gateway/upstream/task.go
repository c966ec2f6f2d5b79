package upstream

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/timed"
	"mcpgw/gateway/upstream/wire"
)

// A server may answer a tool call with a task, which it then works on in the
// background. The call follows the task to its end, so its caller sees no difference.
//
// In 2025-11-25 the call asks for a task, and tasks/result waits for the result
// and brings any questions. In the tasks extension of 2026-07-28 the server
// decides, and both come in the replies to tasks/get.

const (
	tasksExtension                  = "io.modelcontextprotocol/tasks"
	methodTasksUpdate mcp.MCPMethod = "tasks/update"

	// The server chooses the time between polls, within these bounds.
	defaultPollInterval = time.Second
	minPollInterval     = 50 * time.Millisecond
	maxPollInterval     = 10 * time.Second

	// taskCancelTimeout is how long a caller who has given up waits for the server to take tasks/cancel.
	taskCancelTimeout = time.Second
)

// task is the work that a call has become.
type task struct {
	id        string
	extension bool  // it is of 2026-07-28
	token     int64 // the call's progress token, which stays valid
	interval  time.Duration
	answered  map[string]bool // the keys of input requests, which later polls may repeat
	over      bool            // the server no longer works on it

	// Session.mu guards these.
	status   string       // the latest statusMessage
	progress api.Progress // the latest report
	counted  bool         // the server sends numbers of its own
}

// taskState is what a server says about a task.
type taskState struct {
	ID             string         `json:"taskId"`
	Status         mcp.TaskStatus `json:"status"`
	Message        string         `json:"statusMessage"`
	PollInterval   float64        `json:"pollInterval"`
	PollIntervalMs float64        `json:"pollIntervalMs"`
	Result         jsontext.Value `json:"result"`
	Error          jsontext.Value `json:"error"`
}

// asksForTask reports whether a call must carry the task parameter of 2025-11-25.
func (s *Session) asksForTask(call *Request) bool {
	return call.AsTask && !s.modern() && offersLegacyTasks(s.info.Load().Capabilities)
}

func offersLegacyTasks(capabilities jsontext.Value) bool {
	return wire.Present(memberAt(capabilities, "tasks", "requests", "tools", "call"))
}

// tasksNeedLegacy reads the answer to the probe, and reports whether the server speaks
// both eras but has tasks only in the older one. Those built on mcp-go are like that.
func tasksNeedLegacy(discovered wire.Members) bool {
	capabilities := discovered["capabilities"]
	return offersLegacyTasks(capabilities) && !wire.Present(memberAt(capabilities, "extensions", tasksExtension)) &&
		slices.Contains(api.Decode[[]string](discovered["supportedVersions"]), mcp.LATEST_LEGACY_PROTOCOL_VERSION)
}

// isTask reports whether the reply to x is a new task, and not the result.
func (s *Session) isTask(x *exchange, reply *wire.Message) bool {
	return x.method == mcp.MethodToolsCall && (reply.IsTask && x.modern || reply.HasTask && s.asksForTask(x.call))
}

func memberAt(v jsontext.Value, path ...string) jsontext.Value {
	for _, name := range path {
		v = api.Member(v, name)
	}
	return v
}

// readTask reads the reply that created a task.
func readTask(created jsontext.Value) (*task, taskState) {
	t := &task{interval: defaultPollInterval, answered: map[string]bool{}}
	if t.extension = api.Text(api.Member(created, "resultType")) == "task"; !t.extension {
		created = api.Member(created, "task")
	}
	state := api.Decode[taskState](created)
	t.id = state.ID
	return t, state
}

// query returns a request about the task. None of them runs anything, so each may be repeated.
func (t *task) query(method mcp.MCPMethod, params string) query {
	b := appendMember(api.AppendString([]byte(`"taskId":`), t.id), params)
	return query{method: method, task: t, params: string(b), begun: true}
}

// beginTask follows the task that the call's reply has announced.
func (a *activeRequest) beginTask(ctx context.Context, created jsontext.Value) outcome {
	t, state := readTask(created)
	if t.id == "" {
		return badReply(a.s.srv.errorf(api.ServerError, "made a task of the call, and gave it no id"))
	}
	t.token, a.task = a.x.id, t
	a.noteState(state)
	if !t.extension {
		a.askForResult()
		return a.awaitTaskResult(ctx)
	}
	if state.Status == mcp.TaskStatusWorking {
		timed.Sleep(ctx, t.interval)
	}
	return a.pollTask(ctx)
}

// askForResult sends tasks/result, which from then on takes the place of the call's own request.
func (a *activeRequest) askForResult() {
	q := a.task.query(mcp.MethodTasksResult, "")
	q.call, q.unanswered = a.x.call, a.x.unanswered
	a.x = a.s.send(q)
}

// awaitTaskResult waits for the result or a question of a 2025-11-25 task.
func (a *activeRequest) awaitTaskResult(ctx context.Context) outcome {
	for {
		polling, stop := context.WithCancel(ctx)
		var poller sync.WaitGroup
		poller.Go(func() { a.pollForStatus(polling) })
		out := a.s.await(ctx, a.x)
		stop()
		poller.Wait()
		if !a.isTemporary(out.failure) {
			a.task.over = len(out.questions) == 0 && (out.failure == nil || out.failure.replied)
			return out
		}
		if !a.pause(ctx, out.failure) {
			return a.interrupted(ctx)
		}
		a.askForResult()
	}
}

// pollForStatus reports the task's status as progress, until ctx ends.
func (a *activeRequest) pollForStatus(ctx context.Context) {
	for timed.Sleep(ctx, a.task.interval) {
		if out := a.s.askOnTheSide(ctx, a.task.query(mcp.MethodTasksGet, "")); out.failure == nil {
			a.noteState(api.Decode[taskState](out.result))
		}
	}
}

// pollTask polls a 2026-07-28 task until it ends or wants new input.
func (a *activeRequest) pollTask(ctx context.Context) outcome {
	s, t := a.s, a.task
	for {
		poll := t.query(mcp.MethodTasksGet, "")
		poll.account = a.x.memory()
		out := a.askAboutTask(ctx, poll)
		if out.failure != nil {
			return out
		}
		state := api.Decode[taskState](out.result)
		t.over = state.Status.IsTerminal()
		switch state.Status {
		case mcp.TaskStatusCompleted, mcp.TaskStatusFailed:
			isError := api.Member(state.Result, "isError").Kind() == 't'
			if !wire.Present(state.Error) && !wire.Present(state.Result) && state.Status == mcp.TaskStatusFailed {
				state.Error = api.Marshal(cmp.Or(state.Message, "the task failed"))
			}
			return s.outcomeOf(a.x, &wire.Message{Result: state.Result, Error: state.Error, IsError: isError})
		case mcp.TaskStatusCancelled:
			err := s.srv.errorf(api.ToolExecutionFailed, "cancelled the task of '%s'", a.x.call.Name)
			addReason(err, s.srv.excerpt([]byte(state.Message)))
			return badReply(err)
		case mcp.TaskStatusInputRequired:
			for key := range api.Members(api.Member(out.result, "inputRequests")) {
				if !t.answered[key] {
					return outcome{result: out.result, needsInput: true}
				}
			}
		case mcp.TaskStatusWorking:
		default:
			return badReply(s.srv.errorf(api.ServerError, "gave a task the unknown status %q", s.srv.excerpt([]byte(state.Status))))
		}
		a.noteState(state)
		timed.Sleep(ctx, t.interval)
	}
}

// updateTask gives a 2026-07-28 task the input that it asked for, and goes on polling.
func (a *activeRequest) updateTask(ctx context.Context, responses wire.Members) outcome {
	for key := range responses {
		a.task.answered[key] = true
	}
	out := a.askAboutTask(ctx, a.task.query(methodTasksUpdate, `"inputResponses":`+string(api.Marshal(responses))))
	if out.failure != nil && !out.failure.replied { // after a refusal, the task's state says what became of it
		return out
	}
	return a.pollTask(ctx)
}

// askAboutTask sends q, and repeats it for as long as its failure is temporary.
func (a *activeRequest) askAboutTask(ctx context.Context, q query) outcome {
	for ctx.Err() == nil {
		out := a.s.ask(ctx, q)
		if !a.isTemporary(out.failure) {
			return out
		}
		a.pause(ctx, out.failure)
	}
	return a.interrupted(ctx)
}

// isTemporary reports whether the task may still be reached after this failure, which may be nil.
func (a *activeRequest) isTemporary(f *failure) bool {
	return f != nil && (f.lost() || f.err.Code == api.ServerBusy) && a.s.kind != config.Stdio && a.s.ctx.Err() == nil
}

// pause waits after a failure, and reports false if ctx ends first.
func (a *activeRequest) pause(ctx context.Context, f *failure) bool {
	a.x.endUse()
	return timed.Sleep(ctx, max(a.task.interval, time.Duration(f.err.Details.RetryAfter)*time.Second))
}

func (a *activeRequest) interrupted(ctx context.Context) outcome {
	return outcome{failure: &failure{a.s.interrupted(ctx, "had not finished the task"), evidence{begun: true}}}
}

// noteState takes the server's interval, and reports a new status message as
// progress. An unchanged message is not progress, so a stuck task times out.
func (a *activeRequest) noteState(state taskState) {
	t := a.task
	if ms := cmp.Or(state.PollIntervalMs, state.PollInterval); ms > 0 {
		t.interval = max(minPollInterval, time.Duration(min(ms*float64(time.Millisecond), float64(maxPollInterval))))
	}
	message := a.s.srv.excerpt([]byte(state.Message))
	a.s.mu.Lock()
	defer a.s.mu.Unlock()
	if report := a.x.call.Progress; report != nil && message != "" && message != t.status {
		if t.status, t.progress.Message = message, message; !t.counted {
			t.progress.Progress++
		}
		report(t.progress)
	}
}

// pendingTask returns the tasks/result of the first task that matches, or nil. The caller holds mu.
func (s *Session) pendingTask(matches func(*task) bool) *exchange {
	for _, x := range s.pending {
		if x.method == mcp.MethodTasksResult && matches(x.task) {
			return x
		}
	}
	return nil
}

// receiveTaskQuestion passes on a question that names its task. It can overtake
// the call's tasks/result, so that is waited for until the deadline.
func (s *Session) receiveTaskQuestion(q question, id string, deadline time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch x := s.pendingTask(func(t *task) bool { return t.id == id }); {
	case x != nil:
		s.passToOwner(q, x)
	case time.Now().Before(deadline):
		time.AfterFunc(minPollInterval, func() { s.receiveTaskQuestion(q, id, deadline) })
	default:
		s.respond(q.id, declined)
	}
}

// cancelTask tells the server to stop a task that nobody waits for. t may be nil.
func (s *Session) cancelTask(t *task) {
	if t == nil || t.over || t.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, taskCancelTimeout)
	defer cancel()
	s.askOnTheSide(ctx, t.query(mcp.MethodTasksCancel, ""))
}
