package upstream

// mostBusyChildren is how many children a holder may keep busy at once at full priority.
const mostBusyChildren = 4

// shareProcessors keeps one holder from taking the processors from the others. The
// kernel shares them among processes, so a holder with many at work would get nearly all.
// Those children get a lower priority, which costs them nothing while a processor is
// free. The caller holds mu.
func (r *room) shareProcessors() {
	busy := map[string][]*place{}
	for _, pl := range r.places {
		if pl.worksForItsHolder() {
			busy[pl.holder] = append(busy[pl.holder], pl)
		}
	}
	for holder, places := range busy {
		if len(places) <= mostBusyChildren || !r.has(func(other *place) bool { return other.holder != holder }) {
			continue
		}
		for _, pl := range places {
			pl.lowered = pl.lowered || pl.child.LowerPriority()
		}
	}
}

// worksForItsHolder reports whether the child is starting or has a request. A shared
// server works for all, and an eager one starts at the operator's wish.
func (pl *place) worksForItsHolder() bool {
	if pl.child == nil || pl.pool.srv.conn.Shared {
		return false
	}
	if pl.session == nil {
		return !pl.pool.eager()
	}
	return pl.session.load.Load() > 0
}
