package calls

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/history"
	"mcpgw/gateway/result"
	"mcpgw/gateway/script"
	"mcpgw/gateway/store"
	"mcpgw/gateway/worker"
)

// SetWorkerMemory puts maxWorkerMemory in force, for scripts and filters.
func (r *Runner) SetWorkerMemory(limit int64) { r.workers.SetMaxMemory(limit) }

// Run runs a script. Each of its calls is checked against the rights that the caller has by then.
func (r *Runner) Run(ctx context.Context, c *access.Caller, in *api.Input) (api.Reply, error) {
	return r.runScript(ctx, &scriptRun{runner: r, caller: c, in: in})
}

// RunByGet is to Run as [Runner.ExecByGet] is to Exec.
func (r *Runner) RunByGet(ctx context.Context, c *access.Caller, in *api.Input) (api.Reply, error) {
	return r.runScript(ctx, &scriptRun{runner: r, caller: c, in: in, byGet: true})
}

func (r *Runner) runScript(ctx context.Context, s *scriptRun) (api.Reply, error) {
	c, in := s.caller, s.in
	s.entry = r.History.Group(history.Script, c, in)
	if limit := r.limits().MaxScriptBytes; int64(len(in.Script)) > limit {
		return api.Reply{}, s.entry.Refuse(api.Errorf(api.RequestTooLarge, "A script has at most %d bytes (maxScriptBytes)", limit).Suggest("Pass data in args"))
	}
	out := result.Outcome{Call: newRecord(c, result.KindScript, in, s.entry.Started())}
	out.Tool = history.Script
	return r.runGroup(ctx, c, in, s.entry, &out, s)
}

// scriptRun is the gateway's side of one script. It keeps the list of calls
// itself, so that the list is whole however the worker ends.
type scriptRun struct {
	runner *Runner
	caller *access.Caller
	in     *api.Input
	byGet  bool
	entry  *history.Call

	ctx       context.Context // of its calls
	progress  func(api.Progress)
	logs      []string
	requests  sync.WaitGroup
	sessions  scriptSessions
	restarted atomic.Bool // some call was the first of a replacing session

	mu       sync.Mutex
	calls    scriptCalls
	ended    int          // how many of calls
	inFlight int          // calls, and reads of stored ones
	silence  *time.Timer  // runs while nothing is in flight; nil without a timeout
	allowed  []store.Step // every right that its result depends on, once each
}

// describe adds what the run has found to its record.
func (s *scriptRun) describe(out *result.Outcome) {
	out.Steps, out.Restarted = s.allowed, s.restarted.Load()
}

func (s *scriptRun) run(parent context.Context, memory *budget.Account, progress func(api.Progress)) (jsontext.Value, error) {
	limits := s.runner.limits()
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	stopAfter := func(d time.Duration, format string) *time.Timer {
		return time.AfterFunc(d, func() { stop(fmt.Errorf(format, d)) })
	}
	defer stopAfter(limits.ScriptTimeout, "it lasted more than %s (scriptTimeout)").Stop()
	if s.in.Timeout > 0 {
		s.silence = stopAfter(s.in.Timeout, "it made no call for %s (timeout)")
		defer s.silence.Stop()
	}
	s.ctx, s.progress = ctx, progress

	value, failure := script.Run(ctx, s.runner.workers, &script.Script{
		Source: s.in.Script, Args: s.in.Args, Memory: memory, AtOnce: limits.MaxScriptsPerKey,
		Worker:      worker.Limits{CPU: limits.ScriptCPUTime, Memory: limits.MaxScriptMemory},
		MaxRequests: limits.MaxScriptCalls, MaxInFlight: limits.MaxScriptInFlight,
		MaxArgsBytes: limits.MaxRequestBytes, MaxValueBytes: limits.MaxResultBytes, MaxLogBytes: limits.MaxScriptLogBytes,
	}, s)
	kept := memory.Keep(value)
	memory.EndUse()
	s.requests.Wait() // a failure does not cancel the calls in flight, since their outcome would be unknown
	s.sessions.release()

	value, lost := memory.Load(kept)
	if lost != nil {
		return nil, lost
	}
	defer memory.Free(kept)
	report := api.ScriptReport{Value: value, Calls: len(s.calls), Logs: s.logs}
	if failure == nil {
		return marshalAround(memory, report, len(value)), nil
	}
	err := s.explain(failure, parent.Err() != nil)
	if report.Account = s.calls.groups(); report.Account == nil && report.Logs == nil {
		return nil, err
	}
	return api.Marshal(report), err
}

