package calls

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/catalog"
	"mcpgw/gateway/history"
	"mcpgw/gateway/result"
	"mcpgw/gateway/store"
	"mcpgw/gateway/timed"
)

// syncInterval is how often a process with jobs looks in the store for signals, and saves their progress.
const syncInterval = 100 * time.Millisecond

// jobOf returns the job that runs a call in this process, or nil.
func (r *Runner) jobOf(ref store.Ref) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.jobs[ref]
}

func (r *Runner) allJobs() []*job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.jobs))
}

// forget removes a job, unless a later one has its id.
func (r *Runner) forget(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.jobs[j.ref] == j {
		delete(r.jobs, j.ref)
	}
}

// Busy reports whether any stored call is running or held in this process.
func (r *Runner) Busy() bool { return len(r.allJobs()) > 0 }

// Drain refuses new stored calls, and waits until ctx ends for those that can
// finish without an answer, and then for the store to take their results.
func (r *Runner) Drain(ctx context.Context) {
	r.mu.Lock()
	r.draining = true
	r.mu.Unlock()
	jobs := r.allJobs()
	for _, j := range jobs {
		for out, changed := j.look(); out.State == api.CallRunning; out, changed = j.look() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
		j.cancel()
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for _, j := range jobs {
		select {
		case <-j.settled:
		case <-ctx.Done():
		}
	}
}

// startJob claims the record's id in the store, starts a job that does the work,
// and returns its watch. If the id is taken, it returns the call that has it instead.
func (r *Runner) startJob(ctx context.Context, c *access.Caller, entry *history.Call, record store.Call, do work) (*watch, *store.Call, error) {
	c.Memory.EndUse()
	// A claim that was made must be seen through, even if the caller has hung up.
	ctx = context.WithoutCancel(ctx)
	if prior, err := r.store.Claim(ctx, &record); prior != nil || err != nil {
		return nil, prior, err
	}
	w, err := r.launch(c, entry, record, true, do)
	if err != nil {
		err = errors.Join(err, r.store.Release(ctx, record.Ref))
	}
	return w, nil, err
}

// launch starts a job that does the work, and returns its watch.
func (r *Runner) launch(c *access.Caller, entry *history.Call, record store.Call, claimed bool, do work) (*watch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draining {
		return nil, catalog.ShuttingDown()
	}
	entry.Start()
	j := &job{
		runner: r, entry: entry, ref: record.Ref, outcome: result.Outcome{Call: record, Stored: claimed},
		settled: make(chan struct{}),
	}
	if claimed {
		entry.Stored(record.ID)
	} else {
		j.left = make(chan struct{})
	}
	j.memory = c.Memory.Another()
	j.memory.Adopt(c.Memory)
	c.Memory.Join(j.memory)
	j.ctx, j.cancel = context.WithCancel(r.ctx)
	r.jobs[j.ref] = j
	r.syncing.Do(func() { r.background.Go(r.syncJobs) })

	r.background.Go(func() {
		defer j.memory.Close()
		defer j.cancel()
		defer r.forget(j)
		j.finish(j.run(do))
	})
	return &watch{runner: r, caller: c, ref: j.ref, job: j, own: true}, nil
}

// syncJobs passes the jobs the cancels and answers that other processes left in
// the store, and saves their progress.
func (r *Runner) syncJobs() {
	for timed.Sleep(r.ctx, syncInterval) {
		jobs := slices.DeleteFunc(r.allJobs(), func(j *job) bool {
			out, _ := j.look()
			return !out.Stored
		})
		if len(jobs) == 0 {
			continue
		}
		signals, _ := r.store.Receive(r.ctx) // the sender is waiting, and sees the same outage
		for _, s := range signals {
			if j := r.jobOf(s.Ref); j != nil {
				j.signal(s)
			}
		}
		for _, j := range jobs {
			j.saveProgress()
		}
	}
}
