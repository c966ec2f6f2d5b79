package calls

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/result"
	"mcpgw/gateway/store"
	"mcpgw/gateway/timed"
)

// These methods write a job's record to the store. Each writes before it tells
// the requests that wait, so what a caller learns here it finds on any replica.

// setState changes the state of a call that has not ended.
func (j *job) setState(state api.CallState, requests []jsontext.Value, questionError string) {
	j.saving.Lock()
	defer j.saving.Unlock()
	out, _ := j.look()
	out.State, out.Requests, out.QuestionError, out.Ended = state, requests, questionError, time.Now()
	if out.Stored {
		j.update(&out.Call)
	}
	j.entry.SetState(state)
	j.change(func(now *result.Outcome) {
		now.State, now.Requests, now.QuestionError, now.Ended = state, requests, questionError, out.Ended
	})
}

// saveProgress writes the latest progress, unless another write is under way.
func (j *job) saveProgress() {
	if !j.saving.TryLock() {
		return
	}
	defer j.saving.Unlock()
	due := j.unsaved.Swap(false)
	if out, _ := j.look(); due && !out.State.Over() {
		j.update(&out.Call)
	}
}

// update writes the record of a call that has not ended, or leaves it to the next saveProgress.
func (j *job) update(record *store.Call) {
	if j.runner.store.Update(j.ctx, record) != nil {
		j.unsaved.Store(true)
	}
}

// finish records how the call ended. If nothing was sent, it frees the id.
func (j *job) finish(value jsontext.Value, failure error) {
	j.saving.Lock()
	defer j.saving.Unlock()
	out, _ := j.look()
	out.End(value, failure)
	j.entry.End(out.Steps, value, failure)
	out.MoveDetails()
	defer j.settle()
	unsent := out.Error != nil && !out.Error.Sent
	switch {
	case !out.Stored:
		j.publish(&out)
		j.saving.Unlock() // the request may need it to claim an id before it leaves
		<-j.left
		j.saving.Lock()
		if unsent || j.delivered.Load() {
			return
		}
		out, _ = j.look() // its caller has gone, and has completed the record
	case unsent:
		out.Stored = false
		j.freeID(out.Call)
		j.publish(&out)
		return
	}
	j.saveEnd(out)
}

// saveEnd stores a call that has ended, and shows it to the requests that wait. The caller holds saving.
func (j *job) saveEnd(out result.Outcome) {
	recorded := j.save(&out)
	j.publish(&out)

	// While the store is down, the job keeps the result and tries again.
	// If only the result cannot be stored, it keeps it until a caller has read it,
	// for at most pollGrace. A key with no id to spare gets no such time.
	unread := func() bool { return out.StoreErr != nil && !j.delivered.Load() && time.Since(out.Ended) < pollGrace }
	for !api.Is(out.StoreErr, api.RequestTooLarge) && (!recorded && time.Now().Before(out.Expires) || unread()) {
		if recorded {
			j.settle()
		}
		if !timed.Sleep(j.runner.ctx, time.Second) {
			break
		}
		recorded = j.save(&out)
	}
	if !recorded || out.StoreErr != nil && !j.delivered.Load() {
		j.runner.logger.Error("a call's result could not be stored, and is lost", "callId", j.runner.mask(out.ID),
			"server", out.Server, "tool", out.Tool, "state", out.State, "delivered", j.delivered.Load(), "error", j.runner.mask(out.StoreErr.Error()))
	}
}

// publish shows the requests that wait how the call ended.
func (j *job) publish(out *result.Outcome) {
	if len(out.Value) > 0 {
		out.Value, out.Kept = nil, []budget.Piece{j.memory.Keep(out.Value)}
	}
	j.memory.EndUse()
	j.change(func(now *result.Outcome) { *now = *out })
}

// save writes a finished call and its result, and reports whether the record was
// written. It notes any failure in out.StoreErr.
func (j *job) save(out *result.Outcome) (recorded bool) {
	if !out.Stored {
		if out.StoreErr = j.claim(&out.Call); out.StoreErr != nil {
			return false
		}
		out.Stored = true
	}
	ctx, value := context.Background(), out.Value
	if out.StoreErr = nil; out.Kept != nil {
		defer j.memory.EndUse()
		value, out.StoreErr = j.memory.Load(out.Kept...)
	}
	if len(value) > 0 {
		if out.StoreErr = j.runner.store.Finish(ctx, &out.Call, result.Part, value); out.StoreErr == nil {
			return true
		}
	}
	err := j.runner.store.Update(ctx, &out.Call)
	out.StoreErr = cmp.Or(out.StoreErr, err)
	return err == nil
}

// freeID releases the id of a call that was never sent. If a caller got 202, it
// first stores the error under refusalOf(ref), where GetCall looks for it.
func (j *job) freeID(refusal store.Call) {
	ctx, s := context.Background(), j.runner.store
	j.refused.Store(true)
	if j.polled.Load() {
		refusal.Share = cmp.Or(refusal.Share, refusal.Owner)
		refusal.Ref, refusal.Expires = refusalOf(j.ref), time.Now().Add(pollGrace)
		if s.Release(ctx, refusal.Ref) == nil {
			_, _ = s.Claim(ctx, &refusal) // if this fails, the poll says that there is no such call
		}
	}
	j.runner.forget(j)        // before the release, or this job could answer for the id's next call
	_ = s.Release(ctx, j.ref) // if this fails, the store goes on trying
}

func refusalOf(ref store.Ref) store.Ref { return store.Ref{Owner: "refused:" + ref.Owner, ID: ref.ID} }
