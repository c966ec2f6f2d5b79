package store

import (
	"context"
	"sync"
	"time"
)

const (
	tick = time.Second

	// crowded is how many retries may wait before optional ones are turned
	// away. The others are bounded by the calls that this process holds.
	crowded = 1024
)

type chore func(context.Context) error

// chores is a store's background work: a routine at each tick, and changes
// that failed and must still be made.
type chores struct {
	routine chore

	mu      sync.Mutex
	cancel  context.CancelFunc // nil until started
	stopped bool
	waiting []chore
	running sync.WaitGroup
}

// start begins the ticks, once. It reports false after stop.
func (c *chores) start() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel == nil && !c.stopped {
		ctx, cancel := context.WithCancel(context.Background())
		c.cancel = cancel
		c.running.Go(func() { c.run(ctx) })
	}
	return !c.stopped
}

// stop ends the ticks after a last go at the retries. It reports false if they
// were stopped before.
func (c *chores) stop() bool {
	c.mu.Lock()
	first := !c.stopped
	c.stopped = true
	if c.cancel != nil {
		c.cancel()
	}
	c.mu.Unlock()
	c.running.Wait()
	return first
}

func (c *chores) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			_ = c.routine(ctx) // it comes round again, and callers see the same failure
		case <-ctx.Done():
		}
		c.catchUp(context.WithoutCancel(ctx))
	}
}

// catchUp works through the retries until one fails, and puts that one last.
func (c *chores) catchUp(ctx context.Context) {
	c.mu.Lock()
	waiting := c.waiting
	c.waiting = nil
	c.mu.Unlock()
	for i, do := range waiting {
		if passing(do(ctx)) {
			c.retry(append(waiting[i+1:], do)...)
			return
		}
	}
}

func (c *chores) retry(do ...chore) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, do...)
}

func (c *chores) retryIfRoom(do chore) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) < crowded {
		c.waiting = append(c.waiting, do)
	}
}
