package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/timed"
)

// starts are the efforts to add a session that a pool has made since it was last stopped.
type starts struct {
	ctx     context.Context // ends when the pool is stopped
	cancel  context.CancelFunc
	running int            // guarded by Pool.mu
	done    sync.WaitGroup // waits until each session is live, or its process gone
}

func newStarts() *starts {
	ctx, cancel := context.WithCancel(context.Background())
	return &starts{ctx: ctx, cancel: cancel}
}

// beginStart starts a session after a delay. The caller holds mu.
func (p *Pool) beginStart(holder string, delay time.Duration) {
	ctx := p.starts.ctx
	p.starts.running++
	p.starts.done.Go(func() {
		if !timed.Sleep(ctx, delay) {
			return
		}
		if s, err := p.start(ctx, holder); !p.finishStart(ctx, s, err) && s != nil {
			s.close()
		}
	})
}

// start opens a session, once there is room for it.
func (p *Pool) start(ctx context.Context, holder string) (*Session, *api.Error) {
	pl, err := p.findPlace(ctx, holder)
	if err != nil {
		return nil, err
	}
	s, err := p.connect(ctx, pl)
	if err != nil {
		pl.leave()
		return nil, err
	}
	pl.fill(s)
	return s, nil
}

// finishStart records how a start ended, and reports whether s is now live.
func (p *Pool) finishStart(ctx context.Context, s *Session, err *api.Error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	p.starts.running--
	p.broadcast()
	if err == nil {
		err = s.diedOf // it may have died just after its handshake
	}
	if err != nil {
		p.failedStarts++
		p.backoff.startFailed(p.srv.conn.Type == config.Stdio && err.Code != api.ServerBusy)
		p.recordFailure("server failed to start", err)
		return false
	}
	live := *p.live.Load()
	if len(live) == 0 {
		p.changed()
		if p.started {
			p.srv.restarts.Add(1)
		}
	}
	p.started, p.failed, s.liveSince = true, false, time.Now()
	s.markUsed()
	p.inheritLoss(s)
	p.sessions[s] = struct{}{}
	p.live.Store(new(append(slices.Clip(live), s)))
	revision := s.info.Load().ProtocolVersion
	p.srv.revision.Store(&revision)
	p.srv.logger.Info("server ready", "protocol", revision)
	return true
}

// connect opens a session in the way that is most likely to work, and in one
// other way if the failure points to it. A remote server has no place.
func (p *Pool) connect(ctx context.Context, pl *place) (*Session, *api.Error) {
	srv, timeout := p.srv, p.srv.startTimeout()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	hint, kind := *srv.revision.Load(), srv.conn.Type
	probeFirst := kind != config.SSE && (hint == "" || mcp.IsModernProtocol(hint))

	s, f := p.open(ctx, pl, kind, probeFirst)
	switch {
	case f == nil || ctx.Err() != nil:
	case kind == config.Stdio && f.lost():
		// Some servers exit on a first request that they do not know.
		s, f = p.open(ctx, pl, kind, !probeFirst)
	case f.suggestsOtherTransport():
		other := config.SSE
		if kind == config.SSE {
			other = config.HTTP
		}
		s, _ = p.open(ctx, pl, other, other == config.HTTP)
	}
	if s != nil {
		return s, nil
	}
	err := f.err
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		if hint == "" { // the probe may be what silenced the server
			srv.revision.Store(new(mcp.LATEST_LEGACY_PROTOCOL_VERSION))
		}
		err = srv.errorf(api.ServerConnectionFailed, "did not answer within %s of starting (startTimeout)", timeout)
		err.Details.Stderr = f.err.Details.Stderr
	case err.Code == api.ServerError, err.Code == api.ResultTooLarge:
		setCode(err, api.ServerConnectionFailed)
	}
	return nil, err
}

// suggestsOtherTransport reports whether a failed handshake may mean that an
// http server speaks only SSE, or the reverse.
func (f *failure) suggestsOtherTransport() bool {
	return f.status != 0 && f.status <= http.StatusNotImplemented && !f.endsHandshake()
}

// open makes one attempt at a session. If that fails it leaves nothing behind,
// and the caller may change the error.
func (p *Pool) open(ctx context.Context, pl *place, kind config.Transport, probeFirst bool) (*Session, *failure) {
	s := newSession(p, kind)
	var f *failure
	if kind == config.Stdio {
		f = s.useStdio(pl)
	} else {
		f = s.useRemote(ctx)
	}
	if f == nil {
		f = s.handshake(ctx, probeFirst)
	}
	if f == nil {
		return s, nil
	}
	s.close()
	f.err = f.err.Clone()
	if child, ok := s.transport.(*stdio); ok {
		f.err.Details.Stderr = child.stderrTail.String()
	}
	return nil, f
}
