package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/search"
	"mcpgw/gateway/store"
)

// LinkPrefix starts the path of every link.
const LinkPrefix = "/l/"

// The defaults of a link suit a fetch tool that shows 5,000 characters and gives up after 30 s.
const (
	linkLife   = 24 * time.Hour
	linkTokens = 1000
	linkWait   = 25 * time.Second
)

// CreateLink makes a link under the caller's base URL.
func (g *Gateway) CreateLink(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	for _, name := range in.Servers {
		if _, err := g.server(c, name); err != nil {
			return api.Reply{}, err
		}
	}
	if in.Session != "" {
		if err := g.open(c.key, in.Session); err != nil {
			return api.Reply{}, err
		}
	}
	token := strings.ToLower(rand.Text())
	if in.Session != "" && url.PathEscape(in.Session) == in.Session {
		token += "." + in.Session // for a router to find the session's replica by
	}
	link := &store.Link{
		Key: c.key.Name, KeyDigest: c.key.seal(), Servers: in.Servers, Allow: in.Allow, Session: in.Session,
		Expires: time.Now().Add(cmp.Or(in.TTL, linkLife)),
	}
	if err := g.store.PutLink(ctx, token, link); err != nil {
		return api.Reply{}, err
	}
	return api.Data(api.Link{
		URL: c.Base + LinkPrefix + token + "/", Token: token, ExpiresAt: api.Timestamp(link.Expires),
		Servers: link.Servers, Allow: link.Allow, Session: link.Session,
	}), nil
}

// RevokeLink ends one of the key's links. A key without limits may end any.
func (g *Gateway) RevokeLink(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	link, err := g.store.Link(ctx, in.Token)
	if errors.Is(err, store.ErrNotFound) || err == nil && link.Key != c.key.Name && !c.unlimited() {
		err = api.Errorf(api.NotFound, "No such link").Suggest("It may have expired or been revoked already")
	}
	if err == nil {
		err = g.store.DeleteLink(ctx, in.Token)
	}
	if err != nil {
		return api.Reply{}, err
	}
	return api.Data(api.Revocation{Revoked: true}), nil
}

// Follow returns the caller that a link's token stands for, with its key's present rights.
func (g *Gateway) Follow(ctx context.Context, token string) (*Caller, error) {
	link, err := g.store.Link(ctx, token)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err == nil {
		if k := g.state.Load().key(link.Key); k != nil && k.seal() == link.KeyDigest {
			return &Caller{key: k, link: link, deadline: time.Now().Add(linkWait), owner: "link:" + digest([]byte(token))}, nil
		}
	}
	return nil, api.Errorf(api.Unauthorized, "This link is unknown, expired or revoked").Suggest("Ask for a new link")
}

// Complete gives a request under a link its defaults and its session.
func (c *Caller) Complete(in *api.Input) error {
	if c.link == nil {
		return nil
	}
	if in.Session != "" && in.Session != c.link.Session {
		return api.Errorf(api.PermissionDenied, "A link cannot choose its session").Suggest("Leave session out")
	}
	in.Session = c.link.Session
	if in.MaxTokens == 0 && in.Page == 0 {
		in.MaxTokens = linkTokens
	}
	if in.Wait == nil {
		in.Wait = new(linkWait)
	}
	return nil
}

// patience returns how long the caller waits for something that may take up to
// limit. A link hears why it got nothing before its fetch tool gives up.
func (c *Caller) patience(limit time.Duration) time.Duration {
	if c.link == nil {
		return limit
	}
	return min(limit, time.Until(c.deadline))
}

// Example returns a call that the caller can make as it stands, for a guide: a
// read-only tool that needs no argument. It starts nothing, and may return nil.
func (g *Gateway) Example(c *Caller) api.Values {
	for _, s := range g.visible(c) {
		t, err := g.target(c, s.Name, "")
		if err != nil {
			continue
		}
		if cat := t.binding.known(); cat != nil {
			for _, tool := range t.tools(cat).entries {
				if t.readOnly(tool) && len(search.Required(tool.Schema)) == 0 {
					return api.Values{"server": s.Name, "tool": tool.id}
				}
			}
		}
	}
	return nil
}

// mayWriteByGet decides on a GET for a tool that is not read-only.
func (c *Caller) mayWriteByGet(in *api.Input) error {
	if c.link == nil || !config.Globs(c.link.Allow).Match(in.Tool) {
		err := api.Errorf(api.MethodNotAllowed, "Tool '%s' is not read-only, so a GET may not run it", in.Tool)
		if c.link != nil {
			return err.Suggest("Ask for a link that allows this tool")
		}
		return err.Suggest(c.suggest(api.ExecTool, api.Values{"server": in.Server, "tool": in.Tool}))
	}
	if in.CallID != "" {
		return nil
	}
	err := api.Invalid(api.ValidationError, api.Violation{Path: "callId", Message: "is required for a tool that is not read-only, so that fetching twice cannot run it twice"})
	const longestURL = 2000
	again := api.Values{"server": in.Server, "tool": in.Tool, "callId": newID()[:8]}
	if len(in.Args) > 0 {
		again["args"] = string(in.Args)
	}
	if suggestion := c.suggest(api.ExecByGet, again); len(suggestion) <= longestURL {
		return err.Suggest(suggestion)
	}
	return err.Suggest("Add &callId=" + again["callId"] + " to the URL")
}
