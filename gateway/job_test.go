package gateway

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/store"
	"mcpgw/gateway/upstreamtest"
)

func runJob(t *testing.T, g *Gateway, work func() jsontext.Value) (api.Reply, error) {
	t.Helper()
	c, in := g.Owner(), &api.Input{CallID: "x"}
	return g.once(t.Context(), c, c.newRecord(kindTool, in), in, time.Time{}, func(context.Context, *job) (jsontext.Value, error) {
		return work(), nil
	})
}

func TestAPanicFailsOnlyItsOwnStoredCall(t *testing.T) {
	g := start(t, &upstreamtest.Server{Command: "never-started"})
	if _, err := runJob(t, g, func() jsontext.Value { panic("oops") }); !api.Is(err, api.UnknownError) || !api.AsError(err).Sent {
		t.Errorf("got %v", err)
	}
}

// fullStore takes claims, and no change to them.
type fullStore struct{ store.Store }

func (fullStore) Update(context.Context, *record) error {
	return api.Errorf(api.StoreUnavailable, "no space left")
}

func TestAListShowsTheEndOfACallThatTheStoreCouldNotRecord(t *testing.T) {
	g := start(t, &upstreamtest.Server{Command: "never-started"})
	g.store = fullStore{g.store}
	must(runJob(t, g, func() jsontext.Value { return noArgs }))
	if got := must(g.ListCalls(t.Context(), g.Owner(), nil)).Data; !strings.Contains(string(got), string(api.CallSucceeded)) {
		t.Errorf("got %s", got)
	}
}
