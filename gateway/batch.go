package gateway

import (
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
	"mcpgw/gateway/upstream"
)

const (
	// maxDerived bounds a step's argsFrom, each of which copies the arguments and runs jq.
	maxDerived = 64
	// maxViolations bounds the faults that one refusal lists.
	maxViolations = 200
)

// Batch runs several tools in order.
func (g *Gateway) Batch(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	steps, err := g.readSteps(in)
	if err == nil {
		err = checkJQ(in.JQ)
	}
	if err != nil {
		return api.Reply{}, err
	}
	b := &batch{g: g, caller: c, in: in, steps: steps}
	out := outcome{Call: c.newRecord(kindBatch, in)}
	out.Tool = "(batch)"
	if in.CallID != "" {
		return g.once(ctx, c, out.Call, in, time.Time{}, func(ctx context.Context, j *job) (jsontext.Value, error) {
			return b.run(ctx, j.report)
		})
	}
	out.end(b.run(ctx, c.Progress))
	reply, err := g.present(ctx, c, &out, in)
	if reply.CallID == "" {
		c.key.recent.add(&out.Call)
	}
	return reply, err
}

// readSteps decodes the steps, and reports every fault that needs no server to find.
func (g *Gateway) readSteps(in *api.Input) ([]api.Step, error) {
	var steps []api.Step
	var violations []api.Violation
	refuse := func(field, format string, args ...any) {
		if len(violations) < maxViolations {
			violations = append(violations, api.Violation{Path: fmt.Sprintf("operations/%d%.200s", len(steps), field), Message: fmt.Sprintf(format, args...)})
		}
	}
	for _, raw := range api.Members(in.Steps) {
		if most := g.limits().MaxBatch; len(steps) == most {
			return nil, api.Errorf(api.RequestTooLarge, "A batch has at most %d steps (maxBatch)", most)
		}
		step := readStep(raw, refuse)
		if step.OutputVar != "" && slices.ContainsFunc(steps, func(s api.Step) bool { return s.OutputVar == step.OutputVar }) {
			refuse("/outputVar", "is used by an earlier step")
		}
		step.Server = cmp.Or(step.Server, in.Server)
		steps = append(steps, step)
	}
	if len(steps) == 0 {
		violations = append(violations, api.Violation{Path: "operations", Message: "must have at least one step"})
	}
	if violations != nil {
		return nil, api.Invalid(api.ValidationError, violations...)
	}
	return steps, nil
}

func readStep(raw jsontext.Value, refuse func(field, format string, args ...any)) (step api.Step) {
	if raw.Kind() != '{' {
		refuse("", "must be an object")
		return step
	}
	texts := map[string]*string{"server": &step.Server, "tool": &step.Tool, "outputVar": &step.OutputVar}
	for name, value := range api.Members(raw) {
		switch field := "/" + name; {
		case texts[name] != nil:
			if json.Unmarshal(value, texts[name]) != nil {
				refuse(field, "must be a string")
			}
		case name == "argsFrom":
			if json.Unmarshal(value, &step.ArgsFrom) != nil {
				refuse(field, "must be an object of jq expressions")
			}
		case name != "args":
			refuse(field, "is not one of server, tool, args, argsFrom and outputVar")
		case value.Kind() == '{':
			step.Args = value
		case value.Kind() != 'n':
			refuse(field, "must be a JSON object")
		}
	}
	if step.Tool == "" {
		refuse("/tool", "is required")
	}
	if len(step.ArgsFrom) > maxDerived {
		refuse("/argsFrom", "must have at most %d arguments", maxDerived)
		return step
	}
	for _, name := range slices.Sorted(maps.Keys(step.ArgsFrom)) {
		if err := checkJQ(cmp.Or(step.ArgsFrom[name], " ")); err != nil {
			refuse("/argsFrom/"+name, "%s", api.AsError(err).Details.Violations[0].Message)
		} else if api.Member(step.Args, name) != nil {
			refuse("/argsFrom/"+name, "is in args too")
		}
	}
	return step
}

// batch is the state of one run.
type batch struct {
	g      *Gateway
	caller *Caller
	in     *api.Input
	steps  []api.Step

	reports  []api.StepReport
	sessions map[string]*upstream.Session // by server, once a step has run there
	lost     map[string]bool              // the servers whose session died
	size     int64                        // of the results so far
	sent     bool
}

