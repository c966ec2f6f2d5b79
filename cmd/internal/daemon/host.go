package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway"
	"mcpgw/gateway/rawio"
	"mcpgw/gateway/rest"
)

// mode is one of the three ways in which a gateway runs.
type mode int

const (
	inProcess mode = iota
	background
	foreground
)

// host runs a gateway in this process.
type host struct {
	setup    Setup
	mode     mode
	options  ServeOptions // only Version is set outside the foreground
	log      *slog.Logger
	logLevel slog.LevelVar

	tcp     net.Listener // nil outside the foreground
	url     string       // of tcp
	proxied bool         // a load balancer may stand in front of tcp
	key     string       // empty if it is keyless, or the config lists the keys
	keyless bool

	gateway  *gateway.Gateway
	handler  *rest.Handler
	watcher  *config.Watcher           // nil without a config file
	rejected atomic.Pointer[api.Error] // why the latest edit was not applied

	acceptLoops  sync.WaitGroup
	traffic      traffic
	stopRequests chan time.Duration // each says how long calls get to finish

	mu      sync.Mutex   // guards what follows
	private *http.Server // the private socket's server; nil unless there should be a socket now
	socket  *socket
}

// StartInProcess starts a gateway that only this process can call. The function
// stop gives calls and servers a time to finish, and then ends them.
func StartInProcess(s Setup, version string, log *slog.Logger) (handler http.Handler, stop func(timeout time.Duration), err error) {
	h := &host{setup: s, options: ServeOptions{Version: version}, log: log}
	if err := h.open(); err != nil {
		return nil, nil, err
	}
	stop = func(timeout time.Duration) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		h.close(ctx)
	}
	return h.withCurrentConfig(h.handler.Local()), stop, nil
}

// open starts the gateway and follows its config file. Under [Serve] it also
// opens the TCP listener, whose address and key the config decides.
func (h *host) open() (err error) {
	var cfg *config.Config
	if h.setup.hasFile() {
		cfg, h.watcher, err = h.setup.Source.Watch(h.setup.Home, h.options.Flags)
	} else {
		cfg, err = h.setup.Load(h.options.Flags)
	}
	if err != nil {
		return err
	}
	h.logLevel.Set(cfg.Preferences.LogLevel)
	h.keyless = h.setup.Demo // as it is under Serve, so that the demo's stored calls have one owner
	if h.mode == foreground {
		if err := h.listenTCP(cfg); err != nil {
			return err
		}
	}
	version := h.options.Version
	h.gateway, err = gateway.New(cfg, gateway.Options{Home: h.setup.Home, Version: version, Logger: h.log, Key: h.key, Keyless: h.keyless})
	if err != nil {
		return err
	}
	h.handler = rest.New(h.gateway, rest.Options{Version: version, Logger: h.log, URL: h.url})
	if h.watcher != nil {
		h.watcher.Start(h.reload)
	}
	return nil
}

// close waits for calls until ctx ends, and stops the servers.
func (h *host) close(ctx context.Context) {
	if h.watcher != nil {
		h.watcher.Close()
	}
	h.gateway.Close(ctx)
}

func (h *host) reload(cfg *config.Config, err error) {
	h.gateway.Reload(cfg, err)
	h.rejected.Store(api.AsError(err))
	if err != nil {
		return
	}
	h.logLevel.Set(cfg.Preferences.LogLevel)
	if err := h.listenPrivate(); err != nil {
		h.log.Warn("commands will not reach this gateway", "error", err)
	}
}

func (h *host) syncConfig() {
	if h.watcher != nil {
		h.watcher.Sync()
	}
}

// withCurrentConfig makes each command see the config file as it is now. If the file
// has lost its trust, the command is refused, as it would be if no gateway were running.
func (h *host) withCurrentConfig(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.syncConfig()
		if e := h.rejected.Load(); e != nil && e.Code == api.ConfigUntrusted {
			refuse(w, e)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refuse answers a request that does not reach the gateway.
func refuse(w http.ResponseWriter, e *api.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.Code.Status())
	_, _ = w.Write(api.Reply{}.Envelope(e, time.Now())) // this fails only if the caller has left
}

// run serves on the private socket and any TCP listener until a signal or a
// request stops it. It calls ready once both take connections.
func (h *host) run(ready func(socketErr error)) {
	h.stopRequests = make(chan time.Duration, 1)
	signals := make(chan os.Signal, 2) // a second one, however soon it comes, skips the waiting
	signal.Notify(signals, StopSignals()...)
	defer signal.Stop(signals)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go paceCollector(ctx, func() int64 { return h.gateway.Memory().Limit().Max })

	private, public := h.traffic.watch(h.handler.Server(true)), h.traffic.watch(h.handler.Server(false))
	private.Handler = h.withControl(h.withCurrentConfig(withEnvironment(private.Handler)))
	private.MaxHeaderBytes = maxEnvironmentBytes
	if h.setup.Command == nil { // other commands have no way to name a gateway that runs one
		h.mu.Lock()
		h.private = private
		h.mu.Unlock()
	}
	ready(h.listenPrivate())
	if h.tcp != nil {
		h.accept(public, h.tcp)
	}
	if h.mode == background {
		go h.stopWhenUnused(ctx)
	}

	timeout := drainTimeout
	select {
	case <-signals:
	case timeout = <-h.stopRequests:
	}
	h.log.Info("stopping")
	draining, cutShort := context.WithTimeout(ctx, timeout)
	defer cutShort()
	go func() {
		select {
		case <-signals:
			cutShort()
		case <-ctx.Done():
		}
	}()
	h.shutDown(draining, private, public)
}

// listenPrivate listens on the private socket that the config now calls for.
func (h *host) listenPrivate() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.private == nil {
		return nil
	}
	path, err := h.setup.socketPath()
	if err != nil || h.socket.reachable() && h.socket.path == path {
		return err
	}
	h.socket.release()
	if h.socket, err = claimSocket(path, h.mode == foreground); err == nil {
		h.accept(h.private, h.socket)
	}
	return err
}

func (h *host) accept(server *http.Server, l net.Listener) {
	h.acceptLoops.Go(func() {
		if err := server.Serve(rawio.Listener(l)); !errors.Is(err, net.ErrClosed) {
			h.log.Error("cannot accept connections", "error", err)
			h.requestStop(drainTimeout)
		}
	})
}
