package upstream

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// forgetful returns a rig whose server answers all of its first session's
// requests, once that is open, with status and body.
func forgetful(t *testing.T, status int, body string) *rig {
	var lost atomic.Pointer[string]
	var refusals atomic.Int32
	r := intercept(t, func(w http.ResponseWriter, req *http.Request, m message) bool {
		id := req.Header.Get("Mcp-Session-Id")
		if m.Name == "count" {
			lost.CompareAndSwap(nil, &id)
		}
		if gone := lost.Load(); gone == nil || *gone != id {
			return false
		}
		w.WriteHeader(status)
		_, _ = strings.NewReplacer("$ID", m.ID, "$N", fmt.Sprint(refusals.Add(1))).WriteString(w, body)
		return true
	})
	// As OAuth does, this hides every 401 behind an error of its own.
	r.srv.host.Authorize = func(name string, _ config.Connection, base http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := base.RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusUnauthorized {
				_ = resp.Body.Close()
				return nil, api.Errorf(api.ServerAuthRequired, "Server '%s' needs a login", name)
			}
			return resp, err
		})
	}
	return r
}

func TestNoWayOfForgettingASessionLasts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		body   string
		code   api.Code // of the first call, if it cannot be sent again
		sent   bool
	}{
		{status: 401, body: "Unauthorized: Session not found"},
		{status: 404},
		{status: 400, body: `{"timestamp":"12:00:0$N","traceId":"ab$N","error":"Bad Request"}`},
		{status: 400, body: `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"No valid session ID"}}`},
		{status: 401},
		{200, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32002,"message":"Server not initialized"}}`, api.ToolExecutionFailed, true},
	} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			r := forgetful(t, c.status, c.body)
			if c.code != "" {
				fails(t, second(r.call("count", "")), c.code, c.sent)
			}
			equal(t, r.text("count", ""), "1")
			equal(t, r.server.Count("count"), 1)
		})
	}
}

func TestANamedSessionThatIsRefusedWith401IsLost(t *testing.T) {
	r := forgetful(t, http.StatusUnauthorized, "Unauthorized: Session not found")
	r.pinned = true
	fails(t, second(r.call("count", "")), api.SessionLost, false)
}

func TestAToolsRefusalIsNotTakenForALostSession(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound} {
		var runs atomic.Int32
		r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
			switch {
			case m.Name == "x":
				runs.Add(1)
				http.Error(w, "the second step failed", status)
			case m.Method == "ping":
				http.Error(w, "unknown method", status)
			default:
				return false
			}
			return true
		})
		r.text("count", "")
		contains(t, fails(t, second(r.call("x", "")), api.ServerError, true).Message, "the second step failed")
		equal(t, runs.Load(), 1)
		equal(t, r.text("count", ""), "2")
	}
}

func TestAProbeThatLacksASessionNeedsNoLogin(t *testing.T) {
	r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
		if m.Method == "ping" {
			http.Error(w, "Unauthorized: Session ID is required", http.StatusUnauthorized)
		}
		return m.Method == "ping"
	})
	equal(t, r.text("count", ""), "1")
}

func TestAServerThatRefusesNewerRevisionsIsOfferedOlderOnes(t *testing.T) {
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18"} {
		r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
			refused := m.Method == "initialize" && !strings.Contains(m.Body, revision)
			if refused {
				_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"Unsupported protocol version"}}`, m.ID)
			}
			return refused
		})
		equal(t, r.text("count", ""), "1")
	}
}

func TestAListIsEmptyOnlyIfItsMethodIsUnknown(t *testing.T) {
	r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
		reason := map[string]string{"resources/templates/list": "Unknown method", "prompts/list": "the disk is gone"}[m.Method]
		if reason != "" {
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":%q}}`, m.ID, reason)
		}
		return reason != ""
	})
	list, err := r.List(t.Context(), Templates)
	equal(t, err, nil)
	equal(t, len(list.Items), 0)
	fails(t, second(r.List(t.Context(), Prompts)), api.ServerError, false)
}

func TestA2026ServerThatWantsALoginSaysSoWhateverTheHint(t *testing.T) {
	r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
		if m.Method == "initialize" {
			http.Error(w, "a header is missing", http.StatusBadRequest)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return true
	})
	r.srv.revision.Store(new(upstreamtest.Legacy))
	fails(t, second(r.call("echo", "")), api.ServerAuthRequired, false)
}

func TestASlow2026ServerOverHTTPGetsNoOlderHandshake(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.HTTP, options{Revision: upstreamtest.Modern, HoldStart: true})
	defer time.AfterFunc(2*probeTimeout, r.server.Release).Stop()
	equal(t, r.modern(), true)
	equal(t, r.server.Count("initialize"), 0)
}

func TestAStreamThatNamesNoEndpointIsStreamableHTTP(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := intercept(t, func(w http.ResponseWriter, req *http.Request, _ message) bool {
		if req.Method == http.MethodGet {
			w.Header().Set("Content-Type", api.EventStream)
			w.(http.Flusher).Flush()
			<-req.Context().Done()
		}
		return req.Method == http.MethodGet
	}, func(c *config.Connection) { c.Type = config.SSE })
	equal(t, r.text("count", ""), "1")
}

func TestAnAcknowledgementWithNoLengthIsNotReadToItsEnd(t *testing.T) {
	server := upstreamtest.Start(t, upstreamtest.SSE, options{})
	r := connect(t, connection(server))
	var open atomic.Int32
	r.srv.host.Authorize = func(_ string, _ config.Connection, base http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := base.RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusAccepted {
				open.Add(1)
				resp.ContentLength, resp.Body = -1, stalledBody{req, &open}
			}
			return resp, err
		})
	}
	equal(t, r.text("count", ""), "1")
	testenv.Eventually(t, "every response is closed", func() bool { return open.Load() == 0 })
}

// stalledBody is the body of a response whose connection stays open.
type stalledBody struct {
	req  *http.Request
	open *atomic.Int32
}

func (b stalledBody) Read([]byte) (int, error) {
	<-b.req.Context().Done()
	return 0, io.ErrUnexpectedEOF
}

func (b stalledBody) Close() error {
	b.open.Add(-1)
	return nil
}
