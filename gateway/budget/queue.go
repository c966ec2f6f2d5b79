package budget

import (
	"context"
	"slices"
	"sync"
)

// Queue hands out slots, for which holders wait. The next slot goes to the
// holder that has the fewest, and equals take turns. So a holder does not wait
// longer because another has queued more. The zero value is ready.
type Queue struct {
	mu    sync.Mutex
	limit Limit // that of the latest to enter, so that a reload applies to all
	slots Counter
	lines []*line // the one that was served last is last
}

// line is the waiters of one holder, oldest first. The channel of each is closed when it has a slot.
type line struct {
	holder  string
	waiters []chan struct{}
}

// Enter waits until the limit allows the holder one more slot, which it has until it calls leave.
func (q *Queue) Enter(ctx context.Context, limit Limit, holder string) (leave func(), err error) {
	admitted := make(chan struct{})
	q.mu.Lock()
	i := slices.IndexFunc(q.lines, func(l *line) bool { return l.holder == holder })
	if i < 0 {
		i, q.lines = len(q.lines), append(q.lines, &line{holder: holder})
	}
	own := q.lines[i]
	own.waiters, q.limit = append(own.waiters, admitted), limit
	q.admit()
	q.mu.Unlock()

	leave = func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if i := slices.Index(own.waiters, admitted); i >= 0 {
			own.waiters = slices.Delete(own.waiters, i, i+1)
		} else {
			q.slots.Give(holder, 1)
			q.sendBack(own)
		}
		q.admit()
	}
	select {
	case <-admitted:
		return leave, nil
	case <-ctx.Done():
		leave()
		return nil, context.Cause(ctx)
	}
}

// admit gives out every slot that the limit allows.
func (q *Queue) admit() {
	for {
		var next *line
		for _, l := range q.lines {
			if len(l.waiters) > 0 && (next == nil || q.slots.Held(l.holder) < q.slots.Held(next.holder)) {
				next = l
			}
		}
		if next == nil || !q.slots.Take(q.limit, next.holder, 1) {
			break
		}
		close(next.waiters[0])
		next.waiters = next.waiters[1:]
		q.sendBack(next)
	}
	q.lines = slices.DeleteFunc(q.lines, func(l *line) bool { return len(l.waiters) == 0 && q.slots.Held(l.holder) == 0 })
}

func (q *Queue) sendBack(l *line) {
	q.lines = append(slices.DeleteFunc(q.lines, func(other *line) bool { return other == l }), l)
}
