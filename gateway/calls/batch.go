package calls

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/catalog"
	"mcpgw/gateway/history"
	"mcpgw/gateway/jq"
	"mcpgw/gateway/result"
	"mcpgw/gateway/store"
	"mcpgw/gateway/upstream"
)

// Batch runs several tools in order. Each step is checked against the rights
// that the caller has when its turn comes.
func (r *Runner) Batch(ctx context.Context, c *access.Caller, in *api.Input) (api.Reply, error) {
	entry := r.History.Group(history.Batch, c, in)
	steps, err := readSteps(in, r.limits().MaxBatch)
	if err == nil {
		err = result.CheckJQ(in.JQ)
	}
	if err != nil {
		return api.Reply{}, entry.Refuse(err)
	}
	b := &batch{runner: r, caller: c, in: in, entry: entry, steps: steps, sessions: map[string]*upstream.Session{}, lost: map[string]bool{}}
	out := result.Outcome{Call: newRecord(c, result.KindBatch, in, entry.Started())}
	out.Tool = history.Batch
	return r.runGroup(ctx, c, in, entry, &out, b)
}

// batch is the state of one run.
type batch struct {
	runner *Runner
	caller *access.Caller
	in     *api.Input
	entry  *history.Call
	steps  []api.Step

	memory   *budget.Account
	reports  []api.StepReport             // without their results, until the batch ends
	results  map[int]budget.Piece         // by step
	allowed  []store.Step                 // the steps that the caller had the right to run
	sessions map[string]*upstream.Session // by server, once a step has run there
	held     []catalog.Target             // the servers that later steps may use
	lost     map[string]bool              // the servers whose session died
	declined []string                     // the numbers of the steps during which a question was declined
	size     int64                        // of the results so far
	failed   bool                         // some step has failed
	sent     bool                         // some step may have run
}

// describe adds what the run has found to its record.
func (b *batch) describe(out *result.Outcome) {
	out.Steps, out.QuestionError = b.allowed, batchQuestionError(b.declined)
	out.Restarted = slices.ContainsFunc(b.reports, func(r api.StepReport) bool { return r.Restarted })
}

// hold keeps a server's session from being stopped between the steps that use it.
func (b *batch) hold(server string) {
	if slices.ContainsFunc(b.held, func(t catalog.Target) bool { return t.Name == server }) {
		return
	}
	if t, err := b.runner.servers.Target(b.caller, server, b.in.Session); err == nil { // or the step reports it
		t.Hold()
		b.held = append(b.held, t)
	}
}

// release lets go of the servers that none of the remaining steps can use.
func (b *batch) release(remaining []api.Step) {
	b.held = slices.DeleteFunc(b.held, func(t catalog.Target) bool {
		done := !slices.ContainsFunc(remaining, func(s api.Step) bool { return s.Server == t.Name || s.Server == "" })
		if done {
			t.Release()
		}
		return done
	})
}

func (b *batch) run(ctx context.Context, memory *budget.Account, progress func(api.Progress)) (jsontext.Value, error) {
	b.memory, b.results = memory, make(map[int]budget.Piece, len(b.steps))
	defer b.release(nil)
	b.reports = make([]api.StepReport, len(b.steps))
	for i, step := range b.steps {
		b.reports[i] = api.StepReport{Tool: step.Tool, OutputVar: step.OutputVar, Skipped: true}
		if b.in.Transactional {
			b.noteFailure(i, b.check(ctx, &b.steps[i]))
		}
	}
	for i := range b.steps {
		if b.failed && b.in.Transactional || ctx.Err() != nil || b.size > b.runner.limits().MaxResultBytes {
			break
		}
		start := time.Now()
		b.noteFailure(i, b.runStep(ctx, i))
		b.release(b.steps[i+1:])
		b.reports[i].ExecutionTime = time.Since(start).Milliseconds()
		if progress != nil {
			progress(api.Progress{Progress: float64(i + 1), Total: float64(len(b.steps)), Message: b.steps[i].Tool})
		}
	}
	return b.report(ctx.Err() != nil)
}

// noteFailure puts a step's error, unless that is nil, into its report.
func (b *batch) noteFailure(i int, err error) {
	if err == nil {
		return
	}
	in := &api.Input{Server: b.steps[i].Server, Tool: b.steps[i].Tool, Session: b.in.Session}
	b.failed, b.reports[i].Skipped = true, false
	b.reports[i].Error = b.runner.advise(b.caller, err, api.Batch, in)
}

func (b *batch) newRun(ctx context.Context, step *api.Step) (*toolRun, error) {
	in := &api.Input{Server: step.Server, Tool: step.Tool, Args: step.Args, Session: b.in.Session, Timeout: b.in.Timeout, SkipCheck: b.in.SkipCheck}
	x := &toolRun{runner: b.runner, caller: b.caller, in: in, entry: b.entry.Step(b.caller, in)}
	if err := b.runner.findServer(ctx, b.caller, in); err != nil {
		return nil, x.entry.Refuse(err)
	}
	step.Server = in.Server
	return x, nil
}

// check refuses a step that is sure to fail. Of the arguments that come from
// earlier results, it can judge only the names.
func (b *batch) check(ctx context.Context, step *api.Step) error {
	x, err := b.newRun(ctx, step)
	if err != nil {
		return err
	}
	x.pending = slices.Sorted(maps.Keys(step.ArgsFrom))
	if err := x.check(ctx); err != nil {
		return x.entry.Refuse(err)
	}
	return nil
}

