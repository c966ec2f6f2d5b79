package worker

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"mcpgw/gateway/process"
	"mcpgw/gateway/timed"
)

// This file keeps all workers together within maxWorkerMemory.

const (
	// leastDefaultMemory keeps the default usable in a small container.
	leastDefaultMemory = 128 << 20
	// smallWorker is what a worker takes for an ordinary task. It decides how many scripts start.
	smallWorker = 8 << 20
	// fastestGrowth is how many bytes the workers can fill in a millisecond. They are
	// measured before they can have filled the room that is left, within these bounds.
	fastestGrowth               = 4 << 20
	shortestPause, longestPause = 10 * time.Millisecond, time.Second
)

// ErrCrowded is the error of a task that was within its own limits, but did not fit beside the others.
var ErrCrowded = errors.New("it took too much of the memory that all scripts and filters share (maxWorkerMemory)")

// SetMaxMemory sets the limit on all workers together. Zero stands for the default,
// which is no limit where memory is not measured.
func (p *Pool) SetMaxMemory(limit int64) {
	if there := process.MemoryLimit(); limit == 0 && there > 0 {
		limit = max(there/8, leastDefaultMemory)
	}
	p.maxMemory.Store(limit)
}

// enroll has a new worker measured for as long as it lives. The caller holds mu.
func (p *Pool) enroll(c *child) {
	if p.living[c] = struct{}{}; !p.measuring {
		p.measuring = true
		p.children.Go(p.measure)
	}
}

// measure runs while there are workers, and kills one whenever they are over the limit.
func (p *Pool) measure() {
	for pause := shortestPause; timed.Sleep(p.lifetime, pause); {
		p.mu.Lock()
		workers := slices.Collect(maps.Keys(p.living))
		p.measuring = len(workers) > 0
		p.mu.Unlock()
		if len(workers) == 0 {
			return
		}
		pause = longestPause
		if limit := p.maxMemory.Load(); limit > 0 {
			left := p.trim(workers, limit)
			pause = min(max(time.Duration(left/fastestGrowth)*time.Millisecond, shortestPause), longestPause)
		}
	}
}

// trim kills workers until the rest fit the limit: idle ones first, and then the
// largest of the holder that has the most. It returns the bytes that are left.
func (p *Pool) trim(workers []*child, limit int64) (left int64) {
	left, sizes := limit, map[*child]int64{}
	for _, c := range workers {
		sizes[c] = process.Private(c.pid)
		left -= sizes[c]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	held := map[string]int64{}
	for _, c := range workers {
		if _, alive := p.living[c]; !alive { // its memory is about to be free
			left, sizes[c] = left+sizes[c], 0
		} else if !slices.Contains(p.idle, c) {
			held[c.holder] += sizes[c]
		}
	}
	workers = slices.DeleteFunc(workers, func(c *child) bool { return sizes[c] == 0 })
	for left < 0 {
		victim := slices.MaxFunc(workers, func(a, b *child) int {
			return cmp.Or(cmp.Compare(held[a.holder], held[b.holder]), cmp.Compare(sizes[a], sizes[b]))
		})
		if i := slices.IndexFunc(p.idle, func(c *child) bool { return slices.Contains(workers, c) }); i >= 0 {
			victim = p.idle[i]
			victim.idleTimer.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
		} else {
			held[victim.holder] -= sizes[victim]
		}
		victim.crowdedOut.Store(true)
		victim.kill()
		delete(p.living, victim)
		workers = slices.DeleteFunc(workers, func(c *child) bool { return c == victim })
		left += sizes[victim]
	}
	return left
}
