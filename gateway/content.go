package gateway

import (
	"context"
	"encoding/base64"
	"strconv"
	"strings"

	"mcpgw/api"
)

func (c *Caller) contentURL(id string, n int) string {
	return c.Base + api.GetCall.Target(api.Values{"id": id}) + "/content/" + strconv.Itoa(n)
}

// Content returns the image or blob that is block n of a stored result, counted
// from 0, with the type that the server gave it.
func (g *Gateway) Content(ctx context.Context, c *Caller, id string, n int) (data []byte, mimeType string, err error) {
	out, _, err := g.watch(c, id).look(ctx)
	if err == nil {
		err = c.stillAllowed(&out)
	}
	if err == nil && out.State.Over() {
		err = g.loadResult(ctx, &out)
	}
	if err != nil {
		return nil, "", err
	}
	var b block
	if blocks := blocksOf(out.Kind, out.value); n >= 0 && n < len(blocks) {
		b = readBlock(blocks[n])
	}
	if b.base64 == nil {
		return nil, "", api.Errorf(api.NotFound, "Call '%s' has no image or blob at %d", id, n).Suggest(c.suggest(api.GetCall, api.Values{"id": id}))
	}
	if data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(api.Text(b.base64), "=\r\n")); err != nil {
		return nil, "", api.Errorf(api.ServerError, "Server '%s' sent a block that is not base64: %v", out.Server, err)
	}
	return data, b.mimeType, nil
}
