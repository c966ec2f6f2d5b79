package upstream

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// ListKind is one of a server's lists.
type ListKind int

// The lists.
const (
	Tools ListKind = iota
	Prompts
	Resources
	Templates
)

var lists = [...]struct {
	method             mcp.MCPMethod
	capability, member string
}{
	Tools:     {mcp.MethodToolsList, "tools", "tools"},
	Prompts:   {mcp.MethodPromptsList, "prompts", "prompts"},
	Resources: {mcp.MethodResourcesList, "resources", "resources"},
	Templates: {mcp.MethodResourcesTemplatesList, "resources", "resourceTemplates"},
}

const maxPages = 10_000

// List is a whole list, with its entries as the server sent them.
type List struct {
	Items   []jsontext.Value
	Private bool          // it must not be shown to another caller
	TTL     time.Duration // 0 if the server gave none
}

// List fetches every page of a list. One that the server does not offer is
// empty. No error has Sent set, since a list runs nothing.
func (p *Pool) List(ctx context.Context, kind ListKind) (List, error) {
	if err := p.srv.admit(); err != nil {
		return List{}, err
	}
	defer p.srv.leave()
	live, err := p.ensure(ctx)
	if err != nil {
		return List{}, err
	}
	s, spec := live[0], lists[kind]
	if kind != Tools && !present(s.terms.Load().offers[spec.capability]) {
		return List{}, nil
	}

	var list List
	q, cursors, size := query{method: spec.method}, map[string]bool{}, int64(0)
	for {
		out, err := p.fetch(ctx, q)
		// Some servers mean the end by an empty cursor, and refuse it when it comes back.
		if out.lacksMethod() && len(cursors) == 0 || out.code() != 0 && q.params == `"cursor":""` {
			break
		}
		if err != nil {
			return List{}, err
		}
		page := decode[members](out.result)
		if items := page[spec.member]; present(items) && items.Kind() != '[' && string(items) != "{}" {
			return List{}, p.srv.errorf(api.ServerError, "answered %s with %q that is not an array", spec.method, spec.member)
		}
		list.add(page, spec.member)
		if size += int64(len(out.result)); size > p.srv.limits().MaxResultBytes && p.srv.limits().MaxResultBytes > 0 {
			return List{}, p.srv.errorf(api.ResultTooLarge, tooLarge, p.srv.limits().MaxResultBytes, "maxResultBytes")
		}
		cursor := page["nextCursor"]
		if !present(cursor) || cursors[string(cursor)] {
			break
		}
		if len(cursors) == maxPages {
			return List{}, p.srv.errorf(api.ServerError, "answered %s with more than %d pages", spec.method, maxPages)
		}
		cursors[string(cursor)], q.params = true, `"cursor":`+string(cursor)
	}
	if len(cursors) > 0 {
		list.Items = distinct(list.Items)
	}
	if _, overHTTP := s.wire.(*streamable); kind == Tools && overHTTP && s.terms.Load().modern {
		list.Items = slices.DeleteFunc(list.Items, p.srv.hasBadHeaders)
	}
	return list, nil
}

// lacksMethod reports whether the server does not know the request's method.
// Hand-made servers say so under any code.
func (o *outcome) lacksMethod() bool {
	if o.err == nil {
		return false
	}
	words := strings.ToLower(o.words())
	return o.code() == mcp.METHOD_NOT_FOUND || slices.ContainsFunc(
		[]string{"unknown method", "unsupported method", "method not found", "method not supported", "method not implemented"},
		func(phrase string) bool { return strings.Contains(words, phrase) })
}

func (l *List) add(page members, member string) {
	l.Items = append(l.Items, decode[[]jsontext.Value](page[member])...)
	l.Private = l.Private || textOf(page["cacheScope"]) == "private"
	const longest = float64(365 * 24 * time.Hour)
	ttl := time.Duration(min(decode[float64](page["ttlMs"])*float64(time.Millisecond), longest))
	if ttl > 0 && (l.TTL == 0 || ttl < l.TTL) {
		l.TTL = ttl
	}
}

// distinct drops the entries that a cursor going in circles brought again.
func distinct(items []jsontext.Value) []jsontext.Value {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(items, func(item jsontext.Value) bool {
		again := seen[string(item)]
		seen[string(item)] = true
		return again
	})
}

const headerKeyword = "x-mcp-header"

// hasBadHeaders reports whether a tool asks for headers that cannot be sent. The
// protocol has clients leave such a tool out.
func (s *Server) hasBadHeaders(definition jsontext.Value) bool {
	if !bytes.Contains(definition, []byte(headerKeyword)) {
		return false
	}
	tool := decode[members](definition)
	err := mcp.ValidateParamHeaderAnnotations(&mcp.Tool{RawInputSchema: []byte(tool["inputSchema"])})
	if err != nil {
		s.Logf("Left out the tool %s: %v", tool["name"], err)
	}
	return err != nil
}

// Ping makes a round trip, after starting a session with no regard for backoff.
func (p *Pool) Ping(ctx context.Context) (*Info, error) {
	if err := p.srv.admit(); err != nil {
		return nil, err
	}
	defer p.srv.leave()
	p.mu.Lock()
	p.backoff.latest = time.Time{}
	p.mu.Unlock()
	live, err := p.ensure(ctx)
	if err != nil {
		return nil, err
	}
	// A server that answers with an error of its own is alive all the same.
	if out, err := p.fetch(ctx, live[0].pingQuery()); err != nil && (out.err == nil || out.err.Details.Code == nil || !out.err.Sent) {
		return nil, err
	}
	if live, err = p.ensure(ctx); err != nil {
		return nil, err
	}
	return &live[0].terms.Load().Info, nil
}

// fetch runs a request that is not a call.
func (p *Pool) fetch(ctx context.Context, q query) (outcome, error) {
	s, _, out, err := p.run(ctx, q)
	if err != nil {
		return out, err
	}
	s.release()
	if out.err != nil {
		return out, unsent(out.err, api.OutcomeUnknown)
	}
	return out, nil
}
