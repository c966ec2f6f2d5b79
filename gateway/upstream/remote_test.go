package upstream

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/upstreamtest"
)

type message = upstreamtest.Message

// intercept returns a rig on an HTTP server whose requests go to handle first.
func intercept(t *testing.T, handle func(http.ResponseWriter, *http.Request, message) bool, adjust ...func(*config.Connection)) *rig {
	return setUp(t, upstreamtest.HTTP, options{Intercept: handle}, adjust...)
}

func TestAForgottenSessionIsRenewedUnseen(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{upstreamtest.HTTP, upstreamtest.SSE} {
		for _, status := range []int{400, 401, 403, 404, 409, 410, 422} {
			r := setUp(t, transport, options{ExpiredStatus: status})
			for i := range 5 {
				equal(t, r.text("count", ""), "1")
				equal(t, r.server.Count("count"), i+1)
				r.server.Restart()
			}
		}
	}
}

func TestASessionThatOnlyGivesServerErrorsIsReplaced(t *testing.T) {
	r := setUp(t, upstreamtest.HTTP, options{ExpiredStatus: http.StatusInternalServerError})
	r.ready()
	r.server.Restart()
	fails(t, second(r.call("count", "")), api.OutcomeUnknown, true)
	equal(t, r.text("count", ""), "1")
}

func TestConnectionsAreReusedAndTheSessionIsClosed(t *testing.T) {
	for _, transport := range []string{upstreamtest.HTTP, upstreamtest.SSE} {
		r := setUp(t, transport, options{Streamed: true, Token: "tok"}, func(c *config.Connection) {
			c.Headers = map[string]string{"authorization": "Bearer tok"}
		})
		for range 200 {
			r.text("echo", "")
		}
		if n := r.server.Count("connection"); n > 50 {
			t.Errorf("%s: 200 calls took %d connections", transport, n)
		}
		r.Stop(t.Context())
		equal(t, r.server.Count("DELETE") == 1, transport == upstreamtest.HTTP)
	}
}

func TestTheWrongKindOfHTTPConnectsAnyway(t *testing.T) {
	for is, configured := range map[string]config.Transport{upstreamtest.SSE: config.HTTP, upstreamtest.HTTP: config.SSE} {
		equal(t, setUp(t, is, options{}, func(c *config.Connection) { c.Type = configured }).text("count", ""), "1")
	}
}

func TestARemoteFailureSaysWhyAndHidesSecrets(t *testing.T) {
	for _, transport := range []string{upstreamtest.HTTP, upstreamtest.SSE} {
		r := setUp(t, transport, options{Token: "right"}, func(c *config.Connection) {
			c.URL += "?key=unlisted"
			c.Headers = map[string]string{"Authorization": "Bearer canary"}
		})
		r.configure(func(c *config.Config) { c.Secrets = c.Secrets.With("canary") })
		contains(t, fails(t, second(r.call("echo", "")), api.ServerAuthRequired, false).Message, "Bearer ***")
		r.server.Close()
		e := fails(t, second(r.call("echo", "")), api.ServerConnectionFailed, false)
		equal(t, strings.Contains(e.Message+r.logs(), "unlisted") || strings.Contains(r.logs(), "canary"), false)
	}
}

func TestAServerThatWentDownWasSentNothing(t *testing.T) {
	r := setUp(t, upstreamtest.HTTP, options{})
	r.text("echo", "")
	r.server.Close()
	fails(t, second(r.call("echo", "")), api.ServerConnectionFailed, false)
	equal(t, r.state(), api.Failed)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestAnErrorOfTheAuthorizerIsPassedOn(t *testing.T) {
	r := setUp(t, upstreamtest.HTTP, options{})
	var expired atomic.Bool
	r.srv.host.Authorize = func(name string, _ config.Connection, base http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if expired.Load() {
				return nil, api.Errorf(api.ServerAuthRequired, "Server '%s' needs a login", name).Suggest("log in")
			}
			return base.RoundTrip(req)
		})
	}
	for range 2 {
		expired.Store(true)
		equal(t, fails(t, second(r.call("echo", "")), api.ServerAuthRequired, false).Suggestion, "log in")
		expired.Store(false)
		r.text("echo", "")
	}
}

