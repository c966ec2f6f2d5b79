// Package rest serves the gateway over HTTP. The CLI and MCP mode are its
// clients, so it holds the one access check, binder and envelope writer.
package rest

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"

	"mcpgw/api"
	"mcpgw/gateway"
	"mcpgw/gateway/access"
)

// A client that stalls for longer than these is dropped.
const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = 60 * time.Second // for a whole request
	writeTimeout      = 60 * time.Second // for each write of a response
	idleConnTimeout   = 2 * time.Minute
)

// Options configure a Handler.
type Options struct {
	Version string
	Logger  *slog.Logger
	URL     string // the base URL of the TCP listener, if there is one
}

// Handler serves one gateway.
type Handler struct {
	gateway    *gateway.Gateway
	operations map[*api.Operation]gateway.Operation
	opts       Options
	mux        *chi.Mux
	metrics    *metrics
	specs      specCache

	draining atomic.Bool
	idPrefix string // starts every request id that this handler makes
	lastID   atomic.Uint64
}

// New returns a handler for g.
func New(g *gateway.Gateway, opts Options) *Handler {
	h := &Handler{
		gateway:    g,
		operations: g.Operations(),
		opts:       opts,
		mux:        chi.NewMux(),
		metrics:    newMetrics(g, opts.Version),
		idPrefix:   strings.ToLower(rand.Text()[:8]) + "-",
	}
	if opts.URL == "" {
		h.operations[api.CreateLink] = refuseNewLink
	}
	h.addRoutes()
	return h
}

// serveOperation binds a request, carries it out and answers with the envelope.
func serveOperation(op *api.Operation, do gateway.Operation) handlerFunc {
	return func(x *exchange) error {
		x.op = op
		err := x.bind()
		if (op == api.ExecByGet || op == api.RunByGet) && isPrefetch(x.request) {
			x.keepStatus, err = true, api.Errorf(api.MethodNotAllowed, "A prefetch runs no tool")
		}
		if err != nil {
			in := x.input
			in.Server, in.Tool = cmp.Or(in.Server, x.pathParam("server")), cmp.Or(in.Tool, x.pathParam("tool"))
			x.h.gateway.Refused(op, x.caller, &in, err)
			return err
		}
		if strings.Contains(x.request.Header.Get("Accept"), api.EventStream) {
			x.stream(do)
		} else {
			x.answer(do(x.request.Context(), x.caller, &x.input))
		}
		return nil
	}
}

// refuseNewLink answers in place of CreateLink where nobody could open a link.
func refuseNewLink(context.Context, *access.Caller, *api.Input) (api.Reply, error) {
	return api.Reply{}, api.Errorf(api.GatewayUnreachable, "This gateway has no TCP listener, so a link would lead nowhere").Suggest("Try: mcpgw serve")
}

// Server returns a server that drops stalled clients. A local one is for a
// socket that only the user can reach, and asks for no key.
func (h *Handler) Server(local bool) *http.Server {
	from := fromNetwork
	if local {
		from = fromOwner
	}
	return &http.Server{
		Handler:           h.handlerFor(from),
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleConnTimeout,
		ErrorLog:          slog.NewLogLogger(h.opts.Logger.Handler(), slog.LevelWarn),
	}
}

// Local returns the handler for the user's own process, which asks for no key.
func (h *Handler) Local() http.Handler { return h.handlerFor(fromOwner) }

// Drain makes /readyz fail from now on. Requests are still served.
func (h *Handler) Drain() { h.draining.Store(true) }
