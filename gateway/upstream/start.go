package upstream

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/config"
)

// start is one effort to add a session to a pool.
type start struct {
	cancel  context.CancelFunc
	stopped bool          // the pool no longer wants it; guarded by Pool.mu
	done    chan struct{} // closed when the session is live, or its process gone
	err     *api.Error    // read after done; nil if it was stopped
}

// begin starts a session after a delay. The caller holds mu.
func (p *Pool) begin(delay time.Duration) *start {
	ctx, cancel := context.WithCancel(context.Background())
	st := &start{cancel: cancel, done: make(chan struct{})}
	p.starts[st] = struct{}{}
	go func() {
		defer cancel()
		var s *Session
		var err *api.Error
		if sleep(ctx, delay) {
			s, err = p.connect(ctx)
		}
		if !p.enrol(st, s, err) && s != nil {
			s.close()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.starts, st)
		close(st.done)
		p.signal()
	}()
	return st
}

// enrol records how a start ended, and reports whether s is now live.
func (p *Pool) enrol(st *start, s *Session, err *api.Error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil && !st.stopped && len(*p.live.Load()) == 0 {
		p.mu.Unlock()
		p.changed()
		p.mu.Lock()
	}
	if st.stopped {
		return false
	}
	if err == nil && s.retired.Load() {
		p.mu.Unlock()
		<-s.ctx.Done()
		p.mu.Lock()
		err = s.cause
	}
	if err != nil {
		st.err, p.lastErr, p.failed = err, err, true
		p.backoff.failed(p.srv.conn.Type == config.Stdio && err.Code != api.ServerBusy)
		p.srv.Logf("%s", err.Message)
		p.srv.report(slog.LevelWarn, "server failed to start", slog.String("error", err.Message))
		return false
	}
	live := *p.live.Load()
	if p.started && len(live) == 0 {
		p.srv.restarts.Add(1)
	}
	p.started, p.failed, s.born = true, false, time.Now()
	p.sessions[s] = struct{}{}
	p.live.Store(new(append(slices.Clip(live), s)))
	delete(p.starts, st)
	revision := s.terms.Load().ProtocolVersion
	p.srv.revision.Store(&revision)
	p.srv.report(slog.LevelInfo, "server ready", slog.String("protocol", revision))
	return true
}

// connect opens a session in the way that is most likely to work, and in one
// other way if the server's refusal points to it.
func (p *Pool) connect(ctx context.Context) (*Session, *api.Error) {
	srv, timeout := p.srv, p.srv.limits().StartTimeout
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	hint := *srv.revision.Load()
	kind := srv.conn.Type
	probe := kind != config.SSE && (hint == "" || mcp.IsModernProtocol(hint))

	s, out := p.open(ctx, kind, probe)
	wrongDoor := out.status != 0 && out.status <= http.StatusNotImplemented && out.status != http.StatusTooManyRequests && !out.hopeless()
	switch {
	case out.err == nil || ctx.Err() != nil:
	case kind == config.Stdio && out.err.Code == api.OutcomeUnknown:
		// It read our first words and exited, as some do on the other era's.
		s, out = p.open(ctx, kind, !probe)
	case wrongDoor:
		other := config.SSE
		if kind == config.SSE {
			other = config.HTTP
		}
		if second, result := p.open(ctx, other, other == config.HTTP); result.err == nil {
			return second, nil
		}
	}
	switch {
	case out.err == nil:
		return s, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		if hint == "" { // the probe may be what silenced it
			srv.revision.Store(new(mcp.LATEST_LEGACY_PROTOCOL_VERSION))
		}
		err := srv.errorf(api.ServerConnectionFailed, "did not answer within %s of starting (startTimeout)", timeout)
		err.Details.Stderr = out.err.Details.Stderr
		return nil, err
	}
	return nil, unsent(out.err, api.OutcomeUnknown, api.ServerError, api.ResultTooLarge)
}

// unsent restates the failure of a request that runs nothing. The given codes
// become SERVER_CONNECTION_FAILED.
func unsent(err *api.Error, codes ...api.Code) *api.Error {
	err = err.Clone()
	err.Sent = false
	if slices.Contains(codes, err.Code) {
		err.Code, err.ExitCode = api.ServerConnectionFailed, api.ServerConnectionFailed.Exit()
	}
	return err
}

// open makes one attempt at a session, and leaves nothing behind if it fails.
func (p *Pool) open(ctx context.Context, kind config.Transport, probe bool) (*Session, outcome) {
	s := newSession(p)
	var out outcome
	switch kind {
	case config.HTTP:
		out.err = s.useStreamable()
	case config.SSE:
		out = s.useSSE(ctx)
	default:
		out.err = s.useStdio()
	}
	if out.err == nil {
		out = s.greet(ctx, probe)
	}
	if out.err == nil {
		return s, out
	}
	s.close()
	if child, ok := s.wire.(*stdio); ok {
		out.err.Details.Stderr = child.stderr.String()
	}
	return nil, out
}

// backoff spaces out the starts of a process that keeps dying young. Remote
// servers have none: a failed start costs them no more than the call would.
type backoff struct {
	strikes  int
	latest   time.Time     // the latest failure
	patience time.Duration // a caller waits out a delay this short, and is refused a longer one
}

const (
	freeStrikes = 3
	firstDelay  = 250 * time.Millisecond
	longestWait = 30 * time.Second
	youth       = 10 * time.Second
)

// failed records a failed start.
func (b *backoff) failed(strike bool) {
	b.latest, b.patience = time.Now(), 0
	if strike {
		b.strikes++
	}
}

// died records the death of a session. The next start is likely to work, so
// callers wait for it if they can.
func (b *backoff) died(s *Session) {
	if _, child := s.wire.(*stdio); !child || s.served.Load() || time.Since(s.born) > youth {
		*b = backoff{}
		return
	}
	b.failed(true)
	b.patience = time.Second
}

func (b *backoff) remaining() time.Duration {
	if b.strikes < freeStrikes {
		return 0
	}
	return max(0, min(firstDelay<<min(b.strikes-freeStrikes, 10), longestWait)-time.Since(b.latest))
}

// mayGrow keeps a pool that has a working session from trying for another at every call.
func (b *backoff) mayGrow() bool { return time.Since(b.latest) > youth && b.remaining() == 0 }

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	return !within(d, ctx.Done()) && ctx.Err() == nil
}

// within reports whether c was ready before d passed.
func within(d time.Duration, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-time.After(d):
		return false
	}
}
