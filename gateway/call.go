package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/search"
	"mcpgw/gateway/upstream"
)

// longestCall is how far progress can stretch a call.
const longestCall = 30 * time.Minute

// call is one run of one tool, from its checks to its result. Plain calls,
// stored calls and batch steps all go through it.
type call struct {
	g        *Gateway
	caller   *Caller
	in       *api.Input
	fetched  bool               // it came by GET, so it may write only as a link allows
	progress func(api.Progress) // may be nil
	request  upstream.Request

	timeout time.Duration
	started time.Time
	clock   atomic.Pointer[clock]
	job     atomic.Pointer[job] // once set, it gets the progress
}

// clock ends a context when a call has been silent for too long.
type clock struct {
	timer *time.Timer
	limit time.Time
}

// timed runs one stretch of waiting for the server under the call's timeout.
func (x *call) timed(ctx context.Context, wait func(context.Context) (upstream.Result, error)) (upstream.Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(x.timeout, func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()
	x.clock.Store(&clock{timer, time.Now().Add(max(longestCall, x.timeout))})
	return wait(ctx)
}

func (x *call) onProgress(p api.Progress) {
	if c := x.clock.Load(); c.timer.Stop() {
		c.timer.Reset(min(x.timeout, time.Until(c.limit)))
	}
	report := x.progress
	if j := x.job.Load(); j != nil {
		report = j.report
	}
	if report != nil {
		p.Message = x.g.Mask(p.Message)
		report(p)
	}
}

// send checks the call and makes it. It returns with the result, or with a
// question for [call.answer].
func (x *call) send(ctx context.Context) (upstream.Result, error) {
	return x.settle(x.onTarget(ctx, func(ctx context.Context, t target) (upstream.Result, error) {
		if err := x.prepare(ctx, t); err != nil {
			return upstream.Result{}, err
		}
		if err := t.key.spend(); err != nil {
			return upstream.Result{}, err
		}
		t.binding.keep()
		x.started = time.Now()
		return t.binding.pool.Call(ctx, &x.request)
	}))
}

// check refuses what send would refuse, and sends nothing.
func (x *call) check(ctx context.Context) error {
	_, err := x.onTarget(ctx, func(ctx context.Context, t target) (upstream.Result, error) {
		return upstream.Result{}, x.prepare(ctx, t)
	})
	return err
}

func (x *call) onTarget(ctx context.Context, do func(context.Context, target) (upstream.Result, error)) (upstream.Result, error) {
	return onTarget(x.g, x.caller, x.in.Server, x.in.Session, func(t target) (upstream.Result, error) {
		if x.timeout = x.in.Timeout; x.timeout == 0 {
			x.timeout = t.Timeout
		}
		return x.timed(ctx, func(ctx context.Context) (upstream.Result, error) { return do(ctx, t) })
	})
}

func (x *call) answer(ctx context.Context, q *upstream.Question, action string, content jsontext.Value) (upstream.Result, error) {
	return x.settle(x.timed(ctx, func(ctx context.Context) (upstream.Result, error) {
		return q.Answer(ctx, action, content)
	}))
}

// prepare finds the tool in the running server's catalog, and builds the request.
func (x *call) prepare(ctx context.Context, t target) error {
	cat, err := t.binding.live(ctx)
	if err != nil {
		return err
	}
	tool, err := t.tool(ctx, cat, x.in.Tool)
	if err != nil {
		return err
	}
	if x.fetched && !t.readOnly(tool) {
		if err := x.caller.mayWriteByGet(x.in); err != nil {
			return err
		}
	}
	args, err := tool.arguments(x.in)
	if err != nil {
		return err
	}
	if !x.in.SkipCheck {
		if violations := tool.checker().Check(args); len(violations) > 0 {
			return tool.refuse(violations)
		}
	}
	r := &x.request
	r.Method, r.Name, r.Args, r.Schema = upstream.CallTool, tool.id, args, tool.Schema
	r.Traceparent, r.Progress = x.caller.Traceparent, x.onProgress
	return nil
}

var noArgs = jsontext.Value("{}")

// arguments returns the input's arguments, with those given as text typed by the tool's schema.
func (e *entry) arguments(in *api.Input) (jsontext.Value, error) {
	if len(in.TextArgs) == 0 {
		if len(in.Args) == 0 {
			return noArgs, nil
		}
		return in.Args, nil
	}
	args, violations := e.checker().Type(in.Args, in.TextArgs)
	if len(violations) > 0 {
		return nil, e.refuse(violations)
	}
	return args, nil
}

func (e *entry) refuse(violations []api.Violation) error {
	err := api.Invalid(api.ToolInvalidArgs, violations...)
	err.Details.Params = search.Signature(api.Member(e.raw, "inputSchema"))
	return err
}

// settle turns a tool's own report of failure into an error, and counts the call if it is over.
func (x *call) settle(result upstream.Result, err error) (upstream.Result, error) {
	if err == nil && result.IsError {
		err = api.Errorf(api.ToolExecutionFailed, "Tool '%s' failed%s", x.in.Tool, x.reason(result.Value)).AfterSending()
	}
	if result.Question == nil && !x.started.IsZero() {
		x.g.observe(x.in.Server, err, x.started)
	}
	return result, err
}

// reason quotes the start of a failed result's first text.
func (x *call) reason(result jsontext.Value) string {
	for _, block := range api.Members(api.Member(result, "content")) {
		if reason := strings.TrimSpace(api.Text(api.Member(block, "text"))); reason != "" {
			return fmt.Sprintf(": %.200s", x.g.Mask(reason))
		}
	}
	return ""
}

func (g *Gateway) observe(server string, err error, start time.Time) {
	if g.OnCall == nil {
		return
	}
	var code api.Code
	if err != nil {
		code = api.AsError(err).Code
	}
	g.OnCall(server, code, time.Since(start))
}

// interrupted is the error of a wait that ctx ended before anything was sent.
func interrupted(ctx context.Context, format string, args ...any) *api.Error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return api.Errorf(api.ServerTimeout, format, args...)
	}
	return api.Errorf(api.OperationCancelled, format, args...)
}
