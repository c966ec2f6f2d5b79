package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/api/client"
)

// pieceSize is how much of an envelope is quoted at a time.
const pieceSize = 64 << 10

// standIn is what mcp-go gets in place of a large envelope, of which it would make
// several copies. It never leaves the process, so no other text holds it.
var standIn = sync.OnceValue(rand.Text)

// call is what a transport and a tool's handler hand each other, past mcp-go.
type call struct {
	gateway   *client.Client
	arguments []byte
	envelope  []byte // if it is large
}

type callKey struct{}

func withCall(ctx context.Context, gateway *client.Client, m message) context.Context {
	return context.WithValue(ctx, callKey{}, &call{gateway: gateway, arguments: m.arguments})
}

// callOf returns nil outside a request.
func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

func (c *call) run(ctx context.Context, op *api.Operation, req mcp.CallToolRequest) client.Answer {
	values, err := bind(op, c.arguments)
	if err != nil {
		return client.Failure(err)
	}
	return c.gateway.Do(ctx, op, values, reporter(ctx, req.Params.Meta))
}

// result returns the answer for mcp-go to encode. That must then go through write.
func (c *call) result(op *api.Operation, answer client.Answer) *mcp.CallToolResult {
	envelope, media := bytes.TrimSpace(answer.Body), []mcp.Content(nil)
	if carriesMedia(op) {
		envelope, media = lift(envelope)
	}
	if len(envelope) > pieceSize {
		c.envelope, envelope = envelope, []byte(standIn())
	}
	return &mcp.CallToolResult{
		Content: append([]mcp.Content{mcp.NewTextContent(string(envelope))}, media...),
		IsError: answer.Exit != 0,
	}
}

// write sends an encoded message, with the envelope in place of any stand-in.
func (c *call) write(w io.Writer, message []byte) error {
	before, after, found := bytes.Cut(message, []byte(standIn()))
	if _, err := w.Write(before); err != nil || !found {
		return err
	}
	var quoted bytes.Buffer
	quoter := json.NewEncoder(&quoted)
	quoter.SetEscapeHTML(false)
	for rest := c.envelope; len(rest) > 0; quoted.Reset() {
		end := min(pieceSize, len(rest))
		for end < min(pieceSize+utf8.UTFMax, len(rest)) && !utf8.RuneStart(rest[end]) {
			end++
		}
		if err := quoter.Encode(piece(rest[:end])); err != nil {
			return err
		}
		if _, err := w.Write(quoted.Bytes()[len(`"`) : quoted.Len()-len("\"\n")]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	_, err := w.Write(after)
	return err
}

// piece is encoded as a string, without being copied into one.
type piece []byte

func (p piece) MarshalText() ([]byte, error) { return p, nil }
