package calls

import (
	"cmp"
	"context"
	"errors"
	"time"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/history"
	"mcpgw/gateway/result"
	"mcpgw/gateway/store"
)

// runUnclaimed runs a call that has a wait and no id. Most such calls end in time,
// so an id is claimed only once the call outlives the wait, loses its caller or asks
// a question. If the store then refuses, the request waits on for the result.
func (r *Runner) runUnclaimed(ctx context.Context, c *access.Caller, entry *history.Call, record store.Call, in *api.Input, deadline time.Time, do work) (api.Reply, error) {
	record.ID = api.RandomID(16)
	w, err := r.launch(c, entry, record, false, do)
	if err != nil {
		return api.Reply{}, entry.Refuse(err)
	}
	j := w.job
	defer close(j.left)
	var refusal error
	var declined string
	for {
		out, hungUp := w.until(ctx, deadline, stopped)
		if out.State.Over() && ctx.Err() == nil {
			j.delivered.Store(true)
			out.StoreErr, out.QuestionError = refusal, cmp.Or(declined, out.QuestionError)
			reply, err := r.present(ctx, c, &out, in)
			if out.Stored {
				entry.Stored(out.ID)
			}
			return reply, err
		}
		r.identify(c, &record, in)
		c.Memory.EndUse()
		claimed, err := j.claimLate(record.Fingerprint, record.Origin)
		switch refusal = cmp.Or(err, refusal); {
		case ctx.Err() != nil:
			return api.Reply{}, cmp.Or(hungUp, w.hungUp())
		case claimed:
			return w.await(ctx, in, deadline)
		case err == nil: // it has just ended
		case out.State == api.CallAsking:
			declined = r.declineUnstored(in.Server, err)
			j.signal(store.Signal{Content: api.Marshal(answer{Asked: out.Ended, Action: "decline"})})
		default:
			deadline = time.Time{}
		}
	}
}

// declineUnstored logs why a question is declined, and returns the call's questionError.
func (r *Runner) declineUnstored(server string, storeErr error) string {
	r.logger.Warn("declining a server's question, since the call cannot be stored", "server", server, "error", storeErr)
	return declinedFor + "the call could not be stored to wait for an answer: " + storeErr.Error()
}

// claimLate completes the record of an unclaimed job, and claims its id unless it has ended.
func (j *job) claimLate(fingerprint, origin string) (claimed bool, err error) {
	j.saving.Lock()
	defer j.saving.Unlock()
	out, _ := j.look()
	out.Fingerprint, out.Origin = fingerprint, origin
	if !out.State.Over() {
		err = j.claim(&out.Call)
		claimed = err == nil
	}
	j.note(func(now *result.Outcome) {
		now.Fingerprint, now.Origin, now.Holder, now.Stored = fingerprint, origin, out.Holder, claimed
	})
	return claimed, err
}

// claim takes the random id of a job that started without it. The caller holds saving.
func (j *job) claim(record *store.Call) error {
	prior, err := j.runner.store.Claim(context.Background(), record)
	if prior != nil {
		return errors.New("an earlier claim of the id, which failed, is still being undone")
	}
	if err == nil {
		j.entry.Stored(record.ID)
	}
	return err
}
