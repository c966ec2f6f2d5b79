package rest

import (
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"mcpgw/api"
)

// These are the routes that answer outside the envelope.

func plain(h http.Handler) func(*exchange) error {
	return func(x *exchange) error {
		h.ServeHTTP(x, x.request)
		return nil
	}
}

func (x *exchange) text(text string) error {
	x.Header().Set("Content-Type", "text/plain; charset=utf-8")
	x.Header()["Cache-Control"] = noStore
	_, _ = io.WriteString(x, text) // the client is gone
	return nil
}

func healthy(x *exchange) error { return x.text("ok\n") }

func (h *Handler) ready(x *exchange) error {
	if h.draining.Load() {
		return api.Errorf(api.GatewayUnreachable, "The gateway is shutting down")
	}
	return healthy(x)
}

// robots allows everything, because fetch tools obey it. Keys and tokens do the guarding.
func robots(x *exchange) error { return x.text("User-agent: *\nAllow: /\n") }

func notFound(x *exchange) error {
	return api.Errorf(api.NotFound, "No route %s %.200s", x.request.Method, x.request.URL.Path)
}

func (h *Handler) methodNotAllowed(x *exchange) error {
	allowed := strings.Join(h.methodsOf(x.request.URL.RawPath), ", ")
	if allowed == "" {
		return notFound(x)
	}
	x.Header().Set("Allow", allowed)
	if x.token != "" {
		return api.Errorf(api.MethodNotAllowed, "A link cannot reach this route; it runs tools with /exec")
	}
	return api.Errorf(api.MethodNotAllowed, "%.200s takes %s, not %.20s", x.request.URL.Path, allowed, x.request.Method)
}

// content serves an image or blob of a stored result. A server chose its bytes
// and type, so it gets no scripts and no origin.
func (h *Handler) content(x *exchange) error {
	n, err := strconv.Atoi(x.pathParam("n"))
	if err != nil {
		return api.Invalid(api.ValidationError, api.Violation{Path: "n", Message: "must be a whole number"})
	}
	data, mimeType, err := h.gateway.Content(x.request.Context(), x.caller, x.pathParam("id"), n)
	if err != nil {
		return err
	}
	if _, _, err := mime.ParseMediaType(mimeType); err != nil {
		mimeType = "application/octet-stream"
	}
	header := x.Header()
	header.Set("Content-Type", mimeType)
	header.Set("Content-Length", strconv.Itoa(len(data)))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header["Cache-Control"] = noStore
	_, _ = x.Write(data) // the client is gone
	return nil
}
