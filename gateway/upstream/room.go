package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/process"
	"mcpgw/gateway/timed"
)

const (
	// roomPollInterval is how often an idle session is looked for while a start waits.
	// Polling spares every call the cost of announcing its end.
	roomPollInterval = 20 * time.Millisecond
	// The children's memory is measured often while they start or are near the limit.
	sampleAfterStart    = 50 * time.Millisecond
	sampleWhileStarting = 200 * time.Millisecond
	sampleNearLimit     = time.Second
	sampleAtRest        = 5 * time.Second
)

// room keeps the child processes within maxProcesses and maxServerMemory. One
// goroutine, which runs while there are any, measures them and decides who starts
// and who stops; eviction.go has its rules. The zero value is ready.
type room struct {
	mu        sync.Mutex
	places    []*place      // in the order in which they were asked for
	changed   chan struct{} // wakes the goroutine; nil while there is none
	movedAt   time.Time     // when a child was last seen starting or stopping
	typical   int64         // the size of the child that started last
	evictions map[string]uint64
}

// stage is how far a place has come.
type stage int

const (
	waiting  stage = iota
	promised       // it has room once the children that are stopping have gone
	starting
	started  // its session is open, and has not been measured since
	measured // its memory is known
)

// place is the room of one child process, from the request to start it until it has gone.
type place struct {
	pool    *Pool
	holder  string
	verdict chan string // gets "" when the child may start, or else the setting that has no room

	// room.mu guards these.
	stage   stage
	child   *process.Process // nil until it is launched
	since   time.Time        // when it began to wait, or was last given room
	bytes   int64            // until it is measured, the most that was expected or seen
	peak    int64            // the most that was seen while it started
	guessed bool             // its server had never been measured
	session *Session         // nil until it has started
	lowered bool             // its child has the lower priority
}

// Children are the figures of all servers' processes.
type Children struct {
	Processes int
	Bytes     int64             // resident, or expected of those that are starting
	Evictions map[string]uint64 // sessions stopped to make room, by the setting that had none
}

// Children returns the present figures.
func (h *Host) Children() Children {
	r := &h.room
	r.mu.Lock()
	defer r.mu.Unlock()
	running := r.running()
	c := Children{Processes: int(running.processes), Bytes: running.bytes, Evictions: map[string]uint64{maxProcesses: 0, maxServerMemory: 0}}
	maps.Copy(c.Evictions, r.evictions)
	return c
}

// running sums the children that exist. The caller holds mu.
func (r *room) running() (sum usage) {
	for _, pl := range r.places {
		if pl.stage >= starting {
			sum = sum.plus(pl.usage())
		}
	}
	return sum
}

// findPlace waits for room for a child, which the caller must leave. A remote server needs none, and gets nil.
func (p *Pool) findPlace(ctx context.Context, holder string) (*place, *api.Error) {
	if p.srv.conn.Type != config.Stdio {
		return nil, nil
	}
	host, pl := p.srv.host, &place{pool: p, holder: holder, verdict: make(chan string, 1), since: time.Now()}
	r := &host.room
	r.mu.Lock()
	r.places = append(r.places, pl)
	if r.changed == nil {
		r.changed = make(chan struct{}, 1)
		go r.manage(host, r.changed)
	}
	wake(r.changed)
	r.mu.Unlock()

	select {
	case <-ctx.Done():
		pl.leave()
		return nil, p.srv.interrupted(ctx, "was waiting for room to start")
	case setting := <-pl.verdict:
		if setting == "" {
			return pl, nil
		}
		host.Refusals.Add(setting)
		return nil, p.srv.errorf(api.ServerBusy, "has no room to start, and no idle session can stop for it (%s)", setting)
	}
}

// launch notes the child that has just been started.
func (pl *place) launch(child *process.Process) {
	pl.change(func(*room) { pl.child, pl.lowered = child, false })
}

// fill notes that the child has opened its session, which leaves the place when it is closed.
func (pl *place) fill(s *Session) {
	pl.change(func(*room) { pl.stage, pl.session, s.place = started, s, pl })
}

// leave gives the room back, once the child has gone.
func (pl *place) leave() {
	pl.change(func(r *room) { r.remove(pl) })
}

// change runs do under room.mu, and wakes the room's goroutine. It does nothing for the nil place of a remote server.
func (pl *place) change(do func(*room)) {
	if pl == nil {
		return
	}
	r := &pl.pool.srv.host.room
	r.mu.Lock()
	defer r.mu.Unlock()
	do(r)
	wake(r.changed)
}

func (r *room) remove(pl *place) {
	r.places = slices.DeleteFunc(r.places, func(other *place) bool { return other == pl })
}

func (r *room) has(test func(*place) bool) bool { return slices.ContainsFunc(r.places, test) }

// manage measures the children and settles the places, until none is left.
func (r *room) manage(host *Host, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for sampledAt := time.Now(); len(r.places) > 0; {
		if time.Since(sampledAt) >= r.sampleInterval(limitsOf(&host.Config().Gateway)) {
			r.sample()
			sampledAt = time.Now()
		}
		limits := limitsOf(&host.Config().Gateway) // only now, since a reload and new starts may have come during the sample
		r.settle(limits)
		pause := r.sampleInterval(limits) - time.Since(sampledAt)
		unfinished := limits.processes.Shared && !r.shareProcessors()
		if unfinished || r.has(func(pl *place) bool { return pl.stage < starting }) {
			pause = min(pause, roomPollInterval)
		}
		r.mu.Unlock()
		timed.Wait(changed, pause)
		r.mu.Lock()
	}
	r.changed = nil
}

func (r *room) sampleInterval(limits roomLimits) time.Duration {
	switch {
	case r.has(func(pl *place) bool { return pl.stage == started }):
		return sampleAfterStart
	case r.has(func(pl *place) bool { return pl.stage != measured }):
		return sampleWhileStarting
	case r.running().bytes > limits.bytes.Max/8:
		return sampleNearLimit
	}
	return sampleAtRest
}

// sample measures the children. The caller holds mu, which is released meanwhile.
func (r *room) sample() {
	var places []*place
	var stages []stage
	var children []*process.Process
	for _, pl := range r.places {
		if pl.child != nil {
			places, stages, children = append(places, pl), append(stages, pl.stage), append(children, pl.child)
		}
	}
	r.mu.Unlock()
	sizes := process.Resident(children)
	r.mu.Lock()
	for i, pl := range places {
		pl.peak = max(pl.peak, sizes[i])
		switch stages[i] {
		case starting:
			pl.bytes = max(pl.bytes, sizes[i])
		case started:
			if pl.peak > 0 {
				pl.pool.srv.size, r.typical = pl.peak, pl.peak
			}
			fallthrough
		default:
			pl.stage, pl.bytes = measured, sizes[i]
		}
	}
}
