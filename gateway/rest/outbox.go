package rest

import (
	"bytes"
	"net/http"
	"sync"
	"time"

	"mcpgw/gateway/budget"
)

const (
	// mcpCopyTime is the longest that an answer counts for the handler of /mcp, should it write no reply.
	mcpCopyTime = 10 * time.Second
	// maxUnsent is how many writes may wait for a client that still gets progress.
	maxUnsent = 512
)

// outbox is the response of /mcp as its handler sees it. A write never blocks, so
// a slow client holds one copy of an answer, which is counted, and not the handler's.
type outbox struct {
	x      *exchange
	sender sync.WaitGroup

	mu      sync.Mutex
	pending []budget.Piece
	sending bool
	copies  []func() // each closes the account of an answer that the handler has not written yet
}

func (o *outbox) Header() http.Header { return o.x.Header() }

func (o *outbox) WriteHeader(status int) {
	if o.x.status == 0 {
		o.x.WriteHeader(status)
	}
}

func (o *outbox) Write(p []byte) (int, error) {
	o.Send(bytes.Clone(p))
	return len(p), nil
}

// Send takes data over, to be sent at the next Flush or once the handler has returned.
func (o *outbox) Send(data []byte) {
	o.WriteHeader(http.StatusOK)
	piece := o.x.memory.Keep(data)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending = append(o.pending, piece)
	o.dropCopies()
}

// Flush sends what has been written, in the background.
func (o *outbox) Flush() {
	o.WriteHeader(http.StatusOK)
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.sending {
		o.sending = true
		o.sender.Go(func() {
			for o.x.Flush(); o.sendPending(); {
				o.x.Flush()
			}
		})
	}
}

// sendPending reports false if there was nothing to send.
func (o *outbox) sendPending() bool {
	o.mu.Lock()
	pieces := o.pending
	o.pending, o.sending = nil, pieces != nil
	o.mu.Unlock()
	for _, piece := range pieces {
		_, _ = piece.WriteTo(o.x) // a lost client shows in the request's context
		o.x.memory.Free(piece)
	}
	return pieces != nil
}

// isBehind reports whether the client has left much unread.
func (o *outbox) isBehind() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.pending) >= maxUnsent
}

// closeAtNextWrite takes over the account of an answer that the handler is about to turn into its reply.
func (o *outbox) closeAtNextWrite(account *budget.Account) {
	timer := time.AfterFunc(mcpCopyTime, account.EndUse)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.copies = append(o.copies, func() {
		timer.Stop()
		account.Close()
	})
}

func (o *outbox) dropCopies() {
	for _, drop := range o.copies {
		drop()
	}
	o.copies = nil
}

// close sends the rest, once the handler has returned.
func (o *outbox) close() {
	o.mu.Lock()
	o.dropCopies()
	o.mu.Unlock()
	o.sender.Wait()
	o.sendPending()
}
