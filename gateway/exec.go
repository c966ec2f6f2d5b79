package gateway

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/upstream"
)

// Exec runs a tool.
func (g *Gateway) Exec(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.exec(ctx, &call{g: g, caller: c, in: in})
}

// ExecByGet runs a tool for a request that may be repeated without its sender
// meaning to: one that is read-only, or one that a link allows, under a call id.
func (g *Gateway) ExecByGet(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.exec(ctx, &call{g: g, caller: c, in: in, fetched: true})
}

func (g *Gateway) exec(ctx context.Context, x *call) (reply api.Reply, err error) {
	c, in := x.caller, x.in
	if err := checkJQ(in.JQ); err != nil {
		return reply, err
	}
	x.request.Interactive = !c.Linked()
	if in.CallID != "" || in.Wait != nil {
		return g.execStored(ctx, x)
	}

	out := outcome{Call: c.newRecord(kindTool, in)}
	if err := g.resolve(ctx, c, in); err != nil {
		return reply, err
	}
	out.Server, x.progress = in.Server, c.Progress
	result, err := x.send(ctx)
	in.Args, in.TextArgs = x.request.Args, nil // spelled out, in case the call comes to be stored
	for err == nil && result.Question != nil {
		if j := g.hold(ctx, x, out.Call, result); j != nil {
			return g.await(ctx, c, j.ref, j, in, time.Time{})
		}
		result, err = x.answer(ctx, result.Question, "decline", nil)
	}
	out.end(result.Value, err)
	if reply, err = g.present(ctx, c, &out, in); reply.CallID == "" && !api.Is(err, api.ServerNotFound) {
		c.key.recent.add(&out.Call)
	}
	return reply, err
}

// resolve fills in the server of a tool that was named alone.
func (g *Gateway) resolve(ctx context.Context, c *Caller, in *api.Input) (err error) {
	if in.Server == "" {
		in.Server, _, err = g.locate(ctx, c, in.Tool)
	}
	return err
}

// hold hands a plain call that met a question over to a job. It returns nil if
// the store cannot take it.
func (g *Gateway) hold(ctx context.Context, x *call, record record, asked upstream.Result) *job {
	g.identify(&record, x.in)
	j, _, err := g.claim(ctx, record)
	if err != nil {
		g.opts.Logger.Warn("declining a server's question, since the call cannot be stored", "server", record.Server, "error", err)
		return nil
	}
	x.job.Store(j)
	g.launch(j, x.in, func(ctx context.Context) (jsontext.Value, error) { return j.converse(ctx, x, asked, nil) })
	return j
}

// execStored runs a call that outlives its request.
func (g *Gateway) execStored(ctx context.Context, x *call) (api.Reply, error) {
	c, in := x.caller, x.in
	deadline := deadlineOf(in)
	var spelling string
	if in.CallID != "" && (in.Server == "" || len(in.TextArgs) > 0) {
		// Spelling out needs the server, which may be gone by the time a call is repeated.
		spelling = fingerprint(in)
		prior, _ := g.store.Call(ctx, c.ref(in.CallID))
		if prior != nil && prior.Spelling == spelling && sameOrigin(prior.Origin, g.origin(prior.Server, nil)) {
			if reply, err := g.await(ctx, c, prior.Ref, nil, in, deadline); !api.Is(err, api.CallNotFound) {
				return reply, err
			}
		}
	}
	if err := g.spellOut(ctx, c, in, deadline); err != nil {
		return api.Reply{Notes: api.Notes{Server: in.Server}}, err
	}
	record := c.newRecord(kindTool, in)
	record.Spelling = spelling
	return g.once(ctx, c, record, in, deadline, func(ctx context.Context, j *job) (jsontext.Value, error) {
		x.job.Store(j)
		result, err := x.send(ctx)
		return j.converse(ctx, x, result, err)
	})
}

// spellOut names the server and types the text arguments, so that the same
// call is known again however it was written.
func (g *Gateway) spellOut(ctx context.Context, c *Caller, in *api.Input, deadline time.Time) error {
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(deadline), surveyWait))
		defer cancel()
	}
	if err := g.resolve(ctx, c, in); err != nil || len(in.TextArgs) == 0 {
		return err
	}
	_, err := g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		cat, err := t.binding.listed(ctx)
		if err != nil {
			return api.Reply{}, err
		}
		tool, err := t.tool(ctx, cat, in.Tool)
		if err != nil {
			return api.Reply{}, err
		}
		in.Args, err = tool.arguments(in)
		in.TextArgs = nil
		return api.Reply{}, err
	})
	return err
}
