package upstream

import (
	"cmp"
	"slices"
	"time"

	"mcpgw/config"
	"mcpgw/gateway/budget"
	"mcpgw/gateway/process"
)

// This file decides which starts get room, and which sessions stop to make it.

// The settings that bound the children.
const (
	maxProcesses    = "maxProcesses"
	maxServerMemory = "maxServerMemory"
)

const (
	// A start waits for room until no child has started or stopped for roomTimeout,
	// and for longestRoomWait at most.
	roomTimeout     = 3 * time.Second
	longestRoomWait = 30 * time.Second
	// For recentUse after a call, a named session is not stopped to make room, and
	// no session is stopped for a holder that has more processes than its own holder.
	recentUse = time.Minute
	// A session counts as busy for betweenCalls after a call, since another often
	// follows, unless the start that wants its room has waited for courtesyWait.
	betweenCalls = 250 * time.Millisecond
	courtesyWait = time.Second
	// Servers that were never measured start side by side only if each has
	// unknownSize to grow into. One holds up the next for unknownStartTurn at most.
	unknownSize      = 256 << 20
	unknownStartTurn = 5 * time.Second
)

// usage is what some children take.
type usage struct{ processes, bytes int64 }

func (u usage) plus(v usage) usage  { return usage{u.processes + v.processes, u.bytes + v.bytes} }
func (u usage) minus(v usage) usage { return usage{u.processes - v.processes, u.bytes - v.bytes} }

func (pl *place) usage() usage { return usage{1, pl.bytes} }

// stopping reports whether the child is about to go. One that still has calls to finish is not.
func (pl *place) stopping() bool {
	return pl.session != nil && pl.session.retired.Load() && pl.session.load.Load() == 0
}

type roomLimits struct{ processes, bytes budget.Limit }

func limitsOf(g *config.Gateway) roomLimits {
	return roomLimits{
		budget.Limit{Max: int64(g.Limits.MaxProcesses), Shared: g.Shared()},
		budget.Limit{Max: cmp.Or(g.Limits.MaxServerMemory, process.MemoryLimit()/4*3), Shared: g.Shared()},
	}
}

// refuses returns the setting that does not let a holder take more, or "".
func (l roomLimits) refuses(used, held, more usage) string {
	switch {
	case !l.processes.Allows(used.processes, held.processes, more.processes):
		return maxProcesses
	case !l.bytes.Allows(used.bytes, held.bytes, more.bytes):
		return maxServerMemory
	}
	return ""
}

// outlook is the room as it will be once the children that are stopping have
// gone, and those that were promised a place have started.
type outlook struct {
	limits     roomLimits
	used       usage
	held       map[string]usage
	idle       []idlePlace // those that may be stopped, the least recently used first
	unmeasured int64       // how many first starts are under way
}

type idlePlace struct {
	*place
	unused time.Duration
}

func (r *room) outlook(limits roomLimits) *outlook {
	o, now := &outlook{limits: limits, held: map[string]usage{}}, sinceLaunch()
	for _, pl := range r.places {
		if pl.stage == waiting || pl.stopping() {
			continue
		}
		o.add(pl)
		if s := pl.session; s != nil && s.idle() && !s.pool.eager() {
			if unused := now - s.lastUse(); !s.pool.pinned || unused > recentUse {
				o.idle = append(o.idle, idlePlace{pl, unused})
			}
		}
	}
	slices.SortFunc(o.idle, func(a, b idlePlace) int { return cmp.Compare(b.unused, a.unused) })
	return o
}

func (o *outlook) add(pl *place) {
	o.used, o.held[pl.holder] = o.used.plus(pl.usage()), o.held[pl.holder].plus(pl.usage())
	if pl.guessed && pl.stage != measured && time.Since(pl.since) < unknownStartTurn {
		o.unmeasured++
	}
}

// settle stops what is over the limits, and answers the starts that wait. The caller holds mu.
func (r *room) settle(limits roomLimits) {
	o := r.outlook(limits)
	for len(o.idle) > 0 {
		setting := limits.refuses(o.used, usage{}, usage{})
		if setting == "" {
			break
		}
		r.evict(o, o.idle[0], setting)
	}
	if r.has(func(pl *place) bool { return pl.stage != waiting && pl.stage != measured || pl.stopping() }) {
		r.movedAt = time.Now()
	}

	// A holder is tried until one of its starts finds no room, and whoever holds least goes first.
	queue := slices.DeleteFunc(slices.Clone(r.places), func(pl *place) bool { return pl.stage != waiting })
	for len(queue) > 0 {
		pl := slices.MinFunc(queue, func(a, b *place) int { return cmp.Compare(o.held[a.holder].processes, o.held[b.holder].processes) })
		setting := r.promise(o, pl)
		queue = slices.DeleteFunc(queue, func(other *place) bool {
			if setting == "" || other.holder != pl.holder {
				return other == pl
			}
			if r.givesUp(other) {
				r.remove(other)
				other.verdict <- setting
			}
			return true
		})
	}

	running, stopping := r.running(), r.has((*place).stopping)
	for _, pl := range r.places {
		if pl.stage == promised && (!stopping || limits.refuses(running, usage{}, pl.usage()) == "") {
			pl.stage, pl.since, running = starting, time.Now(), running.plus(pl.usage())
			pl.verdict <- ""
		}
	}
}

