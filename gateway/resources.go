package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/upstream"
)

// withResources runs do on a server's resources. They come and go too often to
// be cached, so it asks the server each time.
func (g *Gateway) withResources(ctx context.Context, c *Caller, in *api.Input, do func(target, *listing) (jsontext.Value, error)) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (reply api.Reply, err error) {
		var items []jsontext.Value
		if !t.key.toolsOnly() {
			t.binding.startToList()
			if items, err = t.binding.resources(ctx); err != nil {
				return reply, err
			}
		}
		reply.Data, err = do(t, t.backend.newListing(items))
		return reply, err
	})
}

// ListResources lists a server's resources and templates.
func (g *Gateway) ListResources(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.withResources(ctx, c, in, func(_ target, l *listing) (jsontext.Value, error) {
		return l.at(in.Level), nil
	})
}

// SearchResources ranks a server's resources.
func (g *Gateway) SearchResources(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.withResources(ctx, c, in, func(t target, l *listing) (jsontext.Value, error) {
		return api.Array(definitions(l.search(t.server, in.Query, cmp.Or(in.Limit, defaultResults)))), nil
	})
}

// GetResourceSchema returns the definition of a resource or a template.
func (g *Gateway) GetResourceSchema(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.withResources(ctx, c, in, func(t target, l *listing) (jsontext.Value, error) {
		if resource := l.byID[in.URI]; resource != nil {
			return resource.raw, nil
		}
		return nil, api.Errorf(api.ResourceNotFound, "Resource '%.200s' not found on server '%s'", in.URI, t.Name).Near(l.similar(t.server, in.URI))
	})
}

// ReadResource reads a resource, which need not be listed.
func (g *Gateway) ReadResource(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	if err := checkJQ(in.JQ); err != nil {
		return api.Reply{}, err
	}
	out := outcome{Call: c.newRecord(kindResource, in)}
	read, err := g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		return g.request(ctx, c, t, &upstream.Request{Method: upstream.ReadResource, Name: in.URI})
	})
	if e := api.AsError(err); e != nil && e.Code == api.ResourceNotFound {
		if _, listErr := g.GetResourceSchema(ctx, c, in); listErr != nil {
			err = e.Near(api.AsError(listErr).Similar)
		}
	}
	if err != nil {
		return read, err
	}
	contents := api.Member(read.Data, "contents")
	if contents.Kind() != '[' {
		return api.Reply{}, api.Errorf(api.ServerError, "Server '%s' answered a read without contents", in.Server).AfterSending()
	}
	out.end(api.WithMember(api.WithMember(nil, "uri", api.Marshal(in.URI)), "contents", contents), nil)
	return g.present(ctx, c, &out, in)
}

// request reads a resource or gets a prompt.
func (g *Gateway) request(ctx context.Context, c *Caller, t target, req *upstream.Request) (api.Reply, error) {
	if t.key.toolsOnly() {
		return api.Reply{}, api.Errorf(api.PermissionDenied, "This key is limited to tools")
	}
	if err := t.key.spend(); err != nil {
		return api.Reply{}, err
	}
	t.binding.keep()
	req.Traceparent = c.Traceparent
	start := time.Now()
	result, err := t.binding.pool.Call(ctx, req)
	g.observe(t.Name, err, start)
	return api.Reply{Data: result.Value}, err
}
