package upstream

// mostBusyChildren is how many children a holder may keep busy at once at full
// priority. It leaves room for the six that a first search starts, and for calls beside them.
const mostBusyChildren = 8

// shareProcessors keeps one holder from taking the processors from the others. The
// kernel shares them among processes, so a holder with many at work would get nearly all.
// Those children get a lower priority, which costs them nothing while a processor is
// free. It reports false if some have yet to get it. The caller holds mu.
func (r *room) shareProcessors() (done bool) {
	busy := map[string][]*place{}
	for _, pl := range r.places {
		if pl.busyForItsHolder() {
			busy[pl.holder] = append(busy[pl.holder], pl)
		}
	}
	for holder, places := range busy {
		if len(places) <= mostBusyChildren || !r.has(func(other *place) bool { return other.holder != holder }) {
			continue
		}
		for _, pl := range places {
			if pl.child != nil && !pl.lowered {
				if pl.lowered = pl.child.LowerPriority(); !pl.lowered {
					return false
				}
			}
		}
	}
	return true
}

// busyForItsHolder reports whether the child waits to start, is starting or has a request.
// A shared server works for all, and an eager one would keep the lower priority for good.
func (pl *place) busyForItsHolder() bool {
	return !pl.pool.srv.conn.Shared && !pl.pool.eager() && (pl.session == nil || pl.session.load.Load() > 0)
}
