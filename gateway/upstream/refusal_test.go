package upstream

import (
	"net/http"
	"strings"
	"testing"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/upstreamtest"
)

func TestTheWaitOfABusyServerIsPassedOn(t *testing.T) {
	const now = "Mon, 04 Jan 2027 10:00:00 GMT"
	for value, want := range map[string]int{
		"120": 120, "0.2": 1, "Mon, 04 Jan 2027 10:01:30 GMT": 90, "1e999": 1<<31 - 1,
		"": 0, "soon": 0, "-5": 0, "NaN": 0, "Mon, 04 Jan 2027 09:00:00 GMT": 0,
	} {
		for _, method := range []string{"initialize", "tools/call"} {
			r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
				if m.Method == method {
					w.Header().Set("Date", now)
					w.Header().Set("Retry-After", value)
					http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"slow down"}}`, http.StatusTooManyRequests)
				}
				return m.Method == method
			})
			equal(t, fails(t, second(r.call("echo", "")), api.ServerBusy, false).Details.RetryAfter, want)
		}
	}
}

func TestARedirectSuggestsItsTargetWithoutSecrets(t *testing.T) {
	const token = "a8Kq2ZpX91mTbV47cWnR03yLd"
	for target, want := range map[string]string{
		"https://new.example.test/v2/mcp":                    "https://new.example.test/v2/mcp",
		"https://ann:canary@new.example.test/mcp#canary":     "https://new.example.test/mcp",
		"https://new.example.test/mcp;jsessionid=canary":     "https://new.example.test/mcp",
		"https://new.example.test/s/" + token + "/mcp":       "https://new.example.test/s/***/mcp",
		"https://new.example.test/s/configured-secret/mcp":   "https://new.example.test/s/***/mcp",
		"https://new.example.test/mcp?ticket=canary&project": "https://new.example.test/mcp (the redirect also has a query, which is not shown)",
	} {
		for _, transport := range []string{upstreamtest.HTTP, upstreamtest.SSE} {
			r := setUp(t, transport, options{Intercept: func(w http.ResponseWriter, req *http.Request, _ message) bool {
				http.Redirect(w, req, target, http.StatusMovedPermanently) // a GET gets the target in the body too
				return true
			}})
			r.configure(func(c *config.Config) { c.Secrets = c.Secrets.With("configured-secret") })
			e := fails(t, second(r.call("echo", "")), api.ServerConnectionFailed, false)
			equal(t, e.Suggestion, `If the server has moved, set its "url" to `+want)
			for _, secret := range []string{"canary", token, "configured-secret"} {
				equal(t, strings.Contains(string(api.Marshal(e))+r.logs(), secret), false)
			}
		}
	}
}
