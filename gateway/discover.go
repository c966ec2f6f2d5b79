package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/search"
)

// How many tools an answer holds by default, with signatures and without.
const (
	defaultMatches = 5
	defaultResults = 10
)

// Discover finds the tools for a query, or counts what each server offers.
func (g *Gateway) Discover(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	servers := g.visible(c)
	all := g.survey(ctx, c, servers)
	if strings.TrimSpace(in.Query) == "" {
		return all.reply(api.Marshal(api.Overview{Servers: all.counts(servers, true)})), nil
	}

	ix := g.indexes.get(c, all.offers)
	hits := ix.Search(in.Query, cmp.Or(in.Limit, defaultMatches))
	if len(hits) > 0 {
		servers = collect(ix.byServer(hits), func(group []search.Hit) *server { return ix.offers[group[0].Segment].server })
	}
	return all.reply(api.Marshal(api.Discovery{
		Servers:        all.counts(servers, false),
		Matches:        collect(hits, ix.match),
		SuggestedBatch: ix.plan(in.Query),
	})), nil
}

// Recommend finds the tools for a task.
func (g *Gateway) Recommend(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	all := g.survey(ctx, c, g.visible(c))
	ix := g.indexes.get(c, all.offers)
	hits := ix.Search(in.Query, cmp.Or(in.Limit, defaultMatches))
	return all.reply(api.Marshal(api.Recommendation{Tools: collect(hits, ix.match)})), nil
}

// Search finds tools, and groups them by server in the order of each one's best.
func (g *Gateway) Search(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	all := g.survey(ctx, c, g.visible(c))
	ix := g.indexes.get(c, all.offers)
	data := jsontext.Value("{}")
	for _, group := range ix.byServer(ix.Search(in.Query, cmp.Or(in.Limit, defaultResults))) {
		found := listingOf(collect(group, ix.entry))
		tools := found.names
		if in.Detailed {
			tools = found.brief
		}
		data = api.WithMember(data, ix.offers[group[0].Segment].Name, tools())
	}
	return all.reply(data), nil
}

func (s survey) reply(data jsontext.Value) api.Reply {
	return api.Reply{Data: data, Notes: api.Notes{Unavailable: s.unavailable}}
}

// counts describes those of the servers that are not unavailable.
func (s survey) counts(servers []*server, extras bool) []api.ServerCounts {
	var counts []api.ServerCounts
	for _, srv := range servers {
		count := api.ServerCounts{Name: srv.Name, Enabled: srv.Enabled}
		var resources, prompts int
		if i := slices.IndexFunc(s.offers, func(o offer) bool { return o.Name == srv.Name }); i >= 0 {
			count.Tools = len(s.offers[i].listing.entries)
			resources, prompts = s.offers[i].extras(s.offers[i].catalog)
		} else if srv.Enabled {
			continue
		}
		if extras {
			count.Resources, count.Prompts = &resources, &prompts
		}
		counts = append(counts, count)
	}
	return counts
}

// index ranks the tools of several servers. A hit's segment is a position in offers.
type index struct {
	*search.Index
	offers []offer
}

func (ix *index) entry(h search.Hit) *entry { return ix.offers[h.Segment].listing.entries[h.Doc] }

func (ix *index) match(h search.Hit) api.Match {
	tool := ix.entry(h)
	return api.Match{
		Server: ix.offers[h.Segment].Name, Tool: tool.id, Confidence: h.Confidence,
		Description: tool.summary().Description, Params: search.Signature(tool.Schema),
	}
}

func (ix *index) byServer(hits []search.Hit) [][]search.Hit {
	var groups [][]search.Hit
	for _, h := range hits {
		i := slices.IndexFunc(groups, func(group []search.Hit) bool { return group[0].Segment == h.Segment })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], h)
	}
	return groups
}

func (ix *index) plan(query string) *api.Plan {
	hits := ix.Plan(query)
	if len(hits) == 0 {
		return nil
	}
	return &api.Plan{Server: ix.offers[hits[0].Segment].Name, Operations: collect(hits, func(h search.Hit) api.Step {
		step := api.Step{Tool: ix.entry(h).id, Args: jsontext.Value("{}")}
		for _, name := range search.Required(ix.entry(h).Schema) {
			step.Args = api.WithMember(step.Args, name, jsontext.Value("null"))
		}
		return step
	})}
}

// indexes caches an index for each set of rights.
type indexes struct {
	mu    sync.Mutex
	slots map[string]*indexSlot
}

type indexSlot struct {
	building sync.Mutex
	index    atomic.Pointer[index]
}

// get returns the index of offers. While another request rebuilds it after a
// server changed its tools, the older one answers.
func (x *indexes) get(c *Caller, offers []offer) *index {
	slot := x.slot(c)
	ix := slot.index.Load()
	if ix.covers(offers) {
		return ix
	}
	sameRights := ix != nil && slices.EqualFunc(ix.offers, offers, func(a, b offer) bool { return a.target == b.target })
	if !sameRights {
		slot.building.Lock()
	} else if !slot.building.TryLock() {
		return ix
	}
	defer slot.building.Unlock()
	if ix = slot.index.Load(); !ix.covers(offers) {
		each(offers, func(o offer) { o.segment() })
		ix = &index{search.New(collect(offers, offer.segment)...), offers}
		slot.index.Store(ix)
	}
	return ix
}

func (o offer) segment() *search.Segment { return o.listing.analyzed(o.server).segment() }

func (ix *index) covers(offers []offer) bool {
	return ix != nil && slices.EqualFunc(ix.offers, offers, func(a, b offer) bool { return a.target == b.target && a.listing == b.listing })
}

func (x *indexes) slot(c *Caller) *indexSlot {
	const most = 64
	rights := c.key.Name
	if c.link != nil && c.link.Servers != nil {
		rights += string(api.Marshal(c.link.Servers))
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.slots[rights] == nil {
		if x.slots == nil || len(x.slots) >= most {
			x.slots = map[string]*indexSlot{}
		}
		x.slots[rights] = new(indexSlot)
	}
	return x.slots[rights]
}
