package upstream

import (
	"context"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/timed"
	"mcpgw/gateway/upstream/wire"
)

const (
	// pingTimeout is how long a server that has nothing else to do may leave a ping unanswered.
	pingTimeout = 3 * time.Second
	// probeInterval is the time between the requests of a health check, and between its tests for a hang.
	probeInterval = time.Second
	// verdictTime is how long it takes to confirm that an overdue session is hung. The check
	// allows a server that much less than its timeout, so that it ends before a waiting call times out.
	verdictTime = 3*probeInterval + pingTimeout
	// trialTimeout is how long a remote server may take to open a second session, as a test.
	trialTimeout = 15 * time.Second
	// unwantedBusyTimeout is how long a server may stay busy with an abandoned
	// request while nobody else needs it.
	unwantedBusyTimeout = 30 * time.Minute
)

// healthCheck finds out whether a session still answers after a request was
// abandoned, and ends it if it is hung. New requests wait for the verdict, so
// that they are still unsent if the session is replaced.
//
// A server that works on one thing at a time answers no ping while it is busy,
// and ending it would lose that work and its state. [healthCheck.overdue] holds
// the rules that tell the two apart.
type healthCheck struct {
	s *Session

	// Session.mu guards these.
	unanswered map[int64]*exchange // the abandoned requests that the server may still work on
	quietSince time.Time           // the latest abandonment, reply or progress report
	waiters    int
	patience   time.Duration // how long the server may stay busy while a request waits
}

// canHang reports whether a health check could help: s is in use, and has a process
// or a remote session to replace. A stateless remote server has neither.
func (s *Session) canHang() bool {
	if r, ok := s.transport.(*remote); ok && s.kind == config.HTTP && r.sessionID.Load() == nil {
		return false
	}
	return s.load.Load() > 0 && !s.retired.Load()
}

// suspect adds an abandoned request to the session's health check. If that is a
// new one, it is returned, and the caller must run it.
func (s *Session) suspect(x *exchange) (begun *healthCheck) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.check.Load()
	if c == nil {
		c = &healthCheck{s: s, unanswered: map[int64]*exchange{}, patience: s.srv.callTimeout() - verdictTime}
		s.check.Store(c)
		begun = c
	}
	c.unanswered[x.id], c.quietSince = x, time.Now()
	return begun
}

// callTimeout returns how long the server's entry lets it stay silent in a call.
func (s *Server) callTimeout() time.Duration {
	cfg := s.host.Config()
	if entry := cfg.Server(s.name); entry != nil {
		return entry.Timeout
	}
	return cfg.Preferences.DefaultTimeout
}

// hear notes a message that shows the server at work. Log messages do not, since
// they can come from a thread that outlives the one that serves.
func (c *healthCheck) hear(m *wire.Message) {
	isReply := m.Method == nil
	if !isReply && api.Decode[mcp.MCPMethod](m.Method) != mcp.MethodNotificationProgress {
		return
	}
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.quietSince = time.Now()
	if isReply {
		delete(c.unanswered, wire.ParseID(m.ID))
	}
}

// await holds q back until the check is over or the session retired. It reports
// false if ctx ends first.
func (c *healthCheck) await(ctx context.Context, q *query) bool {
	s, p := c.s, c.s.pool
	s.mu.Lock()
	c.waiters++
	if q.call != nil {
		// A caller with a long timeout expects a slow server. The other half is left for its own call.
		c.patience = max(c.patience, q.call.Timeout/2)
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.waiters--
	}()

	p.mu.Lock()
	defer p.mu.Unlock()
	for s.check.Load() == c && !s.retired.Load() {
		if !p.wait(ctx) {
			return false
		}
	}
	return true
}

// run probes the server until it answers or proves hung. The cancellation may be
// nil. It is sent first, since it is what ends the sessions of some Python SDKs.
func (c *healthCheck) run(cancellation *exchange) {
	if cancellation != nil {
		timed.Wait(cancellation.changed, pingTimeout)
	}
	ctx, stop := context.WithCancel(c.s.ctx)
	var probes sync.WaitGroup
	// Some servers ignore every ping, so a list follows one that is not answered soon.
	for method, delay := range map[mcp.MCPMethod]time.Duration{mcp.MethodPing: 0, mcp.MethodToolsList: probeInterval} {
		probes.Go(func() {
			defer stop()
			c.probe(ctx, query{method: method, checksSession: true}, delay)
		})
	}
	if c.awaitHang(ctx) && (c.s.kind == config.Stdio || c.onlySessionHangs(ctx)) {
		c.s.pool.replace(c.s)
	}
	stop()
	probes.Wait()
	c.end()
}

