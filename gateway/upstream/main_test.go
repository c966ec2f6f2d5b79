package upstream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/goleak"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/upstreamtest"
)

// role makes the test binary act as another program, named by its first argument.
const role = "-role="

func TestMain(m *testing.M) {
	upstreamtest.Main()
	switch os.Args[min(1, len(os.Args)-1)] {
	case role + "mcp-go":
		serveReferenceOnStdio()
	case role + "gateway":
		actAsGateway(os.Args[2], os.Args[3:])
	default:
		goleak.VerifyTestMain(m)
	}
}

type options = upstreamtest.Options

// rig is a pool on one server.
type rig struct {
	*Pool
	t       testing.TB
	server  *upstreamtest.Server
	config  *atomic.Pointer[config.Config]
	changes atomic.Int32
}

func newHost() (*Host, *atomic.Pointer[config.Config]) {
	c := new(atomic.Pointer[config.Config])
	c.Store(&config.Config{
		Preferences: config.Preferences{MaxRetries: 3},
		Gateway:     config.Gateway{Limits: config.Limits{MaxResultBytes: 64 << 20, MaxInFlight: 1024, StartTimeout: time.Minute}},
	})
	return &Host{Version: "test", Config: c.Load}, c
}

// configure puts an edited copy of the config in force, as a reload does, since a session may be reading it.
func (r *rig) configure(edit func(*config.Config)) {
	c := *r.config.Load()
	edit(&c)
	r.config.Store(&c)
}

// connect returns a rig that must have given back all it took when the test ends.
func connect(t testing.TB, c config.Connection) *rig {
	host, cfg := newHost()
	r := &rig{t: t, config: cfg}
	r.Pool = NewServer(host, "s", c, "").NewPool(PoolOptions{Changed: func() { r.changes.Add(1) }})
	t.Cleanup(func() {
		r.Close(ended())
		if p, b, calls := host.Children().Processes, host.Memory.Used()+host.Memory.Spilled(), r.srv.Stats().InFlight; p != 0 || b != 0 || calls != 0 {
			t.Errorf("still counted after Close: %d processes, %d bytes, %d calls", p, b, calls)
		}
		if t.Failed() {
			t.Logf("server log:\n%.3000s", r.logs())
		}
	})
	return r
}

func connection(s *upstreamtest.Server) config.Connection {
	return config.Connection{Type: config.Transport(s.Type), Command: s.Command, Args: s.Args, URL: s.URL}
}

func setUp(t testing.TB, transport string, o options, adjust ...func(*config.Connection)) *rig {
	server := upstreamtest.Start(t, transport, o)
	c := connection(server)
	for _, f := range adjust {
		f(&c)
	}
	r := connect(t, c)
	r.server = server
	return r
}

// everywhere runs a test on each transport, in each era and framing that it has.
func everywhere(t *testing.T, o options, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, name := range []string{"stdio", "stdio 2026", "http", "http streamed", "http 2026", "sse"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := o
			transport, variant, _ := strings.Cut(name, " ")
			if o.Streamed = variant == "streamed"; variant == "2026" {
				o.Revision = upstreamtest.Modern
			}
			test(t, setUp(t, transport, o))
		})
	}
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func tool(name, args string) *Request { return &Request{Name: name, Args: jsontext.Value(args)} }

func (r *rig) call(name, args string) (Result, error) { return r.Call(r.t.Context(), tool(name, args)) }

// text returns the first text block of a call that must succeed.
func (r *rig) text(name, args string) string {
	r.t.Helper()
	return r.said(r.call(name, args))
}

func (r *rig) said(result Result, err error) string {
	r.t.Helper()
	content := api.Decode[api.ToolResult](result.Value).Content
	if err != nil || len(content) == 0 {
		r.t.Errorf("got %.300s, %v; want a text", result.Value, err)
		return ""
	}
	return content[0].Text
}

func (r *rig) inspect(req *Request) upstreamtest.Inspection {
	r.t.Helper()
	req.Name = "inspect"
	return api.Decode[upstreamtest.Inspection](jsontext.Value(r.said(r.Call(r.t.Context(), req))))
}

func (r *rig) ready() *Info {
	r.t.Helper()
	info, err := r.Ready(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return info
}

func (r *rig) modern() bool { return r.ready().ProtocolVersion == upstreamtest.Modern }

func (r *rig) logs() string { return r.srv.log.String() }

func (r *rig) state() api.ServerState {
	state, _ := r.State()
	return state
}

// background starts a call, and returns a function that waits for it.
func (r *rig) background(ctx context.Context, req *Request) func() (Result, error) {
	var result Result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = r.Call(ctx, req)
	}()
	return func() (Result, error) {
		<-done
		return result, err
	}
}

// hold is background for the tool hold, and returns once the server runs it.
func (r *rig) hold(ctx context.Context) func() (Result, error) {
	running := make(chan struct{}, 1)
	wait := r.background(ctx, &Request{Name: "hold", Interactive: true, Progress: func(api.Progress) { wake(running) }})
	<-running
	return wait
}

func fails(t testing.TB, err error, code api.Code, sent bool) api.Error {
	t.Helper()
	e, ok := errors.AsType[*api.Error](err)
	if !ok || e.Code != code || e.Sent != sent || e.ExitCode != code.Exit() || !strings.Contains(e.Message, "'s'") {
		t.Fatalf("got %s; want %s with sent=%v that names the server", api.Marshal(api.AsError(err)), code, sent)
	}
	return *e
}

func second[T any](_ T, err error) error { return err }

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %.2000q", part, text)
	}
}
