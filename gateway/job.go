package gateway

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/store"
	"mcpgw/gateway/upstream"
)

const (
	// questionLife is how long a call is held for an answer, and how long news
	// that the store cannot keep with the call is held for a poll.
	questionLife = 10 * time.Minute
	// pollInterval is how often replicas look in the store for each other's news.
	pollInterval = 100 * time.Millisecond
	// storeTimeout bounds each use of the store that no request waits for.
	storeTimeout = 30 * time.Second
	// abort is the signal that cancels a call. Any other answers its question.
	abort = "abort"
)

// job is a stored call that this process is running. Its goroutine is the only
// writer of the call's record.
type job struct {
	g       *Gateway
	ref     store.Ref
	ctx     context.Context
	cancel  context.CancelFunc
	answers chan answer

	saving    sync.Mutex  // orders writes to the store
	delivered atomic.Bool // a caller has seen how it ended

	mu      sync.Mutex
	outcome outcome
	changed chan struct{} // closed and replaced at each change
	unsaved bool          // the store lacks the latest progress
	polled  bool          // a caller was told to poll
	refused bool          // it ended unsent, and its id is being freed
}

// answer is a caller's answer to the question that was asked at a given time.
type answer struct {
	Asked   time.Time      `json:"asked"`
	Action  string         `json:"action"`
	Content jsontext.Value `json:"content,omitzero"`
}

// run keeps a panic to its own call, as the server of a request does.
func (j *job) run(work func(context.Context) (jsontext.Value, error)) (_ jsontext.Value, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = api.Errorf(api.UnknownError, "The gateway failed: %s", j.g.Mask(fmt.Sprint(v))).AfterSending()
			j.g.opts.Logger.Error("panic", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return work(j.ctx)
}

func (j *job) signal(s store.Signal) {
	var a answer
	if s.Action == abort {
		j.cancel()
	} else if json.Unmarshal(s.Content, &a) == nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.outcome.State == api.CallAsking && j.outcome.Ended.Equal(a.Asked) {
			j.outcome.State = api.CallRunning // so a second answer finds no question
			j.answers <- a
		}
	}
}

// look returns the call as it stands, and a channel that is closed when that changes.
func (j *job) look() (outcome, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.outcome, j.changed
}

// expectPoll notes that a caller is about to be told to poll. It reports false
// if a poll would find nothing, so the caller must wait for the refusal.
func (j *job) expectPoll() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.polled = true
	return !j.refused
}

func (j *job) change(edit func(*outcome)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	edit(&j.outcome)
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) report(p api.Progress) {
	j.change(func(out *outcome) { out.Progress, j.unsaved = &p, true })
}

func (j *job) saveProgress() {
	if !j.saving.TryLock() {
		return
	}
	defer j.saving.Unlock()
	j.mu.Lock()
	r, due := j.outcome.Call, j.unsaved && !j.outcome.State.Over()
	j.unsaved = false
	j.mu.Unlock()
	if due && j.g.store.Update(j.g.life, &r) != nil {
		j.mu.Lock()
		j.unsaved = true
		j.mu.Unlock()
	}
}

// move changes the state of an unfinished call, first in the store, so that a
// caller who learns of it here finds it on any replica.
func (j *job) move(state api.CallState, requests []jsontext.Value) {
	j.saving.Lock()
	defer j.saving.Unlock()
	out, _ := j.look()
	out.State, out.Requests, out.Ended = state, requests, time.Now()
	err := j.g.store.Update(j.ctx, &out.Call)
	j.change(func(now *outcome) {
		now.State, now.Requests, now.Ended, j.unsaved = out.State, out.Requests, out.Ended, j.unsaved || err != nil
	})
}

// converse takes a call through its questions to its result.
func (j *job) converse(ctx context.Context, x *call, result upstream.Result, err error) (jsontext.Value, error) {
	for err == nil && result.Question != nil {
		secrets := j.g.state.Load().secrets
		j.move(api.CallAsking, collect(result.Question.Requests(), func(r jsontext.Value) jsontext.Value { return maskProse(secrets, r) }))
		select {
		case a := <-j.answers:
			j.move(api.CallRunning, nil)
			result, err = x.answer(ctx, result.Question, a.Action, a.Content)
			continue
		case <-ctx.Done():
			err = api.Errorf(api.OperationCancelled, "The call was cancelled while it waited for input").AfterSending()
		case <-time.After(questionLife):
			err = api.Errorf(api.OperationCancelled, "The call's question had no answer within %s", questionLife).AfterSending()
		}
		result.Question.Abandon()
		return nil, err
	}
	return result.Value, err
}

// finish records the end of the call, and then tells those who wait. While the
// store is down the job keeps the result, and goes on trying. So it does for a
// while if only the result finds no room, until a caller has had it.
func (j *job) finish(value jsontext.Value, failure error) {
	j.saving.Lock()
	defer j.saving.Unlock()
	out, _ := j.look()
	out.end(value, failure)
	settled := j.save(&out)
	j.change(func(now *outcome) { *now = out })

	j.g.host.Bytes.Force(int64(len(value)))
	defer j.g.host.Bytes.Give(int64(len(value)))
	awaited := func() bool { return out.storeErr != nil && !j.delivered.Load() && time.Since(out.Ended) < questionLife }
	for !settled && time.Now().Before(out.Expires) || awaited() {
		select {
		case <-j.g.life.Done():
			return
		case <-time.After(time.Second):
			settled = j.save(&out)
		}
	}
}

// save writes a finished call, and reports whether its record is settled.
func (j *job) save(out *outcome) bool {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if out.Error == nil || out.Error.Sent {
		return j.g.keep(ctx, out) == nil
	}
	// Nothing was sent, so the id is free again. Whoever was told to poll it
	// finds the refusal under another name.
	out.stored = false
	j.mu.Lock()
	polled := j.polled
	j.refused = true
	j.mu.Unlock()
	if refusal := out.Call; polled {
		refusal.Ref, refusal.Expires = refusalOf(j.ref), time.Now().Add(questionLife)
		if j.g.store.Release(ctx, refusal.Ref) == nil {
			_, _ = j.g.store.Claim(ctx, &refusal) // without it, the poll says that there is no such call
		}
	}
	j.g.jobs.remove(j)                // first, or it could answer for the id's next call
	_ = j.g.store.Release(ctx, j.ref) // the store goes on trying
	return true
}

func refusalOf(ref store.Ref) store.Ref { return store.Ref{Owner: "refused:" + ref.Owner, ID: ref.ID} }