func TestEachHTTPAnswerHasItsOutcomeAndNoneIsResent(t *testing.T) {
	const failure = `{"jsonrpc":"2.0","id":$ID,"error":{"code":1,"message":"the browser session is gone"}}`
	for _, c := range []struct {
		status     int
		kind, body string
		code       api.Code
		sent       bool
	}{
		{200, "text/plain", `{"jsonrpc":"2.0","id":$ID,"result":{}}`, "", true},
		{200, api.EventStream, `{"jsonrpc":"2.0","id":$ID,"result":{}}`, "", true},
		{200, "application/json", "data:{\"jsonrpc\":\"2.0\",\rdata:\"id\":$ID,\"result\":{}}", "", true},
		{200, "text/html", "<html>", api.ServerError, true},
		{200, "application/json", `{"jsonrpc":"2.0","id":9999,"result":{}}`, api.ServerError, true},
		{200, api.EventStream, `data: {"jsonrpc":"2.0","id":$ID,"res`, api.OutcomeUnknown, true},
		{202, "", "", api.ServerError, true},
		{400, "application/json", failure, api.ToolExecutionFailed, true},
		{404, "application/json", failure, api.ToolExecutionFailed, true},
		{500, "application/json", failure, api.ToolExecutionFailed, true},
		{400, "text/plain", "no", api.ServerError, true},
		{404, "text/plain", "no such file", api.ServerError, true},
		{401, "", "", api.ServerAuthRequired, false},
		{403, "", "", api.ServerError, true},
		{404, "text/plain", "No such checkout session", api.ServerError, true},
		{408, "", "", api.OutcomeUnknown, true},
		{424, "text/plain", "the second step failed", api.ServerError, true},
		{413, "", "", api.RequestTooLarge, true},
		{429, "", "", api.ServerBusy, false},
		{502, "", "", api.OutcomeUnknown, true},
		{0, "", "", api.OutcomeUnknown, true},
	} {
		t.Run(fmt.Sprint(c.status, c.kind), func(t *testing.T) {
			var posts atomic.Int32
			r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
				if m.Name != "x" {
					return false
				}
				if posts.Add(1); c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Content-Type", c.kind)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, strings.ReplaceAll(c.body, "$ID", m.ID))
				return true
			}, func(c *config.Connection) { c.Headers = map[string]string{"Idempotency-Key": "k"} })
			r.text("count", "")
			if _, err := r.call("x", ""); c.code == "" {
				equal(t, err, nil)
			} else {
				fails(t, err, c.code, c.sent)
			}
			equal(t, posts.Load(), 1)
			equal(t, r.text("count", ""), "2")
		})
	}
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request left its origin") }))
	defer stranger.Close()
	r := intercept(t, func(w http.ResponseWriter, req *http.Request, m message) bool {
		switch {
		case m.Name == "get":
			http.Redirect(w, req, stranger.URL, http.StatusTemporaryRedirect)
		case req.URL.Path != "/moved":
			http.Redirect(w, req, "/moved", http.StatusTemporaryRedirect)
		default:
			return false
		}
		return true
	})
	equal(t, r.text("count", ""), "1")
	contains(t, fails(t, second(r.call("get", "")), api.OutcomeUnknown, true).Message, "redirect")

	r = intercept(t, func(w http.ResponseWriter, req *http.Request, _ message) bool {
		_, _ = fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", stranger.URL)
		w.(http.Flusher).Flush()
		<-req.Context().Done()
		return true
	}, func(c *config.Connection) { c.Type = config.SSE })
	contains(t, fails(t, second(r.call("get", "")), api.ServerConnectionFailed, false).Message, "origin")
}

func TestABrokenStreamIsResumed(t *testing.T) {
	var id atomic.Value
	r := intercept(t, func(w http.ResponseWriter, req *http.Request, m message) bool {
		var events string
		switch last := req.Header.Get("Last-Event-ID"); {
		case m.Name == "x":
			equal(t, id.Swap(m.ID), nil)
			events = "id: 1\nretry: 1\ndata:\n\nid: unfinished\ndata: {"
		case m.Name == "y":
			events = "id: expired\ndata:\n\n"
		case last == "1":
			events = "id: 2\ndata:\n\n"
		case last == "2":
			events = fmt.Sprintf("id: 3\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{\"a\":1}}\n\n", id.Load())
		case last != "":
			http.NotFound(w, req)
			return true
		default:
			return false
		}
		w.Header().Set("Content-Type", api.EventStream)
		_, _ = io.WriteString(w, events)
		return true
	})
	result, err := r.call("x", "")
	equal(t, err, nil)
	equal(t, string(result.Value), `{"a":1}`)
	fails(t, second(r.call("y", "")), api.OutcomeUnknown, true)
}

