package gateway

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstream"
	"mcpgw/gateway/upstreamtest"
)

// The operations are tested over HTTP, in package rest. These are the tests
// that cannot wait for real timers.

func TestMain(m *testing.M) {
	upstreamtest.Main()
	testenv.Seed()
	os.Exit(m.Run())
}

func start(t *testing.T, s *upstreamtest.Server) *Gateway {
	t.Helper()
	cfg, err := config.Single("s", append([]string{s.Command}, s.Args...), nil)
	if err != nil {
		t.Fatal(err)
	}
	g, err := New(cfg, Options{Home: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close(now()) })
	return g
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAServerThatWasOnlyListedIsStopped(t *testing.T) {
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{})
	g := start(t, s)
	b := must(g.target(g.Owner(), "s", "")).binding
	expire := func() (wasDue bool) {
		b.idleMu.Lock()
		defer b.idleMu.Unlock()
		return b.idle != nil && b.idle.Reset(0)
	}

	must(g.ListTools(t.Context(), g.Owner(), &api.Input{Server: "s"}))
	testenv.Eventually(t, "a stop is due", expire)
	testenv.Eventually(t, "the server stops", func() bool { return b.state() == api.Stopped })
	if must(g.ListTools(t.Context(), g.Owner(), &api.Input{Server: "s"})).CachedAt == "" || s.Count("start") != 1 {
		t.Error("the saved catalog did not answer")
	}

	must(g.ListTools(t.Context(), g.Owner(), &api.Input{Server: "s", Refresh: true}))
	must(g.Exec(t.Context(), g.Owner(), &api.Input{Server: "s", Tool: "count"}))
	if expire() {
		t.Error("a server that has taken a call is due to stop")
	}
}

func TestAnIdleSessionIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, &upstreamtest.Server{Command: "never-started"})
		must(g.OpenSession(t.Context(), g.Owner(), &api.Input{Session: "mine"}))
		for range 2 {
			time.Sleep(sessionLife - time.Second)
			must(g.target(g.Owner(), "s", "mine"))
		}
		time.Sleep(sessionLife + time.Second)
		if _, err := g.target(g.Owner(), "s", "mine"); !api.Is(err, api.SessionLost) {
			t.Errorf("got %v", err)
		}
	})
}

func TestProgressRestartsTheClockUpToALimit(t *testing.T) {
	for _, c := range []struct{ reportFor, want time.Duration }{
		{0, time.Minute},
		{5 * time.Minute, 6 * time.Minute},
		{time.Hour, longestCall},
	} {
		synctest.Test(t, func(t *testing.T) {
			x, begun := &call{timeout: time.Minute}, time.Now()
			_, err := x.timed(t.Context(), func(ctx context.Context) (upstream.Result, error) {
				for time.Since(begun) < c.reportFor && ctx.Err() == nil {
					time.Sleep(time.Second)
					x.onProgress(api.Progress{})
					synctest.Wait()
				}
				<-ctx.Done()
				return upstream.Result{}, interrupted(ctx, "")
			})
			if took := time.Since(begun); took != c.want || !api.Is(err, api.ServerTimeout) {
				t.Errorf("with progress for %v, it ended after %v with %v", c.reportFor, took, err)
			}
		})
	}
}

func TestASurveyNamesAServerThatIsOverdue(t *testing.T) {
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{Silent: true})
	g := start(t, s)
	b := must(g.target(g.Owner(), "s", "")).binding
	b.renewal().started = time.Now().Add(-surveyWait)
	if got := must(g.Discover(t.Context(), g.Owner(), new(api.Input))); got.Unavailable["s"] != api.Starting {
		t.Errorf("got %+v", got)
	}
}

func TestALinkStopsWaitingForAStartAtItsDeadline(t *testing.T) {
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{Silent: true})
	g := start(t, s)
	g.Config().Servers[0].Timeout = time.Hour
	token := api.Text(api.Member(must(g.CreateLink(t.Context(), g.Owner(), new(api.Input))).Data, "token"))
	c := must(g.Follow(t.Context(), token))
	if patience := c.patience(time.Hour); patience > linkWait {
		t.Errorf("it would wait %v", patience)
	}
	c.deadline = time.Now()
	for i, do := range []func(context.Context, *Caller, *api.Input) (api.Reply, error){
		g.GetServer, g.InspectServer, g.ListTools, g.SearchTools, g.GetToolSchema, g.ListPrompts, g.GetPromptSchema,
		g.ListResources, g.SearchResources, g.GetResourceSchema, g.ReadResource,
	} {
		if _, err := do(t.Context(), c, &api.Input{Server: "s"}); !api.Is(err, api.ServerTimeout) || api.AsError(err).Sent {
			t.Errorf("operation %d: got %v", i, err)
		}
	}
}
