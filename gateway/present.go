package gateway

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/jq"
	"mcpgw/gateway/store"
)

// partLastView names the view in which a stored result was last paged.
const partLastView = "view"

// view is how a caller wants a result.
type view struct {
	JQ        string `json:"jq"`
	MaxTokens int    `json:"maxTokens"`
}

func viewOf(in *api.Input) view { return view{in.JQ, in.MaxTokens} }

// values returns the parameters that ask for this view of a stored call.
func (v view) values(id string) api.Values {
	values := api.Values{"id": id}
	if v.JQ != "" {
		values["jq"] = v.JQ
	}
	if v.MaxTokens > 0 {
		values["maxTokens"] = strconv.Itoa(v.MaxTokens)
	}
	return values
}

// part names the view's pages in the store.
func (v view) part() string { return "pages-" + digest(api.Marshal(v)) }

// checkJQ refuses a bad expression before anything runs.
func checkJQ(expr string) error {
	if expr == "" {
		return nil
	}
	if err := jq.Check(expr); err != nil {
		return api.Invalid(api.ValidationError, api.Violation{Path: "jq", Message: err.Error()})
	}
	return nil
}

// present answers with a finished call's result: filtered, and paged if it is too large.
func (g *Gateway) present(ctx context.Context, c *Caller, out *outcome, in *api.Input) (api.Reply, error) {
	reply := api.Reply{Notes: api.Notes{Server: out.Server}}
	v := viewOf(in)
	if out.stored {
		reply.CallID = out.ID
		if in.Page > 0 {
			v = g.completeView(ctx, out, v)
			if found, err := g.storedPage(ctx, c, out, v, in.Page, &reply); found {
				return reply, err
			}
		}
		if err := g.loadResult(ctx, out); err != nil {
			return reply, err
		}
	}
	if out.storeErr != nil {
		reply.StoreError = out.storeErr.Error()
	}
	if reply.Data = out.value; reply.Data == nil {
		return reply, out.failure()
	}

	if v.JQ != "" && out.Error != nil {
		// An expression written for success would hide what went wrong.
		reply.JQError, v.JQ = "not applied, since the call failed", ""
	}
	if v.JQ != "" {
		outputs, err := g.jq.Run(ctx, v.JQ, out.value, g.limits().MaxResultBytes)
		switch {
		case err != nil:
			reply.JQError, v.JQ = g.Mask(err.Error()), ""
		case len(outputs) == 1:
			reply.Data = outputs[0]
		default:
			reply.Data = api.Array(outputs)
		}
	}
	if in.Page == 0 && v.fits(reply.Data, in.KeepMedia) || out.storeErr != nil {
		return reply, out.failure()
	}
	return g.firstCut(ctx, c, out, v, in, reply)
}

func (v view) fits(data jsontext.Value, keepMedia bool) bool {
	size := len(data)
	if v.MaxTokens == 0 || api.Tokens(size) <= v.MaxTokens {
		return true
	}
	if keepMedia && v.JQ == "" {
		size -= mediaBytes(data)
		for _, step := range api.Members(api.Member(data, "operations")) {
			size -= mediaBytes(api.Member(step, "result"))
		}
	}
	return api.Tokens(size) <= v.MaxTokens
}

// mediaBytes returns the size of the images and audio in a tool's result.
func mediaBytes(result jsontext.Value) (size int) {
	for _, raw := range blocksOf(kindTool, result) {
		if b := readBlock(raw); b.kind == "image" || b.kind == "audio" {
			size += len(b.base64)
		}
	}
	return size
}

// completeView fills in what a request for a page left out.
func (g *Gateway) completeView(ctx context.Context, out *outcome, v view) view {
	const fallbackTokens = 5000
	if v.MaxTokens > 0 {
		return v
	}
	last := view{out.JQ, out.MaxTokens}
	if data, _, err := g.store.Read(ctx, out.Ref, partLastView, 0, -1); err == nil {
		_ = json.Unmarshal(data, &last) // else the call's own options stand
	}
	return view{cmp.Or(v.JQ, last.JQ), cmp.Or(last.MaxTokens, fallbackTokens)}
}

// loadResult fetches the result of a stored call that has one.
func (g *Gateway) loadResult(ctx context.Context, out *outcome) (err error) {
	failedWithResult := out.Error != nil && (out.Kind == kindBatch && out.Error.Code != api.OutcomeUnknown ||
		out.Error.Code == api.ToolExecutionFailed && out.Error.Details.Code == nil)
	if out.value != nil || out.Error != nil && !failedWithResult {
		return nil
	}
	out.value, _, err = g.store.Read(ctx, out.Ref, partResult, 0, -1)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return api.Errorf(api.ResultExpired, "Call '%s' ran, but its result is no longer stored", out.ID).AfterSending()
	case err != nil:
		return api.AsError(err).Clone().AfterSending()
	}
	return nil
}

// storedPage answers from pages that were cut before, if they are still there.
func (g *Gateway) storedPage(ctx context.Context, c *Caller, out *outcome, v view, page int, reply *api.Reply) (found bool, err error) {
	room := int64(pageRoom(v.MaxTokens))
	slot, size, err := g.store.Read(ctx, out.Ref, v.part(), int64(page-1)*room, room)
	if err != nil {
		return false, nil
	}
	return true, c.fillPage(reply, out, v, slot, page, pageCount(int(size), int(room)))
}

// firstCut stores a result, cuts it into pages, and answers with one. If the
// store fails, the whole result is the answer, since the call will not run again.
func (g *Gateway) firstCut(ctx context.Context, c *Caller, out *outcome, v view, in *api.Input, reply api.Reply) (api.Reply, error) {
	if !out.stored {
		g.identify(&out.Call, in)
		_, err := g.store.Claim(ctx, &out.Call)
		if err == nil {
			out.stored, reply.CallID = true, out.ID
			out.storeErr = g.store.Write(ctx, &out.Call, partResult, out.value)
		}
		if err = cmp.Or(err, out.storeErr); err != nil {
			out.ID, reply.StoreError = reply.CallID, err.Error()
			return reply, out.failure()
		}
	}

	p := pager{room: pageRoom(v.MaxTokens)}
	switch {
	case v.JQ != "" && reply.Data.Kind() == '"':
		p.writeString(reply.Data)
	case v.JQ != "":
		p.write(string(reply.Data))
	default:
		p.writeResult(out.Kind, reply.Data, func(n int) string { return c.contentURL(out.ID, n) })
	}
	page, pages := max(in.Page, 1), pageCount(len(p.slots), p.room)
	if pages > 1 {
		// Both are caches: without them the pages are cut again from the result.
		_ = g.store.Write(ctx, &out.Call, v.part(), p.slots)
		_ = g.store.Write(ctx, &out.Call, partLastView, api.Marshal(v))
	}
	err := c.fillPage(&reply, out, v, p.slot(page), page, pages)
	return reply, err
}

func (c *Caller) fillPage(reply *api.Reply, out *outcome, v view, slot []byte, page, pages int) error {
	link := func(page int) api.Values {
		values := v.values(out.ID)
		values["page"] = strconv.Itoa(page)
		return values
	}
	if page > pages {
		reply.Data = nil
		return api.Invalid(api.ValidationError, api.Violation{Path: "page", Message: "must be at most " + strconv.Itoa(pages)}).
			Suggest(c.suggest(api.GetCall, link(pages)))
	}
	reply.Data, reply.Truncated = pageData(slot, page, pages), true
	if page < pages {
		reply.Next = c.Base + api.GetCall.Target(link(page+1))
	}
	return out.failure()
}