func (b *batch) run(ctx context.Context, progress func(api.Progress)) (jsontext.Value, error) {
	b.sessions, b.lost = map[string]*upstream.Session{}, map[string]bool{}
	b.reports = collect(b.steps, func(s api.Step) api.StepReport {
		return api.StepReport{Tool: s.Tool, OutputVar: s.OutputVar, Skipped: true}
	})
	failed := false
	for i := range b.steps {
		if b.in.Transactional {
			if err := b.check(ctx, &b.steps[i]); err != nil {
				failed = b.fail(i, err)
			}
		}
	}
	for i := range b.steps {
		if failed && b.in.Transactional || ctx.Err() != nil || b.size > b.g.limits().MaxResultBytes {
			break
		}
		start := time.Now()
		if err := b.step(ctx, i); err != nil {
			failed = b.fail(i, err)
		}
		b.reports[i].ExecutionTime = time.Since(start).Milliseconds()
		if progress != nil {
			progress(api.Progress{Progress: float64(i + 1), Total: float64(len(b.steps)), Message: b.steps[i].Tool})
		}
	}
	return b.report()
}

func (b *batch) fail(i int, err error) bool {
	b.reports[i].Skipped, b.reports[i].Error = false, b.g.Advise(b.caller, err, api.Batch, &api.Input{Server: b.steps[i].Server, Tool: b.steps[i].Tool, Session: b.in.Session})
	return true
}

func (b *batch) call(ctx context.Context, step *api.Step) (*call, error) {
	in := &api.Input{Server: step.Server, Tool: step.Tool, Args: step.Args, Session: b.in.Session, Timeout: b.in.Timeout}
	err := b.g.resolve(ctx, b.caller, in)
	step.Server = in.Server
	return &call{g: b.g, caller: b.caller, in: in}, err
}

// check refuses a step that is sure to fail. Of arguments that come from
// earlier results it can say nothing yet.
func (b *batch) check(ctx context.Context, step *api.Step) error {
	x, err := b.call(ctx, step)
	if err != nil {
		return err
	}
	err = x.check(ctx)
	if e := api.AsError(err); e != nil && e.Code == api.ToolInvalidArgs && len(step.ArgsFrom) > 0 {
		certain := slices.DeleteFunc(e.Details.Violations, func(v api.Violation) bool {
			_, pending := step.ArgsFrom[jsontext.Pointer(v.Path).LastToken()]
			return v.Path == "" || pending && jsontext.Pointer(v.Path).Parent() == ""
		})
		if len(certain) == 0 {
			return nil
		}
		refusal := api.Invalid(e.Code, certain...)
		refusal.Details.Params = e.Details.Params
		return refusal
	}
	return err
}

// step runs one step, or leaves it skipped if its server's session has died.
func (b *batch) step(ctx context.Context, i int) error {
	step, report := &b.steps[i], &b.reports[i]
	x, err := b.call(ctx, step)
	if err != nil || b.lost[step.Server] {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(step.ArgsFrom)) {
		value, err := b.derive(ctx, name, step.ArgsFrom[name])
		if err != nil {
			return err
		}
		x.in.Args = api.WithMember(x.in.Args, name, value)
	}

	x.request.On = b.sessions[step.Server]
	result, err := x.send(ctx)
	if result.Session != nil {
		b.sessions[step.Server], b.sent = result.Session, true
	}
	b.lost[step.Server] = api.Is(err, api.OutcomeUnknown) || api.Is(err, api.SessionLost)
	if b.size += int64(len(result.Value)); b.size > b.g.limits().MaxResultBytes {
		return api.Errorf(api.ResultTooLarge, "The step ran, but the batch's results are over %d bytes (maxResultBytes)", b.g.limits().MaxResultBytes).AfterSending()
	}
	report.Skipped, report.Result = false, result.Value
	return err
}

// pathFirst matches an expression that starts with a path into one output, and so sees no other.
var pathFirst = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*\.(\w+)(\.\w+|\[\d*\])*\s*(\|[^=]|$)`) })

// outputsFor returns the results so far by outputVar, or just the one that expr
// reads, so that a long chain does not send each result again at every step.
func (b *batch) outputsFor(expr string) jsontext.Value {
	outputs, path := map[string]jsontext.Value{}, pathFirst().FindStringSubmatch(expr)
	for _, r := range b.reports {
		if r.OutputVar != "" && r.Result != nil && r.Error == nil && (path == nil || path[1] == r.OutputVar) {
			outputs[r.OutputVar] = r.Result
		}
	}
	return api.Marshal(outputs)
}

// derive computes one argument from the results so far.
func (b *batch) derive(ctx context.Context, name, expr string) (jsontext.Value, error) {
	values, err := b.g.jq.Run(ctx, expr, b.outputsFor(expr), b.g.limits().MaxRequestBytes)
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

func (b *batch) report() (jsontext.Value, error) {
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
	data := api.Marshal(api.BatchReport{Operations: b.reports, Summary: summary})
	if summary.Succeeded == summary.Total {
		return data, nil
	}
	err := api.Errorf(api.BatchFailed, "%d of %d steps succeeded%s", summary.Succeeded, summary.Total, first)
	err.Sent = b.sent
	return data, err
}
