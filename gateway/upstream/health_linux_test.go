package upstream

import (
	"syscall"
	"testing"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

func TestASuspendedChildIsEndedAndItsUnreadCallsMove(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{})
	r.configure(func(c *config.Config) { c.Preferences.DefaultTimeout = time.Hour })
	r.text("count", "")
	child := (*r.live.Load())[0].transport.(*stdio).child
	pid := r.server.PIDs()[0]
	equal(t, child.Suspended(), false)
	equal(t, syscall.Kill(pid, syscall.SIGSTOP), nil)
	for !child.Suspended() {
		time.Sleep(time.Millisecond)
	}

	patient := r.background(t.Context(), tool("echo", "{}"))
	for !child.HasUnreadInput() {
		time.Sleep(time.Millisecond)
	}
	fails(t, r.countWithin(500*time.Millisecond), api.ServerTimeout, true)
	equal(t, r.text("count", ""), "1")
	equal(t, syscall.Kill(pid, 0), error(syscall.ESRCH))
	equal(t, r.said(patient()), "{}")
	equal(t, r.server.Count("start"), 2)
	equal(t, r.server.Count("count"), 2)
}

func TestASuspendedServerUnderAWrapperIsEnded(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{}, func(c *config.Connection) {
		// The shell stays as the server's parent, beside a paused program that is not the server.
		const script = `sleep 1000 >/dev/null & until [ "$(readlink /proc/$!/fd/1)" = /dev/null ]; do :; done; kill -STOP $!; "$@"; exit`
		c.Command, c.Args = "sh", append([]string{"-c", script, "sh", c.Command}, c.Args...)
	})
	r.configure(func(c *config.Config) { c.Preferences.DefaultTimeout = time.Hour })
	r.text("count", "")
	child := (*r.live.Load())[0].transport.(*stdio).child
	equal(t, child.Suspended(), false)
	equal(t, syscall.Kill(r.server.PIDs()[0], syscall.SIGSTOP), nil)
	testenv.Eventually(t, "the server is suspended", child.Suspended)

	fails(t, r.countWithin(500*time.Millisecond), api.ServerTimeout, true)
	equal(t, r.text("count", ""), "1")
	equal(t, r.server.Count("start"), 2)
}

func TestAPoolPassesOverASuspendedMemberAndEndsIt(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{})
	r.size = 3
	r.configure(func(c *config.Config) { c.Preferences.DefaultTimeout = time.Hour })
	var holds []func() (Result, error)
	for len(*r.live.Load()) < r.size {
		holds = append(holds, r.hold(t.Context()))
	}
	r.server.Release()
	for _, wait := range holds {
		equal(t, r.said(wait()), "released")
	}
	first := (*r.live.Load())[0]
	equal(t, syscall.Kill(r.server.PIDs()[0], syscall.SIGSTOP), nil)
	testenv.Eventually(t, "the child is suspended", first.transport.(*stdio).child.Suspended)

	fails(t, r.countWithin(500*time.Millisecond), api.ServerTimeout, true)
	for range 11 {
		result, err := r.call("count", "")
		equal(t, err == nil && result.Session != first, true)
	}
	testenv.Eventually(t, "the member is ended", func() bool { return first.ctx.Err() != nil })
}
