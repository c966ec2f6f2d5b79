package calls

import (
	"context"
	"slices"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/result"
	"mcpgw/gateway/store"
)

// mayRead refuses a stored call to a caller that could not make it now.
func (r *Runner) mayRead(ctx context.Context, c *access.Caller, out *result.Outcome) error {
	c, err := r.servers.Keys().Recheck(c)
	if err != nil {
		return api.AsError(err).AfterSending()
	}
	if !out.Stored {
		return nil // it was refused with nothing sent, so it has no result
	}
	steps, err := r.stepsOf(ctx, c, out)
	if err != nil {
		return err
	}
	denied := out.Server != "" && !c.Reaches(out.Server) ||
		(out.Kind == result.KindResource || out.Kind == result.KindPrompt) && c.ToolsOnly() ||
		slices.ContainsFunc(steps, func(s store.Step) bool { return !r.mayRun(ctx, c, s) })
	if denied {
		return api.Errorf(api.PermissionDenied, "The key may no longer make call '%s'", out.ID).AfterSending()
	}
	return nil
}

func (r *Runner) mayRun(ctx context.Context, c *access.Caller, s store.Step) bool {
	if s.Tool == "" && s.Server != "" { // a script read a stored resource or prompt
		return c.Reaches(s.Server) && !c.ToolsOnly()
	}
	if s.Server != "" {
		return r.servers.MayRun(ctx, c, s.Server, s.Tool, s.ReadOnly)
	}
	_, err := r.servers.Locate(ctx, c, s.Tool)
	return err == nil || api.Is(err, api.ToolAmbiguous)
}

// stepsOf returns the tools that a call ran. A record of format 1 does not list
// them, and nor does one whose gateway was lost. A batch's report then names the
// tools but not their servers, so a limited caller needs each on some server.
func (r *Runner) stepsOf(ctx context.Context, c *access.Caller, out *result.Outcome) (steps []store.Step, err error) {
	switch {
	case out.Steps != nil:
		return out.Steps, nil
	case out.Kind == result.KindTool:
		return []store.Step{{Server: out.Server, Tool: out.Tool}}, nil
	case out.Kind != result.KindBatch || c.Unlimited():
		return nil, nil
	}
	loaded := *out
	defer c.Memory.EndUse() // checking the steps may wait for their servers
	err = r.presenter.Load(ctx, c, &loaded)
	for _, step := range api.Members(api.Member(loaded.Value, "operations")) {
		if api.Member(step, "result") != nil {
			steps = append(steps, store.Step{Tool: api.Text(api.Member(step, "tool"))})
		}
	}
	return steps, err
}
