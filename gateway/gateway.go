// Package gateway wires the parts together, reloads them, and offers the
// operations. It knows nothing of HTTP, so every door meets the same rules.
//
// Package access says who is calling, catalog knows the servers, calls runs
// calls, and result presents what they return.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/access"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/calls"
	"mcpgw/gateway/catalog"
	"mcpgw/gateway/store"
	"mcpgw/gateway/upstream"
	"mcpgw/gateway/upstream/oauth"
)

// Options are the settings that no reload changes.
type Options struct {
	Home    string // the state folder
	Version string
	Key     string // the key to accept unless the config names its own
	Keyless bool   // accept callers without a key
	Logger  *slog.Logger
}

// Gateway serves the operations of package api.
type Gateway struct {
	opts    Options
	host    upstream.Host
	store   store.Store
	logins  oauth.Logins
	links   access.Links
	servers *catalog.Registry
	calls   *calls.Runner

	configError atomic.Pointer[string] // why the latest config, or a key of it, is not in force; nil if all is

	mu     sync.Mutex // orders Reload and Close
	closed bool
}

// New returns a gateway for cfg, and starts its eager servers.
func New(cfg *config.Config, opts Options) (*Gateway, error) {
	g := &Gateway{opts: opts}
	g.host.Version, g.host.Logger, g.host.Config = opts.Version, opts.Logger, g.Config
	g.host.Memory.Dir, g.host.Memory.Refusals = opts.Home, &g.host.Refusals
	g.logins.Home, g.host.Authorize = opts.Home, g.logins.Transport

	var err error
	g.store, err = store.Open(cfg.Gateway.Store, filepath.Join(opts.Home, "store"), func() store.Limits {
		settings := &g.Config().Gateway
		return store.Limits{
			MaxBytes: settings.Limits.MaxStoredBytes, MaxCalls: settings.Limits.MaxCallIDs, MaxLinks: settings.Limits.MaxLinksPerKey,
			Shared: settings.Shared(), Refusals: &g.host.Refusals,
		}
	})
	if err != nil {
		return nil, err
	}
	g.links = access.Links{Store: g.store}
	g.servers = catalog.New(&g.host, g.store, filepath.Join(opts.Home, "catalogs"))
	g.calls = calls.New(g.servers, g.store, opts.Logger)
	g.apply(*cfg)
	return g, nil
}

// Reload puts cfg in force or, given an error, keeps the old config and tells
// callers why. Untouched servers keep their sessions, and calls in flight finish.
func (g *Gateway) Reload(cfg *config.Config, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	if err != nil {
		if rejected, ok := errors.AsType[*config.RejectedError](err); ok {
			g.applyKeys(rejected.Keys)
		}
		why := g.Mask(err.Error())
		g.configError.Store(new("the latest config edit was rejected, so the older config is in force until the file is fixed: " + why))
		g.opts.Logger.Error("config rejected; the old one stays in force", "error", why)
		return
	}
	if old := g.Config().Gateway; old.Listen != cfg.Gateway.Listen || old.Store != cfg.Gateway.Store {
		g.opts.Logger.Warn("gateway.listen and gateway.store change at the next start")
	}
	g.apply(*cfg)
	g.opts.Logger.Info("config reloaded", "servers", len(cfg.Servers))
}

func (g *Gateway) apply(cfg config.Config) {
	cfg.Secrets = cfg.Secrets.With(g.opts.Key)
	g.host.Memory.SetLimit(budget.Limit{Max: cfg.Gateway.Limits.MaxBufferedBytes, Shared: cfg.Gateway.Shared()})
	g.calls.SetWorkerMemory(cfg.Gateway.Limits.MaxWorkerMemory)
	keys := access.NewKeys(cfg.Gateway.Keys, access.Options{
		Key: g.opts.Key, Keyless: g.opts.Keyless, Logger: g.opts.Logger,
		Forget: func(name string) {
			go g.servers.Forget(name) // the registry may be locked by the request that made the room
		},
	}, g.servers.Keys())
	g.servers.Apply(&cfg, keys)

	for _, warning := range cfg.Warnings {
		g.opts.Logger.Warn("the config may have a mistake", "warning", g.Mask(warning))
	}
	var first *string
	for _, k := range cfg.Gateway.Keys {
		if k.Fault != nil {
			why := g.Mask(fmt.Sprintf("key '%s' cannot be read in full: %v", k.Name, k.Fault))
			g.opts.Logger.Error("a key cannot be read in full", "key", k.Name, "error", why)
			first = cmp.Or(first, &why)
		}
	}
	g.configError.Store(first)
}

// applyKeys replaces only the keys of the config in force.
func (g *Gateway) applyKeys(keys []config.Key) {
	cfg := *g.Config()
	cfg.Gateway.Keys, cfg.Warnings = keys, nil
	var secrets []string
	for _, k := range keys {
		secrets = append(secrets, k.Secrets...)
	}
	cfg.Secrets = cfg.Secrets.With(secrets...)
	g.apply(cfg)
}

// Close lets calls finish until ctx ends, then stops every server. However soon
// ctx ends, it waits for an OAuth refresh that is under way.
func (g *Gateway) Close(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.closed = true
	g.calls.Drain(ctx)
	g.servers.Close(ctx)
	g.calls.Close()
	g.logins.Close()
	if err := g.store.Close(); err != nil {
		g.opts.Logger.Warn("closing the store", "error", err)
	}
}

// Config returns the config in force.
func (g *Gateway) Config() *config.Config { return g.servers.Config() }

// ConfigError says what part of the latest config is not in force and why, if the caller may know.
func (g *Gateway) ConfigError(c *access.Caller) string {
	if why := g.configError.Load(); why != nil && c.Admin() {
		return *why
	}
	return ""
}

// Mask hides the config's secrets and the default key in text.
func (g *Gateway) Mask(text string) string { return g.Config().Secrets.Mask(text) }

// Keys returns the keys in force, which say who is calling.
func (g *Gateway) Keys() *access.Keys { return g.servers.Keys() }

// Keyless reports whether the gateway serves callers without a key.
func (g *Gateway) Keyless() bool { return g.opts.Keyless }

// Follow returns the caller that a link's token stands for.
func (g *Gateway) Follow(ctx context.Context, token string) (*access.Caller, error) {
	return g.links.Follow(ctx, g.Keys(), token)
}

// Memory returns the budget of bytes held in memory for requests and results.
func (g *Gateway) Memory() *budget.Memory { return &g.host.Memory }

// Refusals returns how many requests each limit has turned away, by its setting.
func (g *Gateway) Refusals() map[string]uint64 { return g.host.Refusals.Counts() }

// Busy reports whether calls are running or held that no request may be waiting for.
func (g *Gateway) Busy() bool { return g.calls.Busy() }

// Stats returns the figures of every usable server.
func (g *Gateway) Stats() []catalog.Stats { return g.servers.Stats() }

// Children returns the figures of the servers' processes.
func (g *Gateway) Children() upstream.Children { return g.host.Children() }

// OnCall sets the function that is told of each call to a server as it ends. The
// code is empty on success. Call it before the first operation.
func (g *Gateway) OnCall(f func(server string, code api.Code, took time.Duration)) {
	g.calls.History.OnCall = f
}

// Refused records a request that was refused before it reached its operation, if that runs tools.
func (g *Gateway) Refused(op *api.Operation, c *access.Caller, in *api.Input, err error) {
	g.calls.Refused(op, c, in, err)
}
