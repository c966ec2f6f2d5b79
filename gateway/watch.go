package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/store"
)

// watch follows a stored call, here or on another replica.
type watch struct {
	g      *Gateway
	caller *Caller
	ref    store.Ref
	job    *job // nil unless it runs here
}

func (g *Gateway) watch(c *Caller, id string) *watch {
	return &watch{g: g, caller: c, ref: c.ref(id)}
}

// look returns the call as it stands. The channel is nil unless it runs here.
func (w *watch) look(ctx context.Context) (outcome, <-chan struct{}, error) {
	if w.job == nil {
		w.job = w.g.jobs.get(w.ref)
	}
	if w.job != nil {
		out, changed := w.job.look()
		return out, changed, nil
	}
	r, err := w.g.store.Call(ctx, w.ref)
	if errors.Is(err, store.ErrNotFound) {
		err = api.Errorf(api.CallNotFound, "Call '%s' not found", w.ref.ID)
	}
	if err != nil {
		return outcome{}, nil, err
	}
	return outcome{Call: *r, stored: true}, nil, nil
}

// until waits for the call to satisfy done, or for the deadline unless that is zero.
func (w *watch) until(ctx context.Context, deadline time.Time, done func(*record) bool) (outcome, error) {
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	var reported api.Progress
	for {
		out, changed, err := w.look(ctx)
		if err != nil || done(&out.Call) {
			return out, err
		}
		if p := out.Progress; p != nil && *p != reported && w.caller.Progress != nil {
			reported = *p
			w.caller.Progress(reported)
		}
		var poll <-chan time.Time
		if changed == nil {
			poll = time.After(pollInterval / 2)
		}
		select {
		case <-changed:
		case <-poll:
		case <-timeout:
			return out, nil
		case <-ctx.Done():
			return out, api.Errorf(api.OperationCancelled, "The request ended; call '%s' goes on", w.ref.ID).AfterSending()
		}
	}
}

// await answers for a stored call once it stops running, or at the deadline.
func (g *Gateway) await(ctx context.Context, c *Caller, ref store.Ref, j *job, in *api.Input, deadline time.Time) (api.Reply, error) {
	w := &watch{g: g, caller: c, ref: ref, job: j}
	return w.answer(ctx, in, deadline, func(r *record) bool { return r.State != api.CallRunning })
}

func (w *watch) answer(ctx context.Context, in *api.Input, deadline time.Time, done func(*record) bool) (api.Reply, error) {
	out, err := w.until(ctx, deadline, done)
	if e := api.AsError(err); e != nil && e.Code == api.StoreUnavailable {
		err = e.Clone().AfterSending() // the call may be running elsewhere
	}
	if err != nil {
		return api.Reply{}, err
	}
	if done(&out.Call) {
		if err := w.caller.stillAllowed(&out); err != nil {
			return api.Reply{}, err
		}
	}
	if out.State.Over() {
		if w.job != nil {
			w.job.delivered.Store(true)
		}
		return w.g.present(ctx, w.caller, &out, in)
	}

	reply := api.Reply{Notes: api.Notes{Server: out.Server, CallID: out.ID}}
	if done(&out.Call) {
		reply.Data = status(&out.Call)
		return reply, api.Errorf(api.InputRequired, "Server '%s' asks: %.300s", out.Server, api.Text(api.Member(question(&out.Call), "message"))).
			Suggest(w.caller.suggest(api.AnswerCall, api.Values{"id": out.ID, "action": "accept", "content": "JSON"})).AfterSending()
	}
	if w.job != nil && !w.job.expectPoll() {
		return w.answer(ctx, in, time.Time{}, done)
	}
	out.State, out.Requests = api.CallRunning, nil
	poll := viewOf(in).values(out.ID)
	if poll["poll"] = newID()[:6]; in.Wait != nil && *in.Wait > 0 {
		poll["wait"] = in.Wait.String()
	}
	reply.Data, reply.Pending, reply.Next = status(&out.Call), true, w.caller.Base+api.GetCall.Target(poll)
	return reply, nil
}

func status(r *record) jsontext.Value {
	return api.Marshal(api.CallStatus{ID: r.ID, State: r.State, Progress: r.Progress, Requests: r.Requests})
}

// question returns the request that the next answer goes to.
func question(r *record) jsontext.Value {
	if len(r.Requests) == 0 {
		return nil
	}
	return r.Requests[0]
}

func (w *watch) signal(ctx context.Context, holder, action string, content jsontext.Value) error {
	s := store.Signal{Ref: w.ref, Action: action, Content: content}
	if w.job == nil {
		return w.g.store.Send(ctx, holder, s)
	}
	w.job.signal(s)
	return nil
}
