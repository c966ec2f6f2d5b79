package upstream

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/gateway/timed"
)

// This file finds the owner of a legacy server's question: the call that caused
// it. A question in the HTTP response to a call is that call's. Any other names
// no call, so it has an owner only when every other call is ruled out. Without
// one it is declined, and each call that may have caused it is told.

const (
	// ownerTimeout is how long a question waits for the other calls to end.
	ownerTimeout = 2 * time.Second
	// cancelCheckTimeout limits the check that a held call has ended with its cancellation.
	cancelCheckTimeout = 2 * time.Second
	// quietTime is how long the server must ask nothing to pass that check.
	quietTime = 100 * time.Millisecond
)

// unownedQuestion is a question that any of several pending calls may have caused.
type unownedQuestion struct {
	question
	candidates []*exchange
}

// receiveQuestion passes a question to its owner, keeps it until that is known,
// or declines it. If it came in the HTTP response to a request, via is that request.
func (s *Session) receiveQuestion(q question, via *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if via != nil {
		s.passToOwner(q, via)
		return
	}
	s.sharedQuestions.Add(1)
	calls := s.pendingCalls()
	answerable := slices.ContainsFunc(calls, func(x *exchange) bool { return x.call.Interactive })
	switch {
	case s.srv.conn.Shared && !s.pool.pinned:
		// Ruling calls out trusts the server to ask nothing for one that has ended. That is too weak between keys.
		s.decline(q, AmongKeys, calls...)
	case s.abandoned.any():
		s.decline(q, AfterAbandonedCall, calls...)
	case len(calls) == 1:
		s.passToOwner(q, calls[0])
	case !answerable || len(s.unowned) == maxQuestions:
		s.decline(q, AmongSeveralCalls, calls...)
	default:
		u := &unownedQuestion{q, calls}
		s.unowned = append(s.unowned, u)
		time.AfterFunc(ownerTimeout, func() { s.giveUpOn(u) })
	}
}

// passToOwner holds x on the question, if its caller can answer. The caller holds mu.
func (s *Session) passToOwner(q question, x *exchange) {
	if x.done || x.call == nil {
		s.respond(q.id, declined)
		return
	}
	x.begun = true
	switch {
	case !x.call.Interactive:
		s.decline(q, NotInteractive, x)
	case len(x.questions) == maxQuestions:
		s.decline(q, TooManyQuestions, x)
	default:
		x.questions = append(slices.Clip(x.questions), q)
		wake(x.changed)
	}
}

// decline declines a question, and notes why in the calls that may have caused it. The caller holds mu.
func (s *Session) decline(q question, why Unanswered, calls ...*exchange) {
	for _, x := range calls {
		x.unanswered = why
	}
	s.respond(q.id, declined)
}

func (s *Session) giveUpOn(u *unownedQuestion) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.unowned, u); i >= 0 {
		s.unowned = slices.Delete(s.unowned, i, i+1)
		s.decline(u.question, AmongSeveralCalls, u.candidates...)
	}
}

// ruleOut takes a call that has just ended out of the candidates of each question.
// Only success shows that it was not waiting for an answer. The caller holds mu.
func (s *Session) ruleOut(x *exchange) {
	s.unowned = slices.DeleteFunc(s.unowned, func(u *unownedQuestion) (settled bool) {
		i := slices.Index(u.candidates, x)
		if i < 0 {
			return false
		}
		if x.failure != nil || x.isError {
			s.decline(u.question, AmongSeveralCalls, u.candidates...)
			return true
		}
		if u.candidates = slices.Delete(u.candidates, i, i+1); len(u.candidates) > 1 {
			return false
		}
		s.passToOwner(u.question, u.candidates[0])
		return true
	})
}

// withdrawQuestion forgets a question that the server has cancelled.
func (s *Session) withdrawQuestion(id jsontext.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unowned = slices.DeleteFunc(s.unowned, func(u *unownedQuestion) bool { return bytes.Equal(u.id, id) })
	for _, x := range s.pending {
		x.dropQuestion(id)
	}
}

// pendingCalls returns the calls that wait for a reply. The caller holds mu.
func (s *Session) pendingCalls() (calls []*exchange) {
	for _, x := range s.pending {
		if x.call != nil {
			calls = append(calls, x)
		}
	}
	return calls
}

// abandonHeld abandons a call that was held on a question. Such a call was waiting
// and not working, so it is taken to be over once the server has read the
// cancellation, as a ping shows, and has stopped asking.
func (s *Session) abandonHeld(x *exchange) {
	s.mu.Lock()
	wasWaiting := len(x.questions) > 0
	s.mu.Unlock()
	if wasPending, _ := s.abandon(x); !wasPending || !wasWaiting {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, cancelCheckTimeout)
	defer cancel()
	if f := s.ask(ctx, query{method: mcp.MethodPing}).failure; f != nil && !f.replied {
		return
	}
	for seen := s.sharedQuestions.Load(); timed.Sleep(ctx, quietTime); {
		if now := s.sharedQuestions.Load(); now != seen {
			seen = now
			continue
		}
		s.mu.Lock()
		delete(s.abandoned, x.id)
		s.mu.Unlock()
		return
	}
}

// abandonedCalls are those that nobody waits for but that may still be running,
// and so may still ask questions. A server need not confirm a cancellation, so
// each counts until it is answered after all, or for as long as a call may take.
// The map gives the time at which each id was abandoned.
type abandonedCalls map[int64]time.Time

func (a abandonedCalls) add(x *exchange) {
	const maxIDs = 4096
	if x.call == nil || x.modern {
		return
	}
	id := x.id
	if len(a) >= maxIDs {
		id = -1 // stands for all further calls, and no reply removes it
	}
	a[id] = time.Now()
}

func (a abandonedCalls) any() bool {
	maps.DeleteFunc(a, func(_ int64, since time.Time) bool { return time.Since(since) >= LongestCall })
	return len(a) > 0
}
