package upstream

import (
	"context"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/config"
	"mcpgw/gateway/timed"
)

const (
	// firstRetryDelay doubles with each retry on the same session.
	firstRetryDelay = 25 * time.Millisecond
	// sessionCheckTimeout limits the requests that test whether a server knows a session.
	sessionCheckTimeout = 5 * time.Second
)

// run sends q, and sends it again for as long as that is safe and may help. An
// error means that q cannot have run. Without one, the caller must release the
// session.
func (p *Pool) run(ctx context.Context, q query) (activeRequest, outcome, error) {
	var forgottenAt time.Time // when a session was last found forgotten
	for try := 0; ; try++ {
		s, err := p.acquire(ctx, &q)
		if err != nil {
			return activeRequest{}, outcome{}, err
		}
		if ctx.Err() != nil {
			s.release()
			return activeRequest{}, outcome{}, p.Interrupted(ctx, "had not taken the request")
		}
		active := activeRequest{s: s, x: s.send(q)}
		out := s.await(ctx, active.x)
		f := out.failure
		if f == nil {
			return active, out, nil
		}
		failedAt := time.Now()
		f.onReplacement = !forgottenAt.IsZero() && !s.liveSince.Before(forgottenAt)
		if f.sessionForgotten = p.dropIfForgotten(ctx, s, &q, f); f.sessionForgotten {
			forgottenAt = failedAt
		}
		retry := classify(f.evidence).retryable()
		if q.call == nil { // it runs nothing, so sending it twice does no harm
			retry = retry || f.sessionForgotten || f.lost() && try == 0
		}
		retired := s.retired.Load()
		if retry && retired && (p.pinned || q.session() != nil) {
			f.err, retry = p.sessionLost(), false
		}
		retry = retry && try < p.srv.host.Config().Preferences.MaxRetries
		if !retry || !retired && !timed.Sleep(ctx, firstRetryDelay<<min(try, 6)) {
			return active, out, nil
		}
		s.release()
	}
}

// dropIfForgotten reports whether q failed because the server has forgotten s,
// and if so retires s. Servers say that in ways that have other causes too, so
// it takes two things to show: harmless requests on s fail just as q did, and
// the server still opens a new session.
func (p *Pool) dropIfForgotten(ctx context.Context, s *Session, q *query, f *failure) bool {
	if p.srv.conn.Type == config.Stdio || !f.callsForSessionCheck() || !s.failsAlike(ctx, q, f) {
		return false
	}
	if p.pinned {
		// A named session cannot be replaced, so it is kept if the trouble may pass.
		trial, err := p.connect(ctx, nil)
		if err != nil {
			return false
		}
		trial.close()
	}
	p.srv.Logf("The server no longer knows the session")
	p.retire(s, nil)
	if p.pinned {
		return true
	}
	_, err := p.ensure(ctx)
	return err == nil
}

// callsForSessionCheck reports whether a failure may be about the session and
// not about the request.
func (f *failure) callsForSessionCheck() bool {
	if f.rpcCode() == mcp.METHOD_NOT_FOUND {
		return false
	}
	switch f.status {
	case 0:
		return f.rpcCode() != 0 && f.rpcCode() != mcp.INVALID_PARAMS
	case http.StatusInternalServerError:
		return true
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true // the server may have moved, and only a new session follows it
	}
	return refusesSession(f.status)
}

// failsAlike reports whether a ping and a list both fail with the status and the
// JSON-RPC code of f. A ping alone would not do, since some servers refuse every one.
func (s *Session) failsAlike(ctx context.Context, q *query, f *failure) bool {
	ctx, cancel := context.WithTimeout(ctx, sessionCheckTimeout)
	defer cancel()
	list := mcp.MethodToolsList
	if q.call != nil {
		list = methods[q.call.Method].list
	}
	for _, method := range []mcp.MCPMethod{mcp.MethodPing, list} {
		other := s.ask(ctx, query{method: method, checksSession: true}).failure
		if other == nil || other.status != f.status || other.rpcCode() != f.rpcCode() {
			return false
		}
	}
	return true
}
