package upstream

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// pastVerdict is long enough for a health check to end a session, if it is going to.
const pastVerdict = pingTimeout + 3*probeInterval

// withSessions runs a test on each transport, with a value kept in the server's session.
func withSessions(t *testing.T, o options, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, transport := range upstreamtest.Transports() {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			r := setUp(t, transport, o)
			r.text("set", `{"value":"kept"}`)
			test(t, r)
		})
	}
}

// timeOutAHold makes a call of hold, which times out once the server runs it.
func (r *rig) timeOutAHold() {
	r.t.Helper()
	ctx, cancel := context.WithCancelCause(r.t.Context())
	wait := r.hold(ctx)
	cancel(context.DeadlineExceeded)
	fails(r.t, second(wait()), api.ServerTimeout, true)
}

func (r *rig) countWithin(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), timeout)
	defer cancel()
	return second(r.Call(ctx, tool("count", "")))
}

func TestASessionThatDiesOnACancellationIsReplacedForTheNextCall(t *testing.T) {
	withSessions(t, options{DiesOnCancel: true}, func(t *testing.T, r *rig) {
		r.configure(func(c *config.Config) { c.Preferences.DefaultTimeout = time.Hour }) // it has answered the call, so it is not busy
		r.timeOutAHold()
		equal(t, r.text("get", ""), "")
		equal(t, r.server.Count("get"), 1)
		equal(t, r.server.Count("hold"), 1)
		contains(t, r.logs(), "stopped answering")
	})
}

func TestANamedSessionThatHangsIsLost(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{DiesOnCancel: true})
	r.pinned = true
	r.timeOutAHold()
	fails(t, second(r.call("get", "")), api.SessionLost, false)
}

func TestASlowServerThatAnswersStays(t *testing.T) {
	for name, o := range map[string]options{
		"a ping":      {IgnoresCancel: true},
		"only a list": {IgnoresCancel: true, IgnoresPing: true},
	} {
		t.Run(name, func(t *testing.T) {
			withSessions(t, o, func(t *testing.T, r *rig) {
				r.timeOutAHold()
				equal(t, r.text("get", ""), "kept")
				equal(t, r.server.Count("ping"), 1)
				equal(t, r.server.Count("notifications/cancelled") <= 1, true)
			})
		})
	}
}

func TestAServerThatIsBusyWithOneThingAtATime(t *testing.T) {
	t.Parallel()
	// Each case leaves the server busy, and returns what to check once it has been released.
	cases := map[string]func(*rig) func(){
		"stays for another caller's call": func(r *rig) func() {
			long := r.hold(r.t.Context())
			fails(r.t, r.countWithin(time.Second), api.ServerTimeout, true)
			next := r.background(r.t.Context(), tool("get", ""))
			return func() { equal(r.t, r.said(long())+" "+r.said(next()), "released kept") }
		},
		"stays while nobody needs it": func(r *rig) func() {
			r.timeOutAHold()
			session := (*r.live.Load())[0]
			return func() {
				testenv.Eventually(r.t, "the check is over", func() bool { return session.check.Load() == nil })
			}
		},
		"stays for its entry's timeout, and gets no more calls": func(r *rig) func() {
			r.configure(func(c *config.Config) { c.Preferences.DefaultTimeout = time.Hour })
			r.timeOutAHold()
			next := r.background(r.t.Context(), tool("get", ""))
			fails(r.t, r.countWithin(100*time.Millisecond), api.ServerTimeout, false)
			return func() { equal(r.t, r.said(next()), "kept"); equal(r.t, r.server.Count("count"), 0) }
		},
		"stays for a caller who will wait long": func(r *rig) func() {
			r.timeOutAHold()
			next := r.background(r.t.Context(), &Request{Name: "get", Timeout: time.Hour})
			return func() { equal(r.t, r.said(next()), "kept") }
		},
	}
	// The cases share one wait, which is most of the test's time.
	var rigs []*rig
	var checks []func()
	for _, makeBusy := range cases {
		r := setUp(t, upstreamtest.Stdio, options{Serial: true, IgnoresCancel: true})
		r.text("set", `{"value":"kept"}`)
		rigs, checks = append(rigs, r), append(checks, makeBusy(r))
	}
	time.Sleep(pastVerdict)
	for i, r := range rigs {
		r.server.Release()
		checks[i]()
		equal(t, r.text("get", ""), "kept")
	}
}

func TestAServerThatNeverFinishesACallIsReplacedOnceItIsNeeded(t *testing.T) {
	withSessions(t, options{Serial: true, IgnoresCancel: true}, func(t *testing.T, r *rig) {
		r.timeOutAHold()
		equal(t, r.text("get", ""), "")
		equal(t, r.server.Count("hold"), 1)
	})
}

func TestAHungSessionIsReplacedBeforeTheNextCallTimesOut(t *testing.T) {
	withSessions(t, options{Serial: true, IgnoresCancel: true}, func(t *testing.T, r *rig) {
		const timeout = 10 * time.Second
		r.configure(func(c *config.Config) { c.Preferences.DefaultTimeout = timeout })
		r.timeOutAHold()
		check := (*r.live.Load())[0].check.Load()
		equal(t, check.patience+2*probeInterval+pingTimeout < timeout, true)
		equal(t, r.text("get", ""), "")
	})
}

func TestARemoteSessionOutlastsAStallOfItsWholeServer(t *testing.T) {
	t.Parallel()
	var stalled atomic.Bool
	r := setUp(t, upstreamtest.HTTP, options{Intercept: func(_ http.ResponseWriter, req *http.Request, m upstreamtest.Message) bool {
		if m.Method == "initialize" {
			stalled.Store(false) // just in time for the trial, but what came before is lost
		}
		if !stalled.Load() || m.ID == "" || m.Method == "server/discover" {
			return false
		}
		<-req.Context().Done()
		return true
	}})
	r.text("set", `{"value":"kept"}`)
	stalled.Store(true)
	fails(t, r.countWithin(time.Second), api.ServerTimeout, true)
	equal(t, r.text("get", ""), "kept")
}

func TestAPoolSendsCallsAroundABusySession(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{Serial: true, IgnoresCancel: true})
	r.size = 2
	r.configure(func(c *config.Config) { c.Preferences.DefaultTimeout = time.Hour })
	r.timeOutAHold()
	equal(t, r.text("count", ""), "1")
	equal(t, r.server.Count("start"), 2)
}
