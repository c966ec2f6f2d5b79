package calls

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/catalog"
	"mcpgw/gateway/result"
	"mcpgw/gateway/store"
)

// Exec runs a tool.
func (r *Runner) Exec(ctx context.Context, c *access.Caller, in *api.Input) (api.Reply, error) {
	return r.exec(ctx, &toolRun{runner: r, caller: c, in: in})
}

// ExecByGet runs a tool for a request that may be repeated without its sender
// meaning to. The tool must be read-only, or else allowed by a link and given a call id.
func (r *Runner) ExecByGet(ctx context.Context, c *access.Caller, in *api.Input) (api.Reply, error) {
	return r.exec(ctx, &toolRun{runner: r, caller: c, in: in, byGet: true})
}

func (r *Runner) exec(ctx context.Context, x *toolRun) (api.Reply, error) {
	x.entry = r.History.Tool(x.caller, x.in)
	if err := result.CheckJQ(x.in.JQ); err != nil {
		return api.Reply{}, x.entry.Refuse(err)
	}
	x.request.Interactive = !x.caller.Linked()
	if x.in.CallID != "" || x.in.Wait != nil {
		return r.execStored(ctx, x)
	}
	return r.execPlain(ctx, x)
}

// execPlain runs a call in its request's goroutine. If the server asks a
// question, the call becomes a stored one, so that the caller can answer it.
func (r *Runner) execPlain(ctx context.Context, x *toolRun) (api.Reply, error) {
	c, in := x.caller, x.in
	out := result.Outcome{Call: newRecord(c, result.KindTool, in, x.entry.Started())}
	if err := r.findServer(ctx, c, in); err != nil {
		return api.Reply{}, x.entry.Refuse(err)
	}
	x.entry.Start()
	defer x.entry.Leave()
	x.progress = c.Progress
	answer, err := x.send(ctx)
	out.Server, out.Steps = in.Server, x.allowed
	if len(in.TextArgs) > 0 && x.request.Args != nil {
		x.entry.SetArguments(x.request.Args)
	}
	in.Args, in.TextArgs = x.request.Args, nil // for the fingerprint, if the call comes to be stored
	for err == nil && answer.Question != nil {
		record, asked := out.Call, answer
		r.identify(c, &record, in)
		w, _, storeErr := r.startJob(ctx, c, x.entry, record, func(ctx context.Context, j *job) (jsontext.Value, error) {
			x.handTo(j)
			return j.converse(ctx, x, asked, nil)
		})
		if storeErr == nil {
			return w.await(ctx, in, time.Time{})
		}
		out.QuestionError = r.declineUnstored(in.Server, storeErr)
		answer, err = x.answer(ctx, answer.Question, "decline", nil)
	}
	out.QuestionError = cmp.Or(out.QuestionError, questionError(answer.Unanswered, c))
	out.Restarted = answer.Restarted
	out.End(answer.Value, err)
	return r.presentPlain(ctx, c, x.entry, &out, in)
}

// execStored runs a call that outlives its request.
func (r *Runner) execStored(ctx context.Context, x *toolRun) (api.Reply, error) {
	c, in := x.caller, x.in
	deadline := deadlineOf(in)
	var spelling string
	if in.CallID != "" && (in.Server == "" || len(in.TextArgs) > 0) {
		// Normalizing needs the server, which may be gone by the time that a call is
		// repeated. So a repeat that is written the same way is recognized as it is.
		spelling = fingerprint(c, in)
		c.Memory.EndUse()
		prior, _ := r.store.Call(ctx, refOf(c, in.CallID))
		if prior != nil && prior.Spelling == spelling && sameOrigin(prior.Origin, r.origin(c, prior.Server, nil)) {
			if reply, err := r.watch(c, in.CallID).await(ctx, in, deadline); !api.Is(err, api.CallNotFound) {
				return reply, err
			}
		}
	}
	if err := r.normalize(ctx, c, in, deadline); err != nil {
		return api.Reply{Notes: api.Notes{Server: in.Server}}, x.entry.Refuse(err)
	}
	if err := x.prepay(ctx); err != nil {
		return api.Reply{Notes: api.Notes{Server: in.Server}}, x.entry.Refuse(err)
	}
	record := newRecord(c, result.KindTool, in, x.entry.Started())
	record.Spelling = spelling
	return r.runOnce(ctx, c, x.entry, record, in, deadline, func(ctx context.Context, j *job) (jsontext.Value, error) {
		x.handTo(j)
		answer, err := x.send(ctx)
		if x.prepaid && x.entry.Dispatched.IsZero() {
			c.Refund()
		}
		j.note(func(out *result.Outcome) { out.Steps = x.allowed })
		return j.converse(ctx, x, answer, err)
	})
}

// prepay counts a call against its key's rate before it takes an id. A repeat is free.
func (x *toolRun) prepay(ctx context.Context) error {
	if !x.caller.HasRateLimit() {
		return nil
	}
	if x.in.CallID != "" {
		if _, err := x.runner.store.Call(ctx, refOf(x.caller, x.in.CallID)); !errors.Is(err, store.ErrNotFound) {
			return nil // the claim meets the same call, or the same failure
		}
	}
	err := x.caller.Spend()
	x.prepaid = err == nil
	return err
}

// findServer fills in the server of a tool that was named alone.
func (r *Runner) findServer(ctx context.Context, c *access.Caller, in *api.Input) error {
	if in.Server != "" {
		return nil
	}
	if in.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(in.Timeout, catalog.SurveyWait))
		defer cancel()
	}
	match, err := r.servers.Locate(ctx, c, in.Tool)
	in.Server = match.Server
	return err
}

// normalize names the server and types the text arguments, so that a call has
// the same fingerprint however it was written.
func (r *Runner) normalize(ctx context.Context, c *access.Caller, in *api.Input, deadline time.Time) error {
	typeArgs := func(tool *catalog.Entry) error {
		args, err := arguments(tool, in)
		if err == nil {
			in.Args, in.TextArgs = args, nil
		}
		return err
	}
	// Most calls need not wait for a server here, and so are spared the timers below.
	if in.Server != "" {
		if len(in.TextArgs) == 0 {
			return nil
		}
		if tool := r.servers.ToolAtHand(c, in); tool != nil && typeArgs(tool) == nil {
			return nil
		}
	}
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(deadline), catalog.SurveyWait))
		defer cancel()
	}
	if err := r.findServer(ctx, c, in); err != nil || len(in.TextArgs) == 0 {
		return err
	}
	return r.servers.WithTool(ctx, c, in, typeArgs)
}
