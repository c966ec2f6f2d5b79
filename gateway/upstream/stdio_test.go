package upstream

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// actAsGateway starts a server and waits to be killed.
func actAsGateway(command string, args []string) {
	host, _ := newHost()
	pool := NewServer(host, "s", config.Connection{Type: config.Stdio, Command: command, Args: args}, "").NewPool(PoolOptions{Changed: func() {}})
	_, err := pool.Ready(context.Background())
	fmt.Println(err)
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func TestNoiseIsSkippedAndLogged(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{Stdout: "Welcome, canary\n\x1b[1mbold\x1b[0m\n{\"level\":\"info\"}\nno newline"})
	r.configure(func(c *config.Config) { c.Secrets = c.Secrets.With("canary") })
	r.text("wire", rawReply(`Got: {"jsonrpc":"2.0","id":$ID,"method":"tools/call"}`+"\n"+
		`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"oh"}}`+"\n"+
		`{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"text":"ok"}]}}`))
	var lines []string
	for _, line := range r.srv.Logs() {
		lines = append(lines, line.Source+" "+line.Text)
	}
	for _, want := range []string{"stdout Welcome, ***", "stdout \x1b[1mbold", `stdout {"level":"info"}`, "stdout no newline", "stdout Got: {", "server error: oh"} {
		contains(t, strings.Join(lines, "\n"), want)
	}

	r.text("log", `{"text":"`+strings.Repeat("e", 999)+`\n","times":5000}`)
	r.text("log", `{"text":"canary","times":900000}`)
	r.text("log", `{"text":"\nthe end\n"}`)
	r.Stop(t.Context())
	contains(t, r.logs(), "the end")
	equal(t, len(r.logs()) <= logBytes && !strings.Contains(r.logs(), "ca"), true)
}

func TestAChildThatStopsReadingBlocksNoCaller(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{})
	deaf, _ := r.call("deafen", "")
	child := deaf.Session.transport.(*stdio)
	queue := func(req *Request, until func() bool) (timeOut func() error) {
		ctx, cancel := context.WithCancelCause(t.Context())
		wait := r.background(ctx, req)
		testenv.Eventually(t, "the request is stuck", func() bool {
			child.mu.Lock()
			defer child.mu.Unlock()
			return until()
		})
		return func() error {
			cancel(context.DeadlineExceeded)
			return second(wait())
		}
	}
	queued := func() bool { return slices.ContainsFunc(child.queue, func(x *exchange) bool { return x.call != nil }) }
	written := queue(tool("echo", `{"s":"`+strings.Repeat("x", 4<<20)+`"}`), func() bool { return child.offset > 4<<20 })
	behindIt := queue(tool("count", ""), queued)
	fails(t, written(), api.ServerTimeout, true)
	fails(t, behindIt(), api.ServerTimeout, false)
	child.mu.Lock()
	defer child.mu.Unlock()
	equal(t, queued(), false)
}

func TestARequestThatADeadChildNeverReadGoesToTheNext(t *testing.T) {
	t.Parallel()
	r := setUp(t, upstreamtest.Stdio, options{})
	for i := range 2 * failuresBeforeDelay {
		deaf, _ := r.call("deafen", "")
		wait := r.background(t.Context(), tool("count", ""))
		testenv.Eventually(t, "the call is on its way", func() bool { return deaf.Session.load.Load() == 1 })
		child, err := os.FindProcess(r.server.PIDs()[i])
		equal(t, err, nil)
		equal(t, child.Kill(), nil)
		equal(t, r.said(wait()), "1")
		equal(t, r.server.Count("count"), i+1)
	}
	equal(t, r.srv.Stats().Restarts, 2*failuresBeforeDelay)
}

func TestAChildGetsOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("MCPGW_KEY", "canary")
	t.Setenv("LC_TIME", "C")
	t.Setenv("TZ", "UTC")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	seen := setUp(t, upstreamtest.Stdio, options{}, func(c *config.Connection) {
		c.Dir, c.Env = dir, map[string]string{"Mixed": "a=b", "TZ": "CET"}
	}).inspect(&Request{})
	equal(t, seen.Dir, dir)
	for entry, want := range map[string]bool{"Mixed=a=b": true, "LC_TIME=C": true, "TZ=CET": true, "TZ=UTC": false, "MCPGW_KEY=canary": false} {
		equal(t, slices.Contains(seen.Env, entry), want)
	}
}

func TestCommandsResolveAsInTheChildsShell(t *testing.T) {
	t.Parallel()
	for _, adjust := range []func(*config.Connection, string, string){
		func(c *config.Connection, dir, name string) { c.Dir, c.Command = dir, "./"+name },
		func(c *config.Connection, dir, name string) { c.Env, c.Command = map[string]string{"PATH": dir}, name },
	} {
		setUp(t, upstreamtest.Stdio, options{}, func(c *config.Connection) { adjust(c, filepath.Dir(c.Command), filepath.Base(c.Command)) }).ready()
	}
	for want, c := range map[string]config.Connection{
		"'no-such-command' was not found": {Type: config.Stdio, Command: "no-such-command"},
		"working directory":               {Type: config.Stdio, Command: "sh", Dir: filepath.Join(t.TempDir(), "gone")},
	} {
		contains(t, fails(t, second(connect(t, c).call("echo", "")), api.ServerConnectionFailed, false).Message, want)
	}
}
