package gateway

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/store"
)

// callLife is how long a stored call is kept.
const callLife = 24 * time.Hour

// The kinds of stored call.
const (
	kindTool     = "tool"
	kindResource = "resource"
	kindBatch    = "batch"
)

// partResult names a stored call's whole result.
const partResult = "result"

// record describes a call. Its Ended is when it last stopped or resumed
// running, which also tells one question from the next.
type record = store.Call

// outcome is a record, with the result if that is at hand.
type outcome struct {
	store.Call
	value    jsontext.Value
	stored   bool  // the store has the record
	storeErr error // why it lacks the result
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func (c *Caller) ref(id string) store.Ref { return store.Ref{Owner: c.owner, ID: id} }

// newRecord describes a call that starts now. An id that a link chose lasts as
// long as the link, so that its URL never runs twice.
func (c *Caller) newRecord(kind string, in *api.Input) record {
	r := record{
		Ref: c.ref(in.CallID), Kind: kind, Server: in.Server, Tool: in.Tool,
		State: api.CallRunning, JQ: in.JQ, MaxTokens: in.MaxTokens, Started: time.Now(),
	}
	if r.Expires = r.Started.Add(callLife); c.link != nil && r.ID != "" && c.link.Expires.After(r.Expires) {
		r.Expires = c.link.Expires
	}
	return r
}

func (o *outcome) end(value jsontext.Value, err error) {
	o.value, o.Error, o.Ended, o.Requests = value, api.AsError(err), time.Now(), nil
	switch {
	case err == nil:
		o.State = api.CallSucceeded
	case o.Error.Code == api.OperationCancelled:
		o.State = api.CallCancelled
	default:
		o.State = api.CallFailed
	}
}

// failure returns the call's error, or nil.
func (o *outcome) failure() error {
	if o.Error == nil {
		return nil
	}
	return o.Error
}

// keep writes a finished call whose id is claimed. If only the result cannot be
// written, it notes that in the outcome, and the id stays taken.
func (g *Gateway) keep(ctx context.Context, o *outcome) error {
	if o.storeErr = nil; len(o.value) > 0 {
		o.storeErr = g.store.Write(ctx, &o.Call, partResult, o.value)
	}
	err := g.store.Update(ctx, &o.Call)
	if o.storeErr == nil {
		o.storeErr = err
	}
	return err
}

// recentCount is how many calls a list of them shows.
const recentCount = 50

// recentCalls remembers a key's latest calls that were not stored.
type recentCalls struct {
	mu    sync.Mutex
	ring  [recentCount]brief
	count int
}

// brief is what a list says about a call.
type brief struct {
	id, server, tool string
	state            api.CallState
	code             api.Code
	started, ended   time.Time
}

func briefOf(r *record) brief {
	b := brief{id: r.ID, server: clip(r.Server), tool: clip(r.Tool), state: r.State, started: r.Started, ended: r.Ended}
	if r.Error != nil {
		b.code = r.Error.Code
	}
	if !r.State.Over() {
		b.ended = time.Now()
	}
	return b
}

// clip bounds a name that a caller sent, which need not be that of anything.
func clip(name string) string {
	const longest = 200
	if len(name) > longest {
		return strings.Clone(name[:longest])
	}
	return name
}

func (b brief) summary() api.CallSummary {
	return api.CallSummary{
		ID: b.id, Server: b.server, Tool: b.tool, State: b.state, Error: b.code,
		StartedAt: api.Timestamp(b.started), ExecutionTime: max(0, b.ended.Sub(b.started).Milliseconds()),
	}
}

func (rc *recentCalls) add(r *record) {
	b := briefOf(r)
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.ring[rc.count%recentCount] = b
	rc.count++
}

func (rc *recentCalls) list() []brief {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return slices.Clone(rc.ring[:min(rc.count, recentCount)])
}
