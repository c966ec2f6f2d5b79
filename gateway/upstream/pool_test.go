package upstream

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

func TestRacingCallersShareOneStart(t *testing.T) {
	everywhere(t, options{HoldStart: true, Instructions: "Be kind."}, func(t *testing.T, r *rig) {
		equal(t, r.state(), api.Stopped)
		e := fails(t, second(r.Call(ended(), tool("count", ""))), api.OperationCancelled, false)
		contains(t, e.Message, "still starting")
		equal(t, r.state(), api.Starting)

		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { r.text("count", "") })
		}
		testenv.Eventually(t, "all are waiting", func() bool { return r.srv.Stats().InFlight == 100 })
		r.server.Release()
		wg.Wait()
		equal(t, r.text("count", ""), "101")
		equal(t, r.state(), api.Ready)
		equal(t, len(r.server.PIDs()) <= 1, true)
		info := r.ready()
		equal(t, info.Version+" "+info.Instructions, "1.2.3 Be kind.")
		contains(t, string(info.Capabilities), `"tools"`)
	})
}

func TestReadyAllocatesNothing(t *testing.T) {
	r := setUp(t, upstreamtest.Stdio, options{})
	r.ready()
	equal(t, testing.AllocsPerRun(100, func() { _, _ = r.Ready(t.Context()) }), 0)
}

func TestEveryRevisionConnectsWhateverTheHint(t *testing.T) {
	t.Parallel()
	for _, transport := range upstreamtest.Transports() {
		for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", upstreamtest.Legacy, upstreamtest.Modern} {
			for _, hint := range []string{upstreamtest.Legacy, upstreamtest.Modern} {
				r := setUp(t, transport, options{Revision: revision})
				r.srv.revision.Store(&hint)
				info, err := r.Ping(t.Context())
				if err != nil || info.ProtocolVersion != revision {
					t.Fatalf("%s %s with hint %s: %v, %v", transport, revision, hint, info, err)
				}
				equal(t, r.text("count", ""), "1")
			}
		}
	}
}

func TestAServerThatCannotTakeTheProbeConnects(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, transport := range []string{upstreamtest.Stdio, upstreamtest.HTTP} {
		for _, probe := range []upstreamtest.Probe{upstreamtest.IgnoreProbe, upstreamtest.ExitOnProbe} {
			r := setUp(t, transport, options{Probe: probe})
			equal(t, r.ready().ProtocolVersion, upstreamtest.Legacy)
			r.Stop(t.Context())
			equal(t, r.text("count", ""), "1")
			equal(t, r.server.Count("server/discover"), map[string]int{upstreamtest.Stdio: 1, upstreamtest.HTTP: 0}[transport])
		}
	}
}

func TestASlow2026ServerIsNotTakenForAnOlderOne(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{Revision: upstreamtest.Modern, HoldStart: true})
	wait := r.background(t.Context(), tool("count", ""))
	testenv.Eventually(t, "it is offered the older handshake", func() bool { return r.server.Count("initialize") == 1 })
	r.server.Release()
	equal(t, r.said(wait()), "1")
	equal(t, r.modern(), true)
}

func TestAServerThatNeverAnswersFailsItsStart(t *testing.T) {
	everywhere(t, options{Silent: true}, func(t *testing.T, r *rig) {
		r.configure(func(c *config.Config) { c.Gateway.Limits.StartTimeout = 100 * time.Millisecond })
		contains(t, fails(t, second(r.call("echo", "")), api.ServerConnectionFailed, false).Message, "startTimeout")
		state, err := r.State()
		equal(t, state, api.Failed)
		fails(t, err, api.ServerConnectionFailed, false)
	})
}

func TestAFailedStartSaysWhyAndThenBacksOff(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", lineBytes-3) + "canary\n"
	r := setUp(t, upstreamtest.Stdio, options{ExitStatus: 7, Stderr: long + "bad key canary"})
	r.configure(func(c *config.Config) { c.Secrets = c.Secrets.With("canary") })
	for i := range failuresBeforeDelay {
		e := fails(t, second(r.call("echo", "")), api.ServerConnectionFailed, false)
		equal(t, *e.Details.ExitStatus, 7)
		contains(t, e.Details.Stderr, "bad key ***")
		equal(t, strings.Contains(e.Details.Stderr+r.logs(), "xcan"), false)
		equal(t, r.server.Count("start"), i+1)
	}
	r.mu.Lock()
	equal(t, r.backoff.failures, failuresBeforeDelay)
	r.backoff.failures = 100 // a delay that no slow machine outlasts
	r.mu.Unlock()
	contains(t, fails(t, second(r.call("echo", "")), api.ServerConnectionFailed, false).Message, "the next start is in")
	equal(t, r.server.Count("start"), failuresBeforeDelay)
	fails(t, second(r.Ping(t.Context())), api.ServerConnectionFailed, false)
	equal(t, r.server.Count("start"), failuresBeforeDelay+1)
}

