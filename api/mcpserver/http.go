package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"mcpgw/api/client"
)

// Handler serves /mcp and /mcp?tools=core by calling inner, the REST handler,
// with each request's context. Whoever mounts it checks the key, Host, Origin and
// the body's size.
//
// It keeps nothing between requests, so any replica can answer any of them.
func Handler(inner http.Handler, version string) http.Handler {
	gateway := &client.Client{Transport: client.InProcess(inner)}
	full, core := endpoint(Options{Version: version}), endpoint(Options{Version: version, Core: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chosen := full
		switch tools := r.URL.Query().Get("tools"); {
		case r.Method != http.MethodPost:
			w.Header().Set("Allow", http.MethodPost)
			refuse(w, http.StatusMethodNotAllowed, refusal(mcp.INVALID_REQUEST, "Only POST is served: there is no stream to open and no session to end"))
			return
		case tools == "core":
			chosen = core
		case tools != "" && tools != "all":
			refuse(w, http.StatusBadRequest, refusal(mcp.INVALID_REQUEST, "The parameter tools must be core or all"))
			return
		}
		body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, maxMessage)+bytes.MinRead))
		if _, err := body.ReadFrom(r.Body); err != nil {
			refuse(w, http.StatusBadRequest, refusal(mcp.PARSE_ERROR, "The body could not be read"))
			return
		}

		m := parse(body.Bytes())
		if m.method == string(mcp.MethodInitialize) {
			w.Header().Set(server.HeaderKeySessionID, rand.Text())
		}
		forward := r.WithContext(withCall(r.Context(), gateway, m))
		forward.Body, forward.ContentLength = io.NopCloser(bytes.NewReader(m.rest)), int64(len(m.rest))
		chosen().ServeHTTP(response{w, callOf(forward.Context())}, forward)
	})
}

// response passes what mcp-go writes, which is a whole message at a time, through its call.
type response struct {
	http.ResponseWriter
	call *call
}

func (r response) Write(message []byte) (int, error) {
	if err := r.call.write(r.ResponseWriter, message); err != nil {
		return 0, err
	}
	return len(message), nil
}

func (r response) Flush() {
	_ = http.NewResponseController(r.ResponseWriter).Flush() // a lost client shows in the request's context
}

// endpoint builds a server on first use, since most gateways never see an MCP client.
func endpoint(o Options) func() http.Handler {
	return sync.OnceValue(func() http.Handler {
		s := newServer(o)
		return server.NewStreamableHTTPServer(s,
			server.WithStateLess(true), server.WithDisableLocalhostProtection(true), server.WithMaxRequestBodyBytes(0),
			server.WithHTTPContextFunc(func(ctx context.Context, _ *http.Request) context.Context {
				if session := server.ClientSessionFromContext(ctx); session.SessionID() == "" {
					return s.WithContext(ctx, stranger{session, rand.Text()})
				}
				return ctx
			}))
	})
}

// stranger is the session of a request that names none. mcp-go finds the call
// to cancel by session id and request id, so with one empty session id for all,
// a client's cancellation would end any other client's call of the same number.
// That is also the only use of the random id that initialize hands out.
type stranger struct {
	server.ClientSession
	id string
}

func (s stranger) SessionID() string { return s.id }

func refuse(w http.ResponseWriter, status int, e mcp.JSONRPCError) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(e)
}
