package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/search"
)

// ListTools lists a server's tools.
func (g *Gateway) ListTools(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		get := t.binding.listed
		if in.Refresh {
			get = t.binding.refreshed
		}
		cat, err := get(ctx)
		if err != nil {
			return api.Reply{}, err
		}
		return api.Reply{Data: t.tools(cat).at(in.Level), Notes: t.notes(cat)}, nil
	})
}

// SearchTools ranks one server's tools.
func (g *Gateway) SearchTools(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		cat, err := t.binding.listed(ctx)
		if err != nil {
			return api.Reply{}, err
		}
		found := t.tools(cat).search(t.server, in.Query, cmp.Or(in.Limit, defaultResults))
		return api.Reply{Data: api.Marshal(collect(found, (*entry).summary)), Notes: t.notes(cat)}, nil
	})
}

// GetToolSchema returns the definition of a tool, or of several.
func (g *Gateway) GetToolSchema(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	if in.Server == "" {
		return g.findToolSchemas(ctx, c, in)
	}
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		cat, err := t.binding.listed(ctx)
		if err != nil {
			return api.Reply{}, err
		}
		data, err := schemas(in.Tool, t.tools(cat).byID[in.Tool] != nil, func(name string) (*entry, error) {
			return t.tool(ctx, cat, name)
		})
		return api.Reply{Data: data, Notes: t.notes(cat)}, err
	})
}

func (g *Gateway) findToolSchemas(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	var reply api.Reply
	_, _, err := g.locate(ctx, c, in.Tool)
	reply.Data, err = schemas(in.Tool, !api.Is(err, api.ToolNotFound), func(name string) (*entry, error) {
		server, tool, err := g.locate(ctx, c, name)
		if name == in.Tool {
			reply.Server = server
		}
		return tool, err
	})
	return reply, err
}

// schemas returns the definition of one tool, or an array for names with
// commas between them, unless the whole is one tool's name.
func schemas(names string, whole bool, find func(name string) (*entry, error)) (jsontext.Value, error) {
	if whole || !strings.Contains(names, ",") {
		tool, err := find(names)
		if err != nil {
			return nil, err
		}
		return tool.raw, nil
	}
	var tools []*entry
	for name := range strings.SplitSeq(names, ",") {
		tool, err := find(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(tools, tool) {
			tools = append(tools, tool)
		}
	}
	return api.Array(definitions(tools)), nil
}

// tool looks a tool up. One that the key may not use does not exist.
func (t target) tool(ctx context.Context, cat *catalog, name string) (*entry, error) {
	tools := t.tools(cat)
	if tools.byID[name] == nil {
		if newer := t.binding.missed(ctx); newer != nil {
			tools = t.tools(newer)
		}
	}
	if tool := tools.byID[name]; tool != nil {
		return tool, nil
	}
	return nil, api.Errorf(api.ToolNotFound, "Tool '%.200s' not found on server '%s'", name, t.Name).Near(tools.similar(t.server, name))
}

// locate finds the one server that has a tool of this name.
func (g *Gateway) locate(ctx context.Context, c *Caller, name string) (server string, tool *entry, err error) {
	all := g.survey(ctx, c, g.visible(c))
	holders := all.having(name)
	if len(holders) == 0 {
		each(all.offers, func(o offer) {
			if o.binding.state() == api.Ready {
				o.binding.missed(ctx)
			}
		})
		all = g.survey(now(), c, g.visible(c))
		holders = all.having(name)
	}
	switch len(holders) {
	case 0:
		return "", nil, g.notAnywhere(c, all, name)
	case 1:
		return holders[0].Name, holders[0].listing.byID[name], nil
	}
	return "", nil, api.Errorf(api.ToolAmbiguous, "Tool '%s' is on %d servers; name one", name, len(holders)).
		Near(collect(holders, func(o offer) string { return o.Name }))
}

func (g *Gateway) notAnywhere(c *Caller, all survey, name string) error {
	var names []string
	for _, o := range all.offers {
		names = append(names, o.listing.ids()...)
	}
	near := search.Similar(name, names)
	if len(near) == 0 {
		ix := g.indexes.get(c, all.offers)
		near = collect(ix.Search(name, defaultMatches), func(h search.Hit) string { return ix.entry(h).id })
	}
	where := "any server"
	if len(all.unavailable) > 0 {
		where += " that is available"
	}
	return api.Errorf(api.ToolNotFound, "Tool '%.200s' not found on %s", name, where).Near(slices.Compact(near))
}