func TestA2026CallIsMirroredInHeaders(t *testing.T) {
	const schema = `{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`
	r := setUp(t, upstreamtest.HTTP, options{Revision: upstreamtest.Modern, Tools: []string{
		`{"name":"good","inputSchema":` + schema + `}`,
		`{"name":"bad","inputSchema":{"properties":{"n":{"type":"object","x-mcp-header":"N"}}}}`,
	}})
	seen := r.inspect(&Request{Args: jsontext.Value(`{"region":"a\nb"}`), Schema: jsontext.Value(schema)})
	for name, want := range map[string]string{
		"Mcp-Protocol-Version": upstreamtest.Modern, "Mcp-Method": "tools/call", "Mcp-Name": "inspect", "Mcp-Param-Region": "=?base64?YQpi?=",
	} {
		equal(t, seen.Headers.Get(name), want)
	}
	list, _ := r.List(t.Context(), Tools)
	equal(t, len(list.Items), 1)
	contains(t, r.logs(), `Left out the tool "bad"`)
}

func TestEachSessionSendsBackItsOwnCookies(t *testing.T) {
	for _, transport := range []string{upstreamtest.HTTP, upstreamtest.SSE} {
		nodes := make(chan string, 2)
		nodes <- "node1"
		nodes <- "node2"
		r := setUp(t, transport, options{Intercept: func(w http.ResponseWriter, req *http.Request, m message) bool {
			opens := m.Method == "initialize"
			if transport == upstreamtest.SSE {
				opens = req.Method == http.MethodGet
			}
			_, err := req.Cookie("route")
			if opens {
				equal(t, err, http.ErrNoCookie)
				http.SetCookie(w, &http.Cookie{Name: "route", Value: <-nodes})
			} else if err != nil {
				http.Error(w, "Session not found", http.StatusNotFound)
				return true
			}
			return false
		}}, func(c *config.Connection) { c.Headers = map[string]string{"Cookie": "mine=1"} })
		r.ready()
		other := &rig{t: t, Pool: r.srv.NewPool(PoolOptions{Changed: func() {}})}
		equal(t, other.inspect(new(Request)).Headers.Get("Cookie"), "mine=1; route=node2")
		equal(t, r.inspect(new(Request)).Headers.Get("Cookie"), "mine=1; route=node1")
		other.Close(t.Context())
		equal(t, other.srv.Stats().Restarts, 0)
		equal(t, r.server.Count("DELETE") == 1, transport == upstreamtest.HTTP)
	}
}

func TestAHeaderParameterMayBeNull(t *testing.T) {
	for property, listed := range map[string]bool{
		`"type":["string","null"]`:                       true,
		`"anyOf":[{"type":"string"},{"type":"null"}]`:    true,
		`"oneOf":[{"type":"null"},{"type":["integer"]}]`: true,
		`"type":"null"`:                               false,
		`"type":["number","null"]`:                    false,
		`"anyOf":[{"type":"object"},{"type":"null"}]`: false,
		`"anyOf":[{"type":"string"},{}]`:              false,
	} {
		schema := `{"properties":{"any":true,"where":{"properties":{"region":{` + property + `,"x-mcp-header":"Region"}}}}}`
		r := setUp(t, upstreamtest.HTTP, options{Revision: upstreamtest.Modern, Tools: []string{`{"name":"find","inputSchema":` + schema + `}`}})
		list, _ := r.List(t.Context(), Tools)
		equal(t, len(list.Items) == 1, listed)
		for value, want := range map[string]string{`"eu"`: "[eu]", "null": "[]"} {
			seen := r.inspect(&Request{Args: jsontext.Value(`{"where":{"region":` + value + `}}`), Schema: jsontext.Value(schema)})
			equal(t, fmt.Sprint(seen.Headers.Values("Mcp-Param-Region")), want)
		}
	}
}
