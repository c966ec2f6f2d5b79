package cli

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"mcpgw/api"
	"mcpgw/api/client"
	"mcpgw/cmd/internal/daemon"
	"mcpgw/config"
	"mcpgw/config/state"
)

const (
	dialTimeout       = 10 * time.Second // for a remote gateway's TCP handshake, and again for TLS
	idleConnTimeout   = 30 * time.Second // shorter than a gateway's, which could close a connection under a call
	serverExitTimeout = time.Second      // for the servers of --no-daemon to exit by themselves
)

// connect returns a client of the gateway that the flags select. A fault in the
// set-up becomes the answer to each of its calls. If the gateway is in this
// process, disconnect stops it, and gives what is still running that long to end.
func (a *app) connect() (c *client.Client, disconnect func(timeout time.Duration)) {
	nothing := func(time.Duration) {}
	remote, err := a.remote()
	switch {
	case err != nil:
		return failingClient(err), nothing
	case remote != nil:
		a.log().Debug("calling a gateway", "url", remote.Redacted())
		t := transport((&net.Dialer{Timeout: dialTimeout}).DialContext)
		t.Proxy = http.ProxyFromEnvironment
		return &client.Client{Base: remote.String(), Key: keyFor(remote), Transport: t}, nothing
	case !a.noDaemon:
		return ownClient(a.dialOwn), nothing
	}
	s, err := a.setup()
	if err != nil {
		return failingClient(err), nothing
	}
	handler, stop, err := daemon.StartInProcess(s, a.version, a.log())
	if err != nil {
		return failingClient(err), nothing
	}
	return &client.Client{Transport: client.InProcess(handler)}, stop
}

// ownClient returns a client of the user's own gateway.
func ownClient(dial func(context.Context) (net.Conn, error)) *client.Client {
	t := transport(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) })
	return &client.Client{Transport: daemon.SendingEnvironment(t)}
}

func failingClient(err error) *client.Client {
	dial := func(context.Context, string, string) (net.Conn, error) { return nil, api.AsError(err) }
	return &client.Client{Transport: transport(dial)}
}

func transport(dial func(ctx context.Context, network, addr string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: dial, DisableCompression: true, MaxIdleConnsPerHost: 64,
		TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: idleConnTimeout,
	}
}

// setup returns what the user's own gateway runs on. Home is set even if no config is found.
func (a *app) setup() (s daemon.Setup, err error) {
	if a.demo && a.config != "" {
		return s, invalid("--demo", "cannot be used with --config")
	}
	s.Demo = a.demo
	if s.Home, err = state.Home(); err == nil && !s.Demo {
		s.Source, err = config.Find(a.config)
	}
	return s, err
}

// dialOwn connects to the user's own gateway. Its error is always an
// *api.Error, which tells the client that nothing was sent.
func (a *app) dialOwn(ctx context.Context) (net.Conn, error) {
	s, err := a.setup()
	if err != nil {
		return nil, api.AsError(err)
	}
	conn, err := daemon.Dial(ctx, s)
	if err != nil {
		return nil, api.AsError(err)
	}
	a.log().Debug("calling your own gateway", "socket", conn.RemoteAddr().String(), "config", s.Source.Path, "log", s.LogPath())
	return conn, nil
}

// remote returns the URL of the gateway to call, or nil for the user's own.
func (a *app) remote() (*url.URL, error) {
	name, text := "--gateway", a.gateway
	switch own := a.demo || a.noDaemon; {
	case own && text != "":
		return nil, invalid(name, "cannot be used with --demo or --no-daemon")
	case !own && text == "":
		name, text = "MCPGW_URL", os.Getenv("MCPGW_URL")
	}
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, invalid(name, "must be a base URL such as http://127.0.0.1:7411")
	}
	return u, nil
}

// keyFor returns the key to send. The generated one never leaves this machine.
func keyFor(remote *url.URL) string {
	if key := state.GivenKey(); key != "" || !isLoopback(remote.Hostname()) {
		return key
	}
	key, _ := defaultKey() // the gateway may need none, and says so if it does
	return key
}

func defaultKey() (string, error) {
	home, err := state.Home()
	if err != nil {
		return "", err
	}
	return state.DefaultKey(home)
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// log is the log of a command, which is silent without -v.
func (a *app) log() *slog.Logger {
	if !a.verbose {
		return slog.New(slog.DiscardHandler)
	}
	return daemon.NewLogger(a.stderr, isTerminal(a.stderr), slog.LevelDebug)
}

// printCurl prints the curl line for c. The user's own gateway is started, so that the line works.
func (a *app) printCurl(c *commandInput) error {
	remote, err := a.remote()
	if err != nil {
		return err
	}
	gateway := client.Client{Door: a.door()}
	var options []string
	key := "$MCPGW_KEY"
	if remote == nil {
		conn, err := a.dialOwn(context.Background())
		if err != nil {
			return err
		}
		defer conn.Close()
		options = []string{"--unix-socket", api.ShellQuote(conn.RemoteAddr().String()), "--noproxy", "localhost",
			"-H", api.ShellQuote(daemon.EnvironmentReference())}
		// Any request makes the environment known. If this one fails, so will the line.
		ownClient(func(context.Context) (net.Conn, error) { return conn, nil }).Get(context.Background(), "/healthz")
	} else {
		gateway.Base = remote.String()
		if self, err := os.Executable(); err == nil && state.GivenKey() == "" && isLoopback(remote.Hostname()) {
			key = "${MCPGW_KEY:-$(" + api.ShellQuote(self) + " key)}"
		}
	}
	line, err := gateway.Curl(c.op, c.values, append(options, "-H", `"Authorization: Bearer `+key+`"`)...)
	if err == nil {
		a.write([]byte(line + "\n"))
	}
	return err
}
