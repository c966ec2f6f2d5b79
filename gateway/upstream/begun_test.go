package upstream

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"mcpgw/api"
)

func TestACallThatReportedProgressIsNotSentToANewSession(t *testing.T) {
	var gone atomic.Value
	var runs atomic.Int32
	ids, reported := make(chan string, 1), make(chan struct{}, 1)
	r := intercept(t, func(w http.ResponseWriter, req *http.Request, m message) bool {
		session := req.Header.Get("Mcp-Session-Id")
		switch {
		case req.Method == http.MethodGet:
			w.Header().Set("Content-Type", api.EventStream)
			w.(http.Flusher).Flush()
			select {
			case id := <-ids:
				_, _ = fmt.Fprintf(w, `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1}}`+"\n\n", id)
			case <-req.Context().Done():
			}
			return true
		case m.Name == "x":
			runs.Add(1)
			ids <- m.ID
			<-reported
			gone.Store(session)
		case gone.Load() != session:
			return false
		}
		http.NotFound(w, req)
		return true
	})
	_, err := r.Call(t.Context(), &Request{Name: "x", Progress: func(api.Progress) { wake(reported) }})
	fails(t, err, api.ServerError, true)
	equal(t, runs.Load(), 1)
}

func TestAProxysErrorDoesNotEmptyAList(t *testing.T) {
	r := intercept(t, func(w http.ResponseWriter, _ *http.Request, m message) bool {
		if m.Method == "tools/list" {
			http.Error(w, "Unsupported method ('POST')", http.StatusNotImplemented)
		}
		return m.Method == "tools/list"
	})
	fails(t, second(r.List(t.Context(), Tools)), api.ServerConnectionFailed, false)
}
