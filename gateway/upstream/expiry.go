package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// forgotten reports whether a remote server failed a request for want of the
// session. Most say so in a way that has other causes too, so the test is
// whether a ping fails alike.
func (s *Session) forgotten(ctx context.Context, out outcome) bool {
	if out.expired || !s.suspects(out) {
		return out.expired
	}
	ping := s.ask(ctx, s.pingQuery())
	if ping.again && s.retired.Load() {
		return !out.err.Sent
	}
	return ping.err != nil && ping.status == out.status && ping.code() == out.code() && alike(ping.words(), out.words())
}

// suspects reports whether a failure is one that servers give for an unknown session.
func (s *Session) suspects(out outcome) bool {
	if _, child := s.wire.(*stdio); child || out.lacksMethod() {
		return false
	}
	switch {
	case out.status == http.StatusInternalServerError, out.err.Code == api.ServerAuthRequired:
		return !s.pool.pinned // these may pass, and a named session cannot be replaced
	case out.status == http.StatusBadRequest, out.status == http.StatusNotFound, out.status == http.StatusGone:
		return true
	case out.status == http.StatusForbidden, out.status == http.StatusConflict, out.status == http.StatusUnprocessableEntity,
		out.status == 0 && out.code() != 0:
		return aboutSession(out.words())
	}
	return false
}

func aboutSession(words string) bool {
	words = strings.ToLower(words)
	return strings.Contains(words, "session") || strings.Contains(words, "initializ")
}

// alike compares two refusals, but for the times and ids in them.
func alike(a, b string) bool {
	plain := func(text string) []string {
		words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == '"' })
		return slices.DeleteFunc(words, func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	}
	return aboutSession(a) && aboutSession(b) || slices.Equal(plain(a), plain(b))
}

// sessionRefusals turns a 401 that is about the MCP session, as the Rust SDK's
// is, into a 404 before an authorizer can take it for a call to log in.
type sessionRefusals struct{ base http.RoundTripper }

func (t sessionRefusals) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.base.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusUnauthorized || resp.Header.Get("WWW-Authenticate") != "" || endless(resp) {
		return resp, err
	}
	if req.Header.Get(mcp.HeaderSessionID) == "" && req.Header.Get(mcp.HeaderMethod) != string(mcp.MethodServerDiscover) {
		return resp, nil // it opens a session, so it cannot lack one
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, refusalBytes))
	if resp.Body = io.NopCloser(bytes.NewReader(body)); aboutSession(string(body)) {
		resp.StatusCode = http.StatusNotFound
	}
	return resp, nil
}