// probe sends q after a delay, and returns when the server has answered in any way or ctx ends.
func (c *healthCheck) probe(ctx context.Context, q query, delay time.Duration) {
	s := c.s
	for ; timed.Sleep(ctx, delay); delay = probeInterval {
		// A probe is not cancelled, because that could be what ends a healthy session.
		f := s.askOnTheSide(ctx, q).failure
		if f != nil && f.status != 0 {
			s.pool.dropIfForgotten(ctx, s, &q, f)
			return
		}
		if !f.lost() {
			return
		}
	}
}

// awaitHang reports whether the session proved hung before ctx ended. It must be overdue
// twice in a row, since after a stall of the gateway an answer may still be unread.
func (c *healthCheck) awaitHang(ctx context.Context) bool {
	for wasOverdue := false; timed.Sleep(ctx, probeInterval); {
		overdue := c.overdue()
		if overdue && wasOverdue {
			return true
		}
		wasOverdue = overdue
	}
	return false
}

// overdue reports whether the server has been quiet for longer than its work explains.
func (c *healthCheck) overdue() bool {
	s := c.s
	child, isChild := s.transport.(*stdio)
	suspended := isChild && child.child.Suspended()

	s.mu.Lock()
	defer s.mu.Unlock()
	quiet := time.Since(c.quietSince)
	switch {
	case quiet < pingTimeout:
		return false
	case suspended:
		return true
	case anyOf(s.pending, (*exchange).isWork):
		return false // a caller is still waiting, and has its own timeout
	case len(c.unanswered) == 0:
		return true
	case c.waiters == 0:
		return quiet > unwantedBusyTimeout
	}
	// With no call to blame it may be loading its data, as some do after the handshake.
	loading := !anyOf(c.unanswered, func(x *exchange) bool { return x.call != nil }) && time.Since(s.liveSince) < s.srv.startTimeout()
	return !loading && quiet > c.patience
}

// isWork reports whether x can keep a server busy.
func (x *exchange) isWork() bool {
	return !x.checksSession && x.method != mcp.MethodSubscriptionsListen
}

func anyOf(exchanges map[int64]*exchange, test func(*exchange) bool) bool {
	for _, x := range exchanges {
		if test(x) {
			return true
		}
	}
	return false
}

// end lets the waiting requests go on, and stops listening for the abandoned ones.
func (c *healthCheck) end() {
	s, p := c.s, c.s.pool
	s.mu.Lock()
	s.check.Store(nil)
	unanswered := c.unanswered
	c.unanswered = nil
	s.mu.Unlock()

	p.mu.Lock()
	p.broadcast()
	p.mu.Unlock()
	for _, x := range unanswered {
		s.transport.withdraw(x)
	}
}

// onlySessionHangs reports whether a remote server opens a second session, as a test,
// and still ignores this one. If not, the trouble is or was the network's or the whole
// server's, and the session may outlast it.
func (c *healthCheck) onlySessionHangs(ctx context.Context) bool {
	opening, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	trial, err := c.s.pool.connect(opening, nil)
	if err != nil {
		return false
	}
	trial.close()

	// The earlier probes may have been lost in an outage that is now over.
	pinging, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	c.probe(pinging, query{method: mcp.MethodPing, checksSession: true}, 0)
	return pinging.Err() != nil && ctx.Err() == nil
}

// replace ends a hung session, so that the next request opens another.
func (p *Pool) replace(s *Session) {
	p.countReplacement(1)
	defer p.countReplacement(-1)
	s.stopSending(s.srv.errorf(api.ServerConnectionFailed, "stopped answering, even a ping, so its session was ended"))
	s.close()
}

func (p *Pool) countReplacement(delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replacing += delta
	p.broadcast()
}
