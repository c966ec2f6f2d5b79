package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

const (
	// surveyWait bounds how long slow servers hold up a cross-server answer.
	surveyWait = 9 * time.Second
	// surveyPatience is the same for a server whose older catalog is at hand.
	surveyPatience = 100 * time.Millisecond
	// slotTime is how long one first listing may keep others from starting.
	slotTime = 2 * time.Second
)

// survey is what a set of servers offers one caller.
type survey struct {
	offers      []offer
	unavailable map[string]api.ServerState
}

type offer struct {
	target
	catalog *catalog
	listing *listing // the tools that the caller may use
}

func (s survey) having(tool string) []offer {
	return slices.DeleteFunc(slices.Clone(s.offers), func(o offer) bool { return o.listing.byID[tool] == nil })
}

// survey gathers the catalogs of the enabled servers among those given. It
// starts only those that have none, a few at a time.
func (g *Gateway) survey(ctx context.Context, c *Caller, servers []*server) survey {
	all := survey{offers: make([]offer, 0, len(servers)), unavailable: map[string]api.ServerState{}}
	var waits sync.WaitGroup
	for _, s := range servers {
		if !s.Enabled {
			continue
		}
		t, err := g.target(c, s.Name, "")
		if err != nil {
			all.unavailable[s.Name] = api.Failed
			continue
		}
		all.offers = append(all.offers, offer{target: t})
		switch b := t.binding; {
		case b.known() == nil:
			waits.Go(func() { g.awaitFirstListing(ctx, b, c.patience(surveyWait)) })
		case b.state() == api.Ready && b.fresh(b.epoch.Load()) == nil:
			waits.Go(func() { b.renewal().wait(ctx, surveyPatience) })
		}
	}
	waits.Wait()

	for i := range all.offers {
		o := &all.offers[i]
		if o.catalog = o.binding.known(); o.catalog != nil {
			o.listing = o.tools(o.catalog)
		} else if state := o.binding.state(); state == api.Failed {
			all.unavailable[o.Name] = state
		} else {
			all.unavailable[o.Name] = api.Starting
		}
	}
	all.offers = slices.DeleteFunc(all.offers, func(o offer) bool { return o.catalog == nil })
	return all
}

// awaitFirstListing queues a server to be listed. It keeps its place when the
// caller stops waiting.
func (g *Gateway) awaitFirstListing(ctx context.Context, b *binding, wait time.Duration) {
	listed := b.queue.DoChan("", func() (any, error) {
		select {
		case g.listings <- struct{}{}:
		case <-g.life.Done():
			return nil, nil
		}
		b.startToList()
		f := b.renewal()
		f.wait(g.life, slotTime)
		<-g.listings
		f.wait(g.life, surveyWait)
		return nil, nil
	})
	select {
	case <-listed:
	case <-ctx.Done():
	case <-time.After(wait):
	}
}

// wait returns when the flight is done, or has been under way for the given
// time, so a slow server costs that time once and not for each request.
func (f *flight) wait(ctx context.Context, age time.Duration) {
	select {
	case <-f.done:
	case <-ctx.Done():
	case <-time.After(age - time.Since(f.started)):
	}
}

// Toolset is one server's tools, as far as a caller may use them.
type Toolset struct {
	Name, Description string
	listing           *listing
}

// Definitions returns the tools as the server sent them. Two equal Toolsets
// return the same.
func (t Toolset) Definitions() []jsontext.Value { return definitions(t.listing.entries) }

// Toolsets returns the tools of the named servers, or of all that are available.
func (g *Gateway) Toolsets(ctx context.Context, c *Caller, names []string) ([]Toolset, error) {
	if len(names) == 0 {
		return collect(g.survey(ctx, c, g.visible(c)).offers, func(o offer) Toolset {
			return Toolset{o.Name, g.Mask(o.Description), o.listing}
		}), nil
	}
	var sets []Toolset
	for _, name := range names {
		_, err := g.with(ctx, c, &api.Input{Server: name}, func(ctx context.Context, t target) (api.Reply, error) {
			cat, err := t.binding.listed(ctx)
			if err == nil {
				sets = append(sets, Toolset{t.Name, g.Mask(t.Description), t.tools(cat)})
			}
			return api.Reply{}, err
		})
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}
