package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/store"
)

// jobs holds the jobs of this process.
type jobs struct {
	mu       sync.Mutex
	byRef    map[store.Ref]*job
	pumping  bool
	draining bool
}

func (js *jobs) get(ref store.Ref) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.byRef[ref]
}

func (js *jobs) remove(j *job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.byRef[j.ref] == j {
		delete(js.byRef, j.ref)
	}
}

func (js *jobs) count() int {
	js.mu.Lock()
	defer js.mu.Unlock()
	return len(js.byRef)
}

func (js *jobs) all() []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	all := make([]*job, 0, len(js.byRef))
	for _, j := range js.byRef {
		all = append(all, j)
	}
	return all
}

// drain takes no more jobs, and waits until ctx ends for those that can finish
// without an answer.
func (js *jobs) drain(ctx context.Context) {
	js.mu.Lock()
	js.draining = true
	js.mu.Unlock()
	for _, j := range js.all() {
		for out, changed := j.look(); out.State == api.CallRunning; out, changed = j.look() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
		j.cancel()
	}
}

// claim takes the record's id in the store. It returns a job to launch, or the
// call that has the id already.
func (g *Gateway) claim(ctx context.Context, r record) (*job, *record, error) {
	// A claim that was made must be seen, even by a caller who has hung up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if prior, err := g.store.Claim(ctx, &r); prior != nil || err != nil {
		return nil, prior, err
	}
	j := &job{g: g, ref: r.Ref, outcome: outcome{Call: r, stored: true}, answers: make(chan answer, 1), changed: make(chan struct{})}
	g.jobs.mu.Lock()
	if g.jobs.draining {
		g.jobs.mu.Unlock()
		return nil, nil, errors.Join(errClosing(), g.store.Release(ctx, r.Ref))
	}
	defer g.jobs.mu.Unlock()
	if g.jobs.byRef == nil {
		g.jobs.byRef = map[store.Ref]*job{}
	}
	j.ctx, j.cancel = context.WithCancel(g.life)
	g.jobs.byRef[j.ref] = j
	g.background.Add(1) // until launch has finished it
	if !g.jobs.pumping {
		g.jobs.pumping = true
		g.background.Go(g.pump)
	}
	return j, nil, nil
}

// launch runs a claimed job. Its input outlives the request, so it counts
// against maxBufferedBytes in its own right.
func (g *Gateway) launch(j *job, in *api.Input, work func(context.Context) (jsontext.Value, error)) {
	size := int64(len(in.Args) + len(in.Steps))
	g.host.Bytes.Force(size)
	go func() {
		defer g.background.Done()
		defer g.host.Bytes.Give(size)
		defer j.cancel()
		defer g.jobs.remove(j)
		j.finish(j.run(work))
	}()
}

// pump trades news with other replicas for as long as there are jobs: their
// cancels and answers come in, and our progress goes out.
func (g *Gateway) pump() {
	for {
		select {
		case <-g.life.Done():
			return
		case <-time.After(pollInterval):
		}
		signals, _ := g.store.Receive(g.life) // the sender is waiting, and sees the same outage
		for _, s := range signals {
			if j := g.jobs.get(s.Ref); j != nil {
				j.signal(s)
			}
		}
		for _, j := range g.jobs.all() {
			j.saveProgress()
		}
		g.jobs.mu.Lock()
		idle := len(g.jobs.byRef) == 0
		g.jobs.pumping = !idle
		g.jobs.mu.Unlock()
		if idle {
			return
		}
	}
}