// runStep runs one step, or leaves it skipped if its server's session has died.
func (b *batch) runStep(ctx context.Context, i int) error {
	step, report := &b.steps[i], &b.reports[i]
	x, err := b.newRun(ctx, step)
	if err != nil || b.lost[step.Server] {
		return err
	}
	memory := b.memory.Another()
	defer memory.Close()
	x.request.Memory.Store(memory)
	for _, name := range slices.Sorted(maps.Keys(step.ArgsFrom)) {
		value, err := b.derive(ctx, memory, name, step.ArgsFrom[name])
		if err == nil {
			x.in.Args = api.WithMember(x.in.Args, name, value)
			memory.EndUse()
			err = memory.Admit(int64(len(x.in.Args)), budget.RequestCopies)
		}
		if err != nil {
			return x.entry.Refuse(err)
		}
	}

	b.hold(step.Server)
	x.request.On = b.sessions[step.Server]
	answer, err := x.sendStep(ctx)
	report.Restarted = answer.Restarted
	b.allowed = append(b.allowed, x.allowed...)
	b.sent = b.sent || err == nil || api.AsError(err).Sent
	if answer.Unanswered != upstream.NoneUnanswered {
		b.declined = append(b.declined, strconv.Itoa(i+1))
	}
	if answer.Session != nil {
		b.sessions[step.Server] = answer.Session
	}
	b.lost[step.Server] = lostSession(err)
	b.size += int64(len(answer.Value))
	if limit := b.runner.limits().MaxResultBytes; b.size > limit {
		return api.Errorf(api.ResultTooLarge, "The step ran, but the batch's results are over %d bytes (maxResultBytes)", limit).AfterSending()
	}
	if report.Skipped = false; answer.Value != nil {
		b.results[i] = b.memory.Keep(answer.Value)
	}
	return err
}

// pathFirst matches an expression that starts with a path into one output, and so sees no other.
var pathFirst = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*\.(\w+)(\.\w+|\[\d*\])*\s*(\|[^=]|$)`) })

// outputsFor returns the results so far by outputVar, or just the one that expr
// reads, so that a long chain does not send each result again at every step.
func (b *batch) outputsFor(memory *budget.Account, expr string) (_ jsontext.Value, err error) {
	outputs, path := map[string]jsontext.Value{}, pathFirst().FindStringSubmatch(expr)
	size := 0
	for i, kept := range b.results {
		if r := b.reports[i]; r.OutputVar != "" && r.Error == nil && (path == nil || path[1] == r.OutputVar) {
			if outputs[r.OutputVar], err = memory.Load(kept); err != nil {
				return nil, err
			}
			size += len(outputs[r.OutputVar])
		}
	}
	return marshalAround(memory, outputs, size), nil
}

// marshalAround is [api.Marshal] for a value that holds results of this size, which it copies only once.
func marshalAround[T any](memory *budget.Account, v T, size int) jsontext.Value {
	size += size/2 + 1<<10 // the encoder doubles a buffer that is over three quarters full
	memory.Use(int64(size))
	buf := bytes.NewBuffer(make([]byte, 0, size))
	if err := json.MarshalWrite(buf, v, api.Lenient); err != nil {
		panic(err) // only a fault in the type can cause it
	}
	return buf.Bytes()
}

// derive computes one argument from the results so far.
func (b *batch) derive(ctx context.Context, memory *budget.Account, name, expr string) (jsontext.Value, error) {
	outputs, err := b.outputsFor(memory, expr)
	if err != nil {
		return nil, err
	}
	values, err := jq.Run(ctx, b.runner.workers, memory, expr, outputs, b.runner.limits().MaxRequestBytes)
	var problem string
	switch {
	case err != nil:
		problem = "failed: " + err.Error()
	case len(values) != 1:
		problem = "gave " + strconv.Itoa(len(values)) + " values, not one"
	case values[0].Kind() == 'n':
		problem = "gave null"
	default:
		return values[0], nil
	}
	return nil, api.Invalid(api.ValidationError, api.Violation{Path: "argsFrom/" + name, Message: problem})
}

// report returns the report of the steps, with an error unless they all succeeded.
func (b *batch) report(cancelled bool) (jsontext.Value, error) {
	summary := api.BatchSummary{Total: len(b.reports)}
	var first string
	for i, r := range b.reports {
		switch {
		case r.Skipped:
			summary.Skipped++
		case r.Error == nil:
			summary.Succeeded++
		default:
			summary.Failed++
			first = cmp.Or(first, fmt.Sprintf("; step %d: %s", i+1, r.Error.Message))
		}
	}
	const stepBytes = 100 // about what a step's report takes beside its result
	reports, size := slices.Clone(b.reports), stepBytes*len(b.reports)
	for i, kept := range b.results {
		value, err := b.memory.Load(kept)
		if err != nil {
			return nil, err
		}
		reports[i].Result, size = value, size+len(value)
	}
	data := marshalAround(b.memory, api.BatchReport{Operations: reports, Summary: summary}, size)
	for _, kept := range b.results {
		b.memory.Free(kept)
	}
	b.results = nil
	if summary.Succeeded == summary.Total {
		return data, nil
	}
	err := api.Errorf(api.BatchFailed, "%d of %d steps succeeded%s", summary.Succeeded, summary.Total, first)
	if cancelled {
		err = api.Errorf(api.OperationCancelled, "The batch was cancelled after %d of %d steps succeeded", summary.Succeeded, summary.Total)
	}
	err.Sent = b.sent
	return data, err
}
