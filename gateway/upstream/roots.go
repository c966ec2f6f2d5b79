package upstream

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/gateway/timed"
)

const (
	// rootsExchangeTimeout limits the wait for a new session to ask for its roots and read them.
	rootsExchangeTimeout = 2 * time.Second
	// rootsDelay is the time that a server then gets to check the folders. The
	// protocol has no message that says when it has.
	rootsDelay = 100 * time.Millisecond
)

// rootsCapability returns the member that offers roots, with a comma before it. An
// entry with no roots offers none, since some servers would replace their allowed
// folders with the empty list.
func (s *Server) rootsCapability() string {
	if len(s.conn.Roots) == 0 {
		return ""
	}
	return `,"roots":{}`
}

// listRoots returns the result of roots/list.
func (s *Server) listRoots() jsontext.Value {
	type root struct {
		URI  string `json:"uri"`
		Name string `json:"name"`
	}
	var result struct {
		Roots []root `json:"roots"`
	}
	for _, folder := range s.conn.Roots {
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder), "/")}
		result.Roots = append(result.Roots, root{uri.String(), filepath.Base(folder)})
	}
	return api.Marshal(result)
}

// awaitRootsTaken holds back the first call of a legacy session. A server asks for
// its roots once the session is open, and until it has them it serves calls with
// its own folders, or with none.
func (s *Session) awaitRootsTaken(ctx context.Context) {
	if len(s.srv.conn.Roots) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rootsExchangeTimeout)
	defer cancel()
	s.ask(ctx, query{method: mcp.MethodPing}) // the server's request comes before this reply
	s.ask(ctx, query{method: mcp.MethodPing}) // and it reads our answer before this request
	timed.Sleep(ctx, rootsDelay)
}
