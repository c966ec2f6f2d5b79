package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"

	"github.com/spf13/pflag"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/config/state"
)

// ServeOptions configure [Serve].
type ServeOptions struct {
	Version  string
	Flags    *pflag.FlagSet // these override the config's settings
	NoAuth   bool
	Verbose  bool // log everything, whatever the config's level
	Stderr   io.Writer
	Terminal bool // Stderr is a terminal
}

// Serve runs a gateway with a TCP listener until a signal stops it.
func Serve(s Setup, o ServeOptions) error {
	logs := &logBuffer{out: o.Stderr, terminal: o.Terminal}
	defer logs.Close()
	h := &host{setup: s, mode: foreground, options: o}
	h.log = logs.logger(&h.logLevel)
	if o.Verbose {
		h.log = logs.logger(slog.LevelDebug)
	}
	if err := h.open(); err != nil {
		return err
	}
	h.run(func(socketErr error) {
		if socketErr != nil {
			h.log.Warn("commands reach this gateway only with --gateway", "reason", socketErr)
		}
		if o.Terminal {
			fmt.Fprint(logs, h.banner())
		} else { // whatever the log level, since this is how a caller learns the port
			logs.logger(nil).Info("listening", "url", h.url, "version", o.Version, "config", s.Source.Path)
		}
	})
	return nil
}

// listenTCP opens the TCP listener, and decides how it is guarded.
func (h *host) listenTCP(cfg *config.Config) error {
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // stopHandshakes needs a socket filter, which multipath TCP refuses
	tcp, err := plain.Listen(context.Background(), "tcp", cfg.Gateway.Listen)
	if err != nil {
		return api.Errorf(api.ConfigInvalid, "Cannot %v", err).Suggest("Choose another address: mcpgw serve --listen 127.0.0.1:7412")
	}
	loopback := tcp.Addr().(*net.TCPAddr).IP.IsLoopback()
	if !loopback && h.options.NoAuth {
		h.log.Warn("anyone who can reach this address can run every tool", "address", cfg.Gateway.Listen)
	}
	h.tcp, h.url = tcp, LocalURL(tcp.Addr().String())
	h.proxied = !loopback || cfg.Gateway.PublicURL != ""
	h.keyless = h.options.NoAuth || h.setup.Demo && loopback
	if !h.keyless && cfg.Gateway.Keys == nil {
		h.key, err = defaultKey(h.setup.Home)
	}
	return err
}

// defaultKey returns the key of a gateway whose config has none. The image sets
// MCPGW_REQUIRE_KEY, since no caller would know a key that was generated in a container.
func defaultKey(home string) (string, error) {
	if state.GivenKey() == "" && os.Getenv("MCPGW_REQUIRE_KEY") != "" {
		return "", api.Errorf(api.ConfigInvalid, "The gateway has no key, and MCPGW_REQUIRE_KEY forbids generating one").
			Suggest("Set MCPGW_KEY, or list keys under gateway.keys in the config")
	}
	return state.DefaultKey(home)
}

// LocalURL returns the URL at which this machine reaches a listening address.
func LocalURL(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// banner shows the key, so it must go only to a terminal.
func (h *host) banner() string {
	base := cmp.Or(h.gateway.Config().Gateway.PublicURL, h.url)
	docs, header := base+"/docs", ` -H "Authorization: Bearer $MCPGW_KEY"`
	switch {
	case h.keyless:
		header = ""
	case h.key != "":
		docs, header = docs+"#key="+url.PathEscape(h.key), ` -H "Authorization: Bearer $(mcpgw key)"`
	}
	return fmt.Sprintf("mcpgw %s is listening on %s\n\n  Browse  %s\n  Try     curl%s %s/servers\n\n", h.options.Version, h.url, docs, header, base)
}
