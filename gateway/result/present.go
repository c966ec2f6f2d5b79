package result

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/jq"
)

// Present answers with a finished call's result, in the view that in asks for.
// If the answer must refer to a result that is not in the store, Present calls
// save, which sets out.Stored or out.StoreErr. The call will not run again, so
// if the store fails the answer is the whole result.
func (p *Presenter) Present(ctx context.Context, c *access.Caller, out *Outcome, in *api.Input, save func()) (api.Reply, error) {
	x := presentation{Presenter: p, caller: c, out: out, in: in, view: ViewOf(in), save: save}
	err := x.present(ctx)
	if x.reply.Server = out.Server; out.Stored {
		x.reply.CallID = out.ID
	}
	x.reply.QuestionError, x.reply.Restarted = out.QuestionError, out.Restarted
	if out.StoreErr != nil {
		x.reply.StoreError = out.StoreErr.Error()
	}
	if err == nil {
		err = out.Failure()
	}
	return x.reply, err
}

// presentation is the state of one call of Present.
type presentation struct {
	*Presenter
	caller *access.Caller
	out    *Outcome
	in     *api.Input
	view   View
	save   func()
	reply  api.Reply
}

func (x *presentation) present(ctx context.Context) error {
	if x.out.Stored && x.in.Page > 0 {
		x.view = x.completeView(ctx, x.out, x.view)
		if page, pages, err := x.readPage(ctx); err == nil {
			return x.showPage(ctx, page, pages)
		}
	}
	if !x.out.Stored && x.view.MaxTokens > 0 {
		x.out.MoveDetails()
	}
	err := x.Load(ctx, x.caller, x.out)
	switch {
	case x.out.ResultIsDetails && api.Is(err, api.ResultExpired):
		return nil // the error still has their start
	case err != nil:
		return err
	case x.out.Value == nil, x.out.ResultIsDetails && !x.pagesDetails():
		return nil
	case x.view.Text:
		return x.asText(ctx)
	}
	return x.asJSON(ctx)
}

// stored makes sure that the store has the result, and reports whether it does.
func (x *presentation) stored() bool {
	if !x.out.Stored && x.out.StoreErr == nil {
		x.save()
	}
	return x.out.StoreErr == nil
}

// filter runs the view's jq expression, if it has one. If it cannot, it says why
// in the reply and takes the expression out of the view.
func (x *presentation) filter(ctx context.Context, input func() jsontext.Value) (outputs []jsontext.Value, ok bool) {
	if x.view.JQ == "" {
		return nil, false
	}
	if x.out.Error != nil {
		// An expression written for success would hide what went wrong.
		x.reply.JQError, x.view.JQ = "not applied, since the call failed", ""
		return nil, false
	}
	cfg := x.Config()
	outputs, err := jq.Run(ctx, x.Workers, x.caller.Memory, x.view.JQ, input(), cfg.Gateway.Limits.MaxResultBytes)
	if err != nil {
		x.reply.JQError, x.view.JQ = cfg.Secrets.Mask(err.Error()), ""
	}
	return outputs, err == nil
}