func (s *scriptRun) explain(f *script.Failure, cancelled bool) *api.Error {
	if f.Syntax {
		return api.Invalid(api.ValidationError, api.Violation{Path: "script", Message: fmt.Sprintf("line %d, column %d: %s", f.Line, f.Column, f.Message)})
	}
	var where string
	if f.Line > 0 {
		where = fmt.Sprintf(" at line %d", f.Line)
	}
	calls := s.calls.summary(f.Unsent)
	err := api.Errorf(api.ScriptFailed, "The script failed%s: %s. %s", where, strings.TrimSuffix(s.runner.mask(f.Message), "."), calls)
	if cancelled {
		err = api.Errorf(api.OperationCancelled, "The script was cancelled. %s", calls)
	} else if f.Cause != nil {
		err.Suggestion, err.Similar, err.Details = f.Cause.Suggestion, f.Cause.Similar, f.Cause.Details
	}
	err.Sent = s.calls.sent()
	return err
}

// Log implements [script.Host].
func (s *scriptRun) Log(line string) { s.logs = append(s.logs, line) }

// Start implements [script.Host].
func (s *scriptRun) Start(request script.Request, answer func(script.Answer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight++; s.silence != nil {
		s.silence.Stop()
	}
	var call *scriptCall
	if request.ID == "" {
		call = &scriptCall{server: clip(request.Server), tool: clip(request.Tool)}
		s.calls = append(s.calls, call)
	}
	caller := *s.caller
	caller.Memory = s.caller.Memory.Another()
	refusal := caller.Memory.Admit(int64(len(request.Args)), budget.RequestCopies)
	s.requests.Go(func() {
		defer caller.Memory.Close()
		in := &api.Input{Server: request.Server, Tool: request.Tool, Args: request.Args, Session: s.in.Session, Timeout: s.in.Timeout, CallID: s.in.CallID}
		a, allowed, err := s.serve(&caller, request.ID, in, refusal)
		// The worker reads an answer only when it stops computing.
		a.Result, a.Kept = nil, []budget.Piece{caller.Memory.Keep(a.Result)}
		caller.Memory.EndUse()
		if err != nil {
			a.Error = s.runner.advise(s.caller, err, api.Run, in)
		}
		s.end(call, allowed, a.Error)
		if s.ctx.Err() == nil { // or the script could catch its own cancellation, and succeed
			answer(a)
		}
	})
}

// serve reads the stored call that has the id or, without an id, makes the call in in,
// unless there is a refusal.
func (s *scriptRun) serve(c *access.Caller, id string, in *api.Input, refusal error) (a script.Answer, allowed []store.Step, err error) {
	defer s.runner.failOnPanic(&err)
	// A script can outlast its link.
	if err = refusal; err == nil {
		c, err = access.Links{Store: s.runner.store}.Recheck(s.ctx, c)
	}
	switch {
	case err != nil && id == "":
		return a, nil, s.entry.Step(s.caller, in).Refuse(err)
	case err != nil:
		return a, nil, err
	case id != "":
		return s.runner.storedResult(s.ctx, c, id)
	}
	x := &toolRun{runner: s.runner, caller: c, in: in, byGet: s.byGet, entry: s.entry.Step(c, in)}
	reply, err := s.sessions.send(s.ctx, x)
	if reply.Restarted {
		s.restarted.Store(true)
	}
	if s.byGet && in.CallID == "" && api.Is(err, api.ValidationError) { // the advice would be to run that tool alone
		err = api.AsError(err).Clone().Suggest("Add &callId=" + api.RandomID(8) + " to the URL")
	}
	return script.Answer{Kind: result.KindTool, Result: reply.Value}, x.allowed, err
}

// end notes that a request has ended. The call is nil if it read a stored one.
func (s *scriptRun) end(call *scriptCall, allowed []store.Step, err *api.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, step := range allowed {
		if !slices.Contains(s.allowed, step) {
			s.allowed = append(s.allowed, step)
		}
	}
	if s.inFlight--; s.inFlight == 0 && s.silence != nil {
		s.silence.Reset(s.in.Timeout)
	}
	if call == nil {
		return
	}
	call.end(err)
	if s.ended++; s.progress != nil {
		s.progress(api.Progress{Progress: float64(s.ended), Message: "calls ended"})
	}
}

// storedResult answers as a stored call did, and lists the rights that reading it takes.
func (r *Runner) storedResult(ctx context.Context, c *access.Caller, id string) (a script.Answer, allowed []store.Step, err error) {
	out, _, err := r.watch(c, id).look(ctx)
	if err == nil {
		err = r.mayRead(ctx, c, &out)
	}
	if err != nil {
		return a, nil, err
	}
	if !out.State.Over() {
		return a, nil, api.Errorf(api.CallConflict, "Call '%s' has no result yet; its state is %s", id, out.State).
			Suggest(c.Suggest(api.GetCall, api.Values{"id": id}))
	}
	if allowed, err = r.stepsOf(ctx, c, &out); err == nil {
		err = r.presenter.Load(ctx, c, &out)
		out.RestoreDetails()
	}
	if out.Kind == result.KindResource || out.Kind == result.KindPrompt {
		allowed = []store.Step{{Server: out.Server}}
	}
	if err == nil && out.Error != nil {
		err = out.Error
	}
	return script.Answer{Kind: out.Kind, Result: out.Value}, allowed, err
}
