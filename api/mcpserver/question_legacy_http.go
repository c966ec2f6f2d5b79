package mcpserver

import (
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"mcpgw/api"
)

// Over HTTP, a legacy client carries all that /mcp must remember to ask it a
// question. Its session id has the modes that it offered, and the id in its
// response is a [ticket]. mcp-go's own requests would not do, since their
// responses must reach the same process.

func newSessionID(offered modes) string {
	id := rand.Text()
	if offered.form {
		id += ".form"
	}
	if offered.url {
		id += ".url"
	}
	return id
}

// legacyClient returns the request's client, which offers no mode unless it accepts a stream.
func (r httpRequest) legacyClient(stream peer) legacyClient {
	if !strings.Contains(strings.Join(r.Header.Values("Accept"), ","), api.EventStream) {
		return legacyClient{}
	}
	id := r.Header.Get(server.HeaderKeySessionID)
	return legacyClient{stream, modes{form: strings.Contains(id, ".form"), url: strings.Contains(id, ".url")}}
}

// serveResponse serves a message that is the response to a question, and reports whether it is one.
func (r httpRequest) serveResponse(w Response, m *message) bool {
	t, ok := parseTicket(api.Text(m.id))
	if !ok || m.method != "" {
		return false
	}
	gateway := r.gateway
	gateway.Door = r.tools.door
	if err := deliver(r.Context(), &gateway, t, m.result, m.rpcError); err != nil {
		refuse(w, http.StatusBadRequest, mcp.INVALID_REQUEST, err.Message)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
	return true
}
