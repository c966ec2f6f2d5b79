package upstream

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/gateway/timed"
)

// subscribeTimeout is how long a start waits for the stream of list changes.
const subscribeTimeout = 500 * time.Millisecond

// subscribeToChanges asks a modern server to report changes to its lists.
func (s *Session) subscribeToChanges(ctx context.Context, capabilities jsontext.Value) {
	filter := map[string]bool{}
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if api.Member(api.Member(capabilities, kind), "listChanged").Kind() == 't' {
			filter[kind+"ListChanged"] = true
		}
	}
	if len(filter) > 0 {
		q := query{method: mcp.MethodSubscriptionsListen, params: `"notifications":` + string(api.Marshal(filter))}
		s.watchChanges(ctx, func() bool { return s.ask(s.ctx, q).failure.rpcCode() == 0 })
	}
}

// watchChanges keeps up the stream on which the server reports changes. The
// function listen reads one stream to its end.
func (s *Session) watchChanges(ctx context.Context, listen func() (tryAgain bool)) {
	s.watcher.Go(func() {
		defer wake(s.watching)
		for delay := firstRestartDelay; ; delay = min(2*delay, maxRestartDelay) {
			began := time.Now()
			if !listen() {
				return
			}
			s.missedChanges.Store(true)
			if time.Since(began) > stableAfter {
				delay = firstRestartDelay
			}
			if !timed.Sleep(s.ctx, delay) {
				return
			}
		}
	})
	select {
	case <-s.watching:
	case <-ctx.Done():
	case <-time.After(subscribeTimeout):
		s.missedChanges.Store(true)
	}
}

// subscribed notes that the stream of changes is up. If it has been down, the
// lists may have changed unreported.
func (s *Session) subscribed() {
	wake(s.watching)
	if s.missedChanges.Swap(false) {
		s.pool.changed()
	}
}
