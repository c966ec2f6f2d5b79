package rest

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/gateway"
)

// access says who may use a route.
type access int

const (
	keyed    access = 0
	open     access = 1 << 0 // it needs no key
	unlinked access = 1 << 1 // a link has no use for it, since it is about POSTs
)

// splitURL returns the origin and the path of an absolute URL.
func splitURL(u string) (origin, path string) {
	_, rest, _ := strings.Cut(u, "://")
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		return u[:len(u)-len(rest)+i], rest[i:]
	}
	return u, ""
}

func hostOf(u string) string {
	origin, _ := splitURL(u)
	_, host, _ := strings.Cut(origin, "://")
	return host
}

// crossOrigin refuses a request that a page on another origin caused, unless
// the config names that origin, and answers a preflight itself.
func (x *exchange) crossOrigin() (answered bool, err error) {
	r, settings := x.request, &x.h.gateway.Config().Gateway
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	if x.door != fromNetwork || site == "same-origin" {
		return false, nil
	}
	if origin != "" && slices.ContainsFunc(settings.CORSOrigins, func(allowed string) bool { return allowed == "*" || strings.EqualFold(allowed, origin) }) {
		return x.allowOrigin(origin), nil
	}
	// Browsers send Sec-Fetch-Site only to secure origins, and Origin never with a plain GET.
	from := cmp.Or(origin, r.Header.Get("Referer"))
	foreign := from != "" && !strings.EqualFold(hostOf(from), r.Host) &&
		(settings.PublicURL == "" || !strings.EqualFold(hostOf(from), hostOf(settings.PublicURL)))
	if !foreign && (site == "" || site == "none") {
		return false, nil
	}
	if followsLink := origin == "" && r.Method == http.MethodGet && x.token == ""; followsLink && slices.Contains([]string{"/", "/docs", "/docs/"}, r.URL.Path) {
		return false, nil
	}
	x.plainStatus = true
	return false, api.Errorf(api.PermissionDenied, "A page on another site may not call this gateway").Suggest("Add its origin to gateway.corsOrigins")
}

func (x *exchange) allowOrigin(origin string) (answered bool) {
	header := x.Header()
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Retry-After, X-Request-Id, Etag")
	header.Add("Vary", "Origin")
	if x.request.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	header.Set("Access-Control-Allow-Headers", x.request.Header.Get("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "600")
	x.WriteHeader(http.StatusNoContent)
	return true
}

// admit finds out who is calling. An open route has a caller only under a link.
func (h *Handler) admit(x *exchange, access access) (err error) {
	r := x.request
	if x.door == fromMCP {
		outer := *r.Context().Value(outerKey{}).(*exchange).caller
		x.caller = &outer
		return nil
	}
	if x.door == fromNetwork && h.gateway.Keyless() && !h.knownHost(r.Host) {
		x.plainStatus = true
		return api.Errorf(api.PermissionDenied, "A gateway without a key does not answer to the host '%.200s'", r.Host).Suggest("Add the name to gateway.allowedHosts")
	}
	switch {
	case x.token != "":
		x.caller, err = h.gateway.Follow(r.Context(), x.token)
	case access&open != 0:
		return nil
	case x.door == fromOwner:
		x.caller = h.gateway.Owner()
	default:
		x.caller, err = h.gateway.Authenticate(secretOf(r))
	}
	if err != nil {
		return err
	}
	x.caller.Base, x.caller.Traceparent = x.base(), traceparentOf(r)
	if x.token != "" {
		x.Header().Set("Referrer-Policy", "no-referrer")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			return api.Errorf(api.MethodNotAllowed, "A link takes only GET")
		}
		if access&unlinked != 0 {
			return api.Errorf(api.MethodNotAllowed, "A link has no OpenAPI or MCP endpoint; it runs tools with /exec")
		}
	}
	return nil
}

func secretOf(r *http.Request) string {
	if scheme, secret, ok := strings.Cut(r.Header.Get("Authorization"), " "); ok && strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return r.Header.Get("X-Api-Key")
}

// traceparentOf returns the request's W3C trace context, if it is well formed.
func traceparentOf(r *http.Request) string {
	const size = len("00-") + 32 + len("-") + 16 + len("-00")
	v := r.Header.Get("Traceparent")
	if len(v) != size || v[2] != '-' || v[35] != '-' || v[52] != '-' || strings.Trim(v, "0123456789abcdef-") != "" {
		return ""
	}
	return v
}

// knownHost accepts the names that nobody else's DNS can point at us.
func (h *Handler) knownHost(hostPort string) bool {
	name := func(hostPort string) string { return strings.ToLower((&url.URL{Host: hostPort}).Hostname()) }
	host, settings := name(hostPort), &h.gateway.Config().Gateway
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return !strings.Contains(host, ".") || strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".svc.cluster.local") ||
		host == name(hostOf(settings.PublicURL)) ||
		slices.ContainsFunc(settings.AllowedHosts, func(allowed string) bool { return host == name(allowed) })
}

// base returns the URL that the caller's routes start with.
func (x *exchange) base() string {
	base := x.h.gateway.Config().Gateway.PublicURL
	switch {
	case base != "":
	case x.door != fromNetwork || x.request.Host == "":
		base = cmp.Or(x.h.opts.URL, "http://localhost")
	case x.request.Header.Get("X-Forwarded-Proto") == "https":
		base = "https://" + x.request.Host
	default:
		base = "http://" + x.request.Host
	}
	if x.token != "" {
		return base + gateway.LinkPrefix + x.token
	}
	return base
}

func isPrefetch(r *http.Request) bool {
	return slices.ContainsFunc([]string{"Sec-Purpose", "Purpose", "X-Purpose", "X-Moz"}, func(name string) bool {
		return strings.HasPrefix(strings.ToLower(r.Header.Get(name)), "pre")
	})
}

// outerKey is the context key of the /mcp exchange that a tool call belongs to.
type outerKey struct{}

// mcp serves /mcp, whose tool calls come back in with the same caller.
func (h *Handler) mcp(handler http.Handler) func(*exchange) error {
	return func(x *exchange) error {
		body, err := x.readBody()
		if err != nil {
			return err
		}
		r := x.request.WithContext(context.WithValue(x.request.Context(), outerKey{}, x))
		r.Body, r.ContentLength = bodyOf(body), int64(len(body))
		handler.ServeHTTP(x, r)
		return nil
	}
}
