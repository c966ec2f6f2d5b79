package upstream

import (
	"strconv"

	"mcpgw/gateway/budget"
	"mcpgw/gateway/upstream/wire"
)

// A reply that finds no room in memory waits in a file. Its own caller reads it
// back, so a session's reader does not wait for memory on any caller's behalf.

// memory returns the account that the reply to q counts against, or nil.
func (q *query) memory() *budget.Account {
	if q.call != nil {
		return q.call.Memory.Load()
	}
	return q.account
}

// endUse gives back what the earlier replies to a call took, before it waits again.
func (q *query) endUse() {
	if memory := q.memory(); memory != nil {
		memory.EndUse()
	}
}

// keep returns the outcome that a reply gives x. A large one is counted, or else spilled.
func (s *Session) keep(x *exchange, reply *wire.Message) outcome {
	if memory := x.memory(); memory != nil && len(reply.Text) > budget.Small && !memory.TryUse(int64(len(reply.Text))) {
		return outcome{spilled: []budget.Piece{memory.Spill(reply.Text)}}
	}
	return s.outcomeOf(x, reply)
}

func (r receiver) SpilledReply(id int64, holder *budget.Account, text []budget.Piece) bool {
	r.s.mu.Lock()
	x := r.s.pending[id]
	if x == nil {
		delete(r.s.abandoned, id)
	}
	r.s.mu.Unlock()
	if x != nil && (x.memory() == nil || !x.memory().Join(holder)) {
		return false
	}
	if check := r.s.check.Load(); check != nil {
		check.hear(&wire.Message{ID: strconv.AppendInt(nil, id, 10)})
	}
	r.s.finish(id, outcome{spilled: text}) // if its caller has left, it is never read
	return true
}

// unspill reads x's reply back, however little time its caller has left.
func (s *Session) unspill(x *exchange, pieces []budget.Piece) outcome {
	catcher := &replyCatcher{receiver: receiver{s, nil}, x: x}
	text, err := x.memory().Load(pieces...)
	if err == nil {
		err = wire.ErrInvalidJSON // unless the reply is found
	}
	catcher.BadReply(x.id, err)
	wire.Reader{Limits: &s.limits, Receiver: catcher}.Parse(text)
	return catcher.out
}

// replyCatcher takes the reply to x, and passes all else on to the session.
type replyCatcher struct {
	receiver
	x   *exchange
	out outcome
}

func (c *replyCatcher) Message(m wire.Message) {
	if m.Method == nil && wire.ParseID(m.ID) == c.x.id {
		c.out = c.s.outcomeOf(c.x, &m)
	} else {
		c.receiver.Message(m)
	}
}

func (c *replyCatcher) BadReply(id int64, err error) {
	if id == c.x.id {
		c.out = c.s.unreadable(err)
	} else {
		c.receiver.BadReply(id, err)
	}
}