// optional reports whether the place is for a pool that already has a session, and can do without it.
func (pl *place) optional() bool { return len(*pl.pool.live.Load()) > 0 }

// givesUp reports whether a start that has found no room should be refused, and wait no longer.
func (r *room) givesUp(pl *place) bool {
	waited := time.Since(pl.since)
	return pl.optional() && !pl.guessed || waited > longestRoomWait || min(waited, time.Since(r.movedAt)) > roomTimeout
}

// promise makes room for a start, or returns the setting that has none.
func (r *room) promise(o *outlook, pl *place) (setting string) {
	size, most := pl.pool.srv.size, o.limits.bytes.Max
	pl.guessed, pl.bytes = size == 0 && most > 0 && process.MemoryLimit() > 0, min(cmp.Or(size, r.typical), most)
	if pl.guessed && o.unmeasured > 0 && !o.limits.bytes.Allows(o.used.bytes, 0, (o.unmeasured+1)*unknownSize) {
		return maxServerMemory
	}
	victims, setting, ok := o.plan(pl)
	if !ok {
		return setting
	}
	for _, victim := range victims {
		if !r.evict(o, victim, setting) {
			return setting
		}
	}
	pl.stage, pl.since = promised, time.Now()
	o.add(pl)
	return ""
}

// plan returns the least recently used sessions that must stop for pl, and the
// setting that demands it. It reports false if stopping all that may is not enough.
func (o *outlook) plan(pl *place) (victims []idlePlace, setting string, ok bool) {
	// Others' idle sessions can be had at any time, so a holder's share counts them as free.
	var othersIdle usage
	for _, idle := range o.idle {
		if idle.holder != pl.holder {
			othersIdle = othersIdle.plus(idle.usage())
		}
	}
	var freed, ownFreed usage
	count := func(victim idlePlace, op func(usage, usage) usage) {
		if freed = op(freed, victim.usage()); victim.holder == pl.holder {
			ownFreed = op(ownFreed, victim.usage())
		}
	}
	refuses := func() string {
		return cmp.Or(
			o.limits.refuses(o.used.minus(freed), usage{}, pl.usage()),
			o.limits.refuses(o.used.minus(othersIdle).minus(ownFreed), o.held[pl.holder].minus(ownFreed), pl.usage()))
	}

	setting = refuses()
	for _, idle := range o.idle {
		if refuses() != "" && o.mayDisplace(pl, idle) {
			victims = append(victims, idle)
			count(idle, usage.plus)
		}
	}
	if still := refuses(); still != "" {
		return nil, still, false
	}
	// A later victim may make room enough without an earlier one.
	var needed []idlePlace
	for _, victim := range slices.Backward(victims) {
		if count(victim, usage.minus); refuses() != "" {
			needed = append(needed, victim)
			count(victim, usage.plus)
		}
	}
	return needed, setting, true
}

// mayDisplace keeps a key that starts one server after another from stopping those that others are using.
func (o *outlook) mayDisplace(pl *place, idle idlePlace) bool {
	switch {
	case idle.pool == pl.pool:
		return false
	case idle.unused > recentUse, !idle.session.tookCall.Load():
		return true
	case pl.optional(), idle.unused < betweenCalls && time.Since(pl.since) < courtesyWait:
		return false
	}
	return o.held[idle.holder].processes >= o.held[pl.holder].processes
}

// evict stops a session, and reports false if a request has taken it meanwhile.
func (r *room) evict(o *outlook, victim idlePlace, setting string) bool {
	o.idle = slices.DeleteFunc(o.idle, func(other idlePlace) bool { return other == victim })
	if !victim.session.stopIfUnused(victim.unused, setting) {
		return false
	}
	o.used, o.held[victim.holder] = o.used.minus(victim.usage()), o.held[victim.holder].minus(victim.usage())
	if r.evictions == nil {
		r.evictions = map[string]uint64{}
	}
	r.evictions[setting]++
	return true
}
