// Package upstream runs sessions with MCP servers: it starts and pools them,
// sends them calls, and replaces them when they die.
//
// A call is a request that may run something: a tool call, a resource read or a
// prompt. [Pool.Call] sends it (call.go), sends it again only if it cannot have
// run (retry.go), and one function decides whether that is so (classify.go).
// As in the protocol, a modern server speaks revision 2026-07-28, and a legacy
// server an earlier one.
//
// One JSON-RPC core, [Session], sits over two transports: stdio, and HTTP in its
// streamable and older SSE forms. They are our own because mcp-go's transports cannot
// keep this package's promises. They decode every reply, block in a write past
// the caller's deadline, leave grandchildren alive, and cannot say whether a
// failed call was sent. Its HTTP and SSE clients do limit each message, to 32 MiB
// by default, but have no budget for all messages together. The protocol's names
// and header rules still come from mcp-go.
//
// Session.mu may be held while a transport's mu is taken, never the reverse.
// Pool.mu is never held together with either. It may be taken under room.mu.
package upstream

import (
	"log/slog"
	"net/http"
	"sync"

	"mcpgw/config"
	"mcpgw/gateway/budget"
)

// Host is what all servers of one gateway share.
type Host struct {
	Version string // for clientInfo
	Logger  *slog.Logger
	Config  func() *config.Config // returns the current config; must be cheap

	Refusals budget.Refusals // by every limit of the gateway
	Memory   budget.Memory   // maxBufferedBytes

	// Authorize, if not nil, wraps a remote server's transport. The wrapper may
	// send a request again only after a 401. An *api.Error from it means that the
	// request did not run, and is passed on unchanged. A wrapper that adds
	// credentials has the method of [Server.Login] too.
	Authorize func(name string, c config.Connection, base http.RoundTripper) http.RoundTripper

	room  room
	turns sync.Map // from an entry's name to its *budget.Queue
}

// wake puts a signal into a channel of capacity one, unless one is there already.
func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
