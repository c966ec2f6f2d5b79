package result

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/api/text"
	"mcpgw/gateway/access"
)

// mediaCost is what an image, audio or blob counts for on a page: the bytes of a line that says where it is.
const mediaCost = 100

// renderCopies is how many copies of a result its text form takes, with the answer that holds it.
const renderCopies = 3

func render(c *access.Caller, out *Outcome) text.Document {
	c.Memory.Use(renderCopies * int64(len(out.Value)))
	return Render(out.Kind, out.Value)
}

func sizeOf(values []jsontext.Value) (size int64) {
	for _, v := range values {
		size += int64(len(v))
	}
	return size
}

// Render returns the text form of the result of a call of this kind.
func Render(kind string, value jsontext.Value) text.Document {
	switch kind {
	case KindResource:
		return text.Resource(value)
	case KindPrompt:
		return text.Prompt(value)
	case KindBatch:
		return text.Batch(value)
	case KindScript:
		return text.Script(value)
	}
	return text.ToolResult(value)
}

// asText answers with the result's content, or with a page of that.
func (x *presentation) asText(ctx context.Context) error {
	x.view.MaxTokens = cmp.Or(x.view.MaxTokens, api.DefaultMaxTokens)
	room := max(x.view.MaxTokens*api.BytesPerToken, minPageBytes)
	if quoted := x.quoted(room); quoted != nil {
		x.caller.Memory.Use(int64(len(quoted))) // for the answer that holds it
		x.reply.Result = &api.TextResult{Quoted: quoted}
		return nil
	}
	whole := render(x.caller, x.out)
	shown := &api.TextResult{Parts: whole.Parts}
	x.reply.Result = shown
	if x.view.JQ != "" {
		outputs, ok := x.filter(ctx, whole.Data)
		x.caller.Memory.Use(renderCopies * sizeOf(outputs))
		found := slices.ContainsFunc(outputs, func(v jsontext.Value) bool { return v.Kind() != 'n' })
		switch {
		case x.out.Error != nil:
		case found:
			shown.Parts = text.Filtered(outputs).Parts
		default:
			// The filter was probably a wrong guess, so keep the result for a better one.
			if x.reply.JQError = "failed: " + x.reply.JQError; ok {
				x.reply.JQError = "found nothing"
			}
			if x.stored() {
				shown.Parts, shown.Shape = text.Filtered(outputs).Parts, text.Shape(whole.Data())
				shown.Refilter = x.caller.Step(api.GetCall, api.Values{"id": x.out.ID, "jq": "EXPR"})
			}
		}
	}

	pages := cutText(shown.Parts, room)
	count, size := 0, 0
	for parts := range pages {
		count++
		for _, part := range parts {
			size += len(part.Text)
		}
	}
	if count == 1 && x.in.Page <= 1 {
		if !x.caller.IsClient() && slices.ContainsFunc(shown.Parts, isMedia) {
			x.stored() // the reader gets a URL in the place of each
		}
		return nil
	}
	if !x.stored() {
		return nil
	}
	shape := text.Shape(whole.Data())
	return x.showNewPages(ctx, count, size, func(yield func([]byte) bool) {
		for parts := range pages {
			if !yield(api.Marshal(textPage{withoutData(parts), shape})) {
				return
			}
		}
	})
}

// quoted returns the value for [api.TextResult.Quoted], if the reader is to get a tool's whole text and nothing else.
func (x *presentation) quoted(room int) jsontext.Value {
	whole := x.view.JQ == "" && x.in.Page <= 1 && len(x.out.Value) <= room
	if !x.caller.IsMCP() || !whole || x.out.Kind != KindTool || x.out.Error != nil {
		return nil
	}
	return text.Quoted(x.out.Value)
}

func isMedia(p api.Part) bool { return p.Media != nil }

// textPage is a page as it is stored. The data of its media stays in the result.
type textPage struct {
	Parts []api.Part `json:"parts"`
	Shape string     `json:"shape,omitzero"`
}

func withoutData(parts []api.Part) []api.Part {
	for _, part := range parts {
		if isMedia(part) {
			part.Media.Data = nil
		}
	}
	return parts
}

func (x *presentation) showTextPage(ctx context.Context, data []byte, n, pages int) error {
	var page textPage
	if err := json.Unmarshal(data, &page); err != nil {
		return api.Errorf(api.StoreUnavailable, "A stored page is damaged: %v", err).AfterSending()
	}
	if x.caller.IsClient() && slices.ContainsFunc(page.Parts, isMedia) {
		if err := x.Load(ctx, x.caller, x.out); err != nil {
			return err
		}
		blocks := render(x.caller, x.out).Blocks
		for _, part := range page.Parts {
			if isMedia(part) {
				part.Media.Data, _ = blocks[part.Media.Block].Decode() // it would not be media if this failed
			}
		}
	}
	x.reply.Result = &api.TextResult{Parts: page.Parts, Page: n, Pages: pages, Shape: page.Shape}
	return nil
}

// cutText divides parts into pages of at most room bytes. There is always one.
func cutText(parts []api.Part, room int) iter.Seq[[]api.Part] {
	return func(yield func([]api.Part) bool) {
		var page []api.Part
		left, wanted := room, true
		turn := func() { wanted, page, left = wanted && yield(page), nil, room }
		for _, part := range parts {
			if isMedia(part) {
				if left < mediaCost && page != nil {
					turn()
				}
				page, left = append(page, part), max(0, left-mediaCost)
				continue
			}
			rest := part.Text
			for wanted && len(rest) > left {
				if n := pageEnd(rest, left); n > 0 {
					page, rest = append(page, api.Part{Text: rest[:n]}), rest[n:]
				}
				turn()
			}
			page, left = append(page, api.Part{Text: rest}), left-len(rest)
		}
		turn()
	}
}

// pageEnd returns where to cut a text that is longer than limit: after a line
// that ends near the limit, or else between two characters.
func pageEnd(text string, limit int) int {
	near := limit - limit/8
	if i := strings.LastIndexByte(text[near:limit], '\n'); i >= 0 {
		return near + i + 1
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return limit
}
