package calls

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/history"
	"mcpgw/gateway/result"
)

// A group is a batch or a script: one request that makes several calls.
type group interface {
	// run makes the calls, and returns their report.
	run(ctx context.Context, memory *budget.Account, progress func(api.Progress)) (jsontext.Value, error)
	// describe notes in the outcome what the calls were allowed, and what happened to them.
	describe(*result.Outcome)
}

// runGroup runs g in its request's goroutine, or as a job if it may have to outlive the request.
func (r *Runner) runGroup(ctx context.Context, c *access.Caller, in *api.Input, entry *history.Call, out *result.Outcome, g group) (api.Reply, error) {
	if in.CallID != "" || in.Wait != nil {
		return r.runOnce(ctx, c, entry, out.Call, in, deadlineOf(in), func(ctx context.Context, j *job) (jsontext.Value, error) {
			report, err := g.run(ctx, j.memory, j.report)
			j.change(g.describe)
			return report, err
		})
	}
	entry.Start()
	defer entry.Leave()
	out.End(g.run(ctx, c.Memory, c.Progress))
	g.describe(out)
	return r.presentPlain(ctx, c, entry, out, in)
}
