package gateway

import (
	"context"
	"errors"
	"slices"

	"mcpgw/api"
	"mcpgw/gateway/upstream"
)

// with runs do on the server that in names, under that server's timeout.
func (g *Gateway) with(ctx context.Context, c *Caller, in *api.Input, do func(context.Context, target) (api.Reply, error)) (api.Reply, error) {
	reply, err := onTarget(g, c, in.Server, in.Session, func(t target) (api.Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, c.patience(t.Timeout))
		defer cancel()
		return do(ctx, t)
	})
	reply.Server = in.Server
	return reply, err
}

// onTarget runs do on a server, and again on its successor if a reload replaced
// it before anything was sent.
func onTarget[T any](g *Gateway, c *Caller, server, session string, do func(target) (T, error)) (result T, err error) {
	for {
		var t target
		if t, err = g.target(c, server, session); err == nil {
			result, err = do(t)
		}
		if !errors.Is(err, upstream.ErrClosed) {
			return result, err
		}
		if g.closing.Load() {
			return result, errClosing()
		}
	}
}

func errClosing() error { return api.Errorf(api.GatewayUnreachable, "The gateway is shutting down") }

// ListServers lists the servers, and starts none.
func (g *Gateway) ListServers(_ context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	servers := slices.DeleteFunc(g.visible(c), func(s *server) bool { return !s.Enabled && !in.IncludeDisabled })
	switch in.Level {
	case api.Brief:
		return api.Data(collect(servers, func(s *server) api.ServerBrief { return g.describe(c, s).ServerBrief })), nil
	case api.Full:
		return api.Data(collect(servers, func(s *server) api.ServerFull { return g.describe(c, s) })), nil
	}
	return api.Data(collect(servers, func(s *server) string { return s.Name })), nil
}

func (g *Gateway) describe(c *Caller, s *server) api.ServerFull {
	d := api.ServerFull{Type: string(s.Type), Enabled: s.Enabled}
	d.Name, d.Description, d.State = s.Name, g.Mask(s.Description), api.Disabled
	if !s.Enabled {
		return d
	}
	t, err := g.target(c, s.Name, "")
	if err != nil {
		d.State, d.LastError = api.Failed, g.Mask(err.Error())
		return d
	}
	var last *api.Error
	if d.State, last = t.binding.pool.State(); last != nil {
		d.LastError = last.Message
	}
	d.Connected = d.State == api.Ready
	if cat := t.binding.known(); cat != nil {
		d.Tools, d.Capabilities = len(t.tools(cat).entries), maskProse(g.state.Load().secrets, cat.Capabilities)
	}
	return d
}

// GetServer starts a server and returns what it says about itself.
func (g *Gateway) GetServer(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, g.info)
}

func (g *Gateway) info(ctx context.Context, t target) (api.Reply, error) {
	t.binding.startToList()
	info, err := t.binding.pool.Ready(ctx)
	if err != nil {
		return api.Reply{}, err
	}
	secrets := g.state.Load().secrets
	return api.Data(api.ServerInfo{
		Name: t.Name, Version: secrets.Mask(info.Version), ProtocolVersion: info.ProtocolVersion, State: api.Ready,
		Capabilities: maskProse(secrets, info.Capabilities), ServerInfo: maskProse(secrets, info.ServerInfo),
		Instructions: secrets.Mask(info.Instructions),
	}), nil
}

// InspectServer counts what a server offers.
func (g *Gateway) InspectServer(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		cat, err := t.binding.listed(ctx)
		if err != nil {
			return api.Reply{}, err
		}
		inspection := api.Inspection{Tools: len(t.tools(cat).entries)}
		inspection.Resources, inspection.Prompts = t.extras(cat)
		for name := range api.Members(cat.Capabilities) {
			inspection.Capabilities = append(inspection.Capabilities, name)
		}
		return api.Reply{Data: api.Marshal(inspection), Notes: t.notes(cat)}, nil
	})
}

// extras counts the resources and prompts that the target's key may use.
func (t target) extras(cat *catalog) (resources, prompts int) {
	if t.key.toolsOnly() {
		return 0, 0
	}
	return cat.Resources, len(cat.Prompts)
}

// TestServer makes a round trip to a server.
func (g *Gateway) TestServer(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		info, err := t.binding.pool.Ping(ctx)
		if err != nil {
			return api.Reply{}, err
		}
		t.binding.renewal()
		return api.Data(api.Probe{Connected: true, ServerInfo: maskProse(g.state.Load().secrets, info.ServerInfo)}), nil
	})
}

// RestartServer ends every key's sessions with a server, and starts the caller's anew.
func (g *Gateway) RestartServer(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	if err := c.NeedUnlimited(); err != nil {
		return api.Reply{}, err
	}
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		each(t.backend.pooled(), func(b *binding) { b.pool.Stop(now()) })
		defer t.binding.keep()
		return g.info(ctx, t)
	})
}

// now returns a context that has ended, for a stop that waits for no call.
func now() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// GetServerLogs returns a server's recent log.
func (g *Gateway) GetServerLogs(_ context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	s, err := g.server(c, in.Server)
	if err == nil {
		err = c.NeedUnlimited()
	}
	if err != nil {
		return api.Reply{}, err
	}
	var lines []api.LogLine
	if s.backend != nil {
		lines = s.backend.upstream.Logs()
	}
	return api.Reply{Data: api.Marshal(lines), Notes: api.Notes{Server: s.Name}}, nil
}