func TestProcessesAreLimited(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{})
	r.configure(func(c *config.Config) { c.Gateway.Limits.MaxProcesses = 1 })
	wait := r.hold(t.Context())
	other := r.srv.NewPool(PoolOptions{Changed: func() {}})
	defer other.Close(t.Context())
	contains(t, fails(t, second(other.Ready(t.Context())), api.ServerBusy, false).Message, "maxProcesses")
	r.server.Release()
	equal(t, r.said(wait()), "released")
	equal(t, second(other.Ready(t.Context())), nil)
	equal(t, r.state(), api.Stopped)
}

func TestAPoolGrowsOnlyUnderLoad(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{Serial: true}, func(c *config.Connection) { c.PoolSize = 3 })
	r.text("count", "")
	equal(t, r.text("count", ""), "2")
	var waits []func() (Result, error)
	for range 10 {
		waits = append(waits, r.background(t.Context(), tool("hold", "")))
	}
	testenv.Eventually(t, "the pool is full", func() bool { return len(*r.live.Load()) == 3 })
	r.server.Release()
	for _, wait := range waits {
		equal(t, r.said(wait()), "released")
	}
	equal(t, r.server.Count("start"), 3)
	equal(t, r.srv.Stats().Restarts, 0)
}

func TestStopLetsCallsFinishAndLaterOnesStartAnew(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		first, _ := r.call("count", "")
		wait := r.hold(t.Context())
		var stopping sync.WaitGroup
		stopping.Go(func() { r.Stop(t.Context()) })
		testenv.Eventually(t, "the session is detached", func() bool { return r.state() == api.Stopped })
		fails(t, second(r.Call(t.Context(), &Request{Name: "count", On: first.Session})), api.SessionLost, false)
		next, err := r.call("count", "")
		equal(t, err == nil && next.Session != first.Session, true)
		r.server.Release()
		equal(t, r.said(wait()), "released")
		stopping.Wait()
		equal(t, r.srv.Stats().Restarts, 1)
		equal(t, second(r.Call(t.Context(), &Request{Name: "count", On: next.Session})), nil)
	})
}

func TestCloseEndsCallsAndStarts(t *testing.T) {
	everywhere(t, options{}, func(t *testing.T, r *rig) {
		wait := r.hold(t.Context())
		r.Close(ended())
		fails(t, second(wait()), api.OutcomeUnknown, true)
		equal(t, second(r.call("echo", "")), ErrClosed)

		r = setUp(t, r.server.Type, options{Silent: true})
		wait = r.background(t.Context(), tool("echo", ""))
		testenv.Eventually(t, "it is starting", func() bool { return r.state() == api.Starting })
		r.Close(t.Context())
		equal(t, second(wait()), ErrClosed)
	})
}

func TestAPinnedSessionIsNeverReplaced(t *testing.T) {
	t.Parallel()
	for _, transport := range upstreamtest.Transports() {
		r := setUp(t, transport, options{})
		r.Pool = r.srv.NewPool(PoolOptions{Pinned: true, Changed: func() {}})
		r.text("set", `{"value":"mine"}`)
		fails(t, second(r.call("crash", "")), api.OutcomeUnknown, true)
		for range 2 {
			fails(t, second(r.call("get", "")), api.SessionLost, false)
		}
		equal(t, r.server.Count("get"), 0)
		equal(t, r.srv.Stats().Restarts, 0)
	}
}

func TestCallsSurviveStopsAtAnyMoment(t *testing.T) {
	everywhere(t, options{Unlogged: true}, func(t *testing.T, r *rig) {
		r.size = 2
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				for args := `{"i":` + strings.Repeat("1", i+1) + `}`; ctx.Err() == nil; {
					result, err := r.call("echo", args)
					if e, ok := errors.AsType[*api.Error](err); !ok || e.Code != api.OutcomeUnknown && e.Sent {
						equal(t, r.said(result, err), args)
					}
				}
			})
		}
		for range 5 {
			r.text("echo", "")
			r.Stop(ended())
		}
		cancel()
		wg.Wait()
	})
}
