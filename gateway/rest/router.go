package rest

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"mcpgw/api"
	"mcpgw/api/mcpserver"
	"mcpgw/gateway/access"
	"mcpgw/openapi"
)

// addRoutes sets up the router. A request meets the middleware from top to
// bottom, and so that is the order in which it can be refused.
func (h *Handler) addRoutes() {
	h.mux.Use(logRequests, recoverPanics, check(stripPrefixes), checkOrigin)

	h.mux.Group(func(open chi.Router) {
		open.Use(check(requireKnownHost, followLink))
		open.NotFound(handlerFunc(noRoute).ServeHTTP)
		open.MethodNotAllowed(handlerFunc(noRoute).ServeHTTP)
		addPage(open, h.guide, "/", "/llms.txt")
		addPage(open, robots, "/robots.txt")
		addPage(open, healthy, "/healthz")
		addPage(open, h.ready, "/readyz")
		open.Method(http.MethodPost, "/register", handlerFunc(refuseOAuthClient))

		open.Group(func(r chi.Router) {
			r.Use(check(refuseLink))
			addPage(r, serveDocs(openapi.Docs()), "/docs", "/docs/*")
			addPage(r, h.fixedSpec(openapi.Gateway), "/openapi.json")
		})

		open.Group(func(r chi.Router) {
			r.Use(check(requireCaller))
			for _, op := range api.Operations {
				r.Method(op.Method, op.Route, serveOperation(op, h.operations[op]))
			}
			r.Method(http.MethodGet, "/calls/{id}/content/{n}", handlerFunc(h.content))
			r.Method(http.MethodGet, "/metrics", handlerFunc(h.metrics.serve))
		})

		open.Group(func(r chi.Router) {
			r.Use(check(refuseLink, requireCaller))
			r.Method(http.MethodGet, "/openapi/tools.json", handlerFunc(h.toolsSpec))
			r.Method(http.MethodGet, "/openapi/compact.json", h.fixedSpec(openapi.Compact))
			mcp := serveMCP(mcpserver.NewHandler(h.opts.Version))
			for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
				r.Method(method, "/mcp", mcp)
			}
		})
	})
}

func addPage(r chi.Router, serve handlerFunc, patterns ...string) {
	for _, pattern := range patterns {
		r.Method(http.MethodGet, pattern, serve)
		r.Method(http.MethodHead, pattern, serve)
	}
}

// handlerFor returns the router as a handler for requests from one source.
// The exchange travels as the ResponseWriter rather than in the context, so that
// no middleware has to copy the request.
func (h *Handler) handlerFor(from source) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w, h: h, from: from}
		defer x.memory.Close()
		h.mux.ServeHTTP(x, r)
	})
}

// handlerFunc is a route's handler or a middleware. An error that it returns
// becomes the response.
type handlerFunc func(*exchange) error

func (serve handlerFunc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := w.(*exchange)
	x.request = r
	if err := serve(x); err != nil {
		x.answer(api.Reply{}, err)
	}
}

// check returns middleware that passes a request on unless one of the steps returns an error.
func check(steps ...func(*exchange) error) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return handlerFunc(func(x *exchange) error {
			for _, step := range steps {
				if err := step(x); err != nil {
					return err
				}
			}
			next.ServeHTTP(x, x.request)
			return nil
		})
	}
}

// stripPrefixes removes what stands before the route in the path: the public
// URL's prefix, if the proxy has left it, /text, and a link's token. The router is
// given the escaped path, so that a name may hold a slash.
func stripPrefixes(x *exchange) error {
	r := x.request
	path := r.URL.EscapedPath()
	if _, prefix := splitURL(x.h.gateway.Config().Gateway.PublicURL); prefix != "" {
		if rest, ok := cutSegments(path, prefix); ok && len(x.h.allowedMethods(path)) == 0 {
			path = rest
		}
	}
	if rest, ok := cutSegments(path, api.TextPrefix); ok {
		path, x.textPrefix = rest, true
	}
	if rest, ok := strings.CutPrefix(path, access.LinkPrefix); ok {
		x.token, rest, _ = strings.Cut(rest, "/")
		path = "/" + strings.TrimLeft(rest, "/") // a link's URL ends in a slash, and routes start with one
		x.keepStatus = r.Method == http.MethodHead
	}
	if rest, ok := cutSegments(path, api.TextPrefix); ok && x.token != "" {
		path = rest // text is a link's default already
	}
	if x.textPrefix && path == "/openapi.json" {
		path = "/openapi/tools.json"    // so that a client needs only the one base URL
		x.input.Format = api.FormatJSON // a client that loads a spec parses a refusal as JSON too
	}
	chi.RouteContext(r.Context()).RoutePath = path
	r.URL.Path, _ = url.PathUnescape(path)
	return nil
}

// cutSegments removes a prefix from a path, if that is made of whole segments.
func cutSegments(path, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, prefix)
	return cmp.Or(rest, "/"), ok && (rest == "" || rest[0] == '/')
}

func (x *exchange) pathParam(name string) string {
	text, _ := url.PathUnescape(chi.URLParam(x.request, name)) // net/http has refused a bad escape
	return text
}

// allowedMethods returns the methods that have a route at an escaped path.
func (h *Handler) allowedMethods(path string) []string {
	return slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
		return !h.mux.Match(chi.NewRouteContext(), method, path)
	})
}

// noRoute answers a request whose path, or whose method at that path, has no route.
func noRoute(x *exchange) error {
	r := x.request
	allowed := strings.Join(x.h.allowedMethods(chi.RouteContext(r.Context()).RoutePath), ", ")
	if allowed == "" {
		return api.Errorf(api.NotFound, "No route %.20s %.200s", r.Method, r.URL.Path)
	}
	x.Header().Set("Allow", allowed)
	if x.token != "" {
		return api.Errorf(api.MethodNotAllowed, "A link cannot reach this route; it runs tools with /exec")
	}
	return api.Errorf(api.MethodNotAllowed, "%.200s takes %s, not %.20s", r.URL.Path, allowed, r.Method)
}
