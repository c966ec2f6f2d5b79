package result

import (
	"cmp"
	"context"
	"strconv"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
	"mcpgw/gateway/jq"
)

// lastViewPart is the name under which the store keeps the view that a result was last paged in.
const lastViewPart = "view"

// View is how a caller wants a result.
type View struct {
	JQ        string `json:"jq"`
	MaxTokens int    `json:"maxTokens"`
	Text      bool   `json:"text,omitzero"`
}

// ViewOf returns the view that a request asks for.
func ViewOf(in *api.Input) View { return View{in.JQ, in.MaxTokens, in.Format == api.FormatText} }

// Values returns the parameters that ask for this view of a stored call.
func (v View) Values(id string) api.Values {
	values := api.Values{"id": id}
	if v.JQ != "" {
		values["jq"] = v.JQ
	}
	if v.MaxTokens > 0 {
		values["maxTokens"] = strconv.Itoa(v.MaxTokens)
	}
	return values
}

// CheckJQ refuses a bad expression, so that no call runs for nothing.
func CheckJQ(expr string) error {
	if expr == "" {
		return nil
	}
	if err := jq.Check(expr); err != nil {
		return api.Invalid(api.ValidationError, api.Violation{Path: "jq", Message: err.Error()})
	}
	return nil
}

// completeView fills in what a request for a page left out: from the view that
// the result was last paged in, or else from the call's own options.
func (p *Presenter) completeView(ctx context.Context, out *Outcome, v View) View {
	if v.MaxTokens > 0 {
		return v
	}
	last := View{out.JQ, out.MaxTokens, v.Text}
	if data, _, err := p.Store.Read(ctx, out.Ref, lastViewPart, 0, -1); err == nil {
		var stored View
		if json.Unmarshal(data, &stored) == nil {
			last = stored
		}
	}
	if last.Text != v.Text {
		last.JQ = "" // it was written for the other format's data
	}
	return View{cmp.Or(v.JQ, last.JQ), cmp.Or(last.MaxTokens, api.DefaultMaxTokens), v.Text}
}
