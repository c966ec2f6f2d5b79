package budget

import (
	"context"
	"os"
	"sync"
	"sync/atomic"

	"mcpgw/api"
)

const (
	// Small is how much an account may hold uncounted. Small requests thus pass
	// beside large ones, and share no lock.
	Small = 64 << 10
	// RequestCopies is how often a call's arguments are in memory: as they came, and in the message that carries them.
	RequestCopies = 2
	// maxSpilled is how much a holder may have on disk before its new requests are refused.
	maxSpilled = 1 << 30

	memorySetting = "maxBufferedBytes"
)

// Memory bounds the bytes that the gateway holds for its callers. Each piece of
// work has an [Account], and what does not fit the limit has three ways to go:
//
//   - The bytes of a request are refused, since nothing has run yet: [Account.Admit].
//   - Bytes that wait for a server or a client go to a file: [Account.Keep].
//   - Bytes that are worked on go over the limit: [Account.Use]. Only one
//     account at a time may do so, and the others wait in a queue.
//
// Nobody waits for room, and the account that is over the limit waits for no server,
// client or other account. So there is no deadlock, and a stalled peer holds up nobody else.
//
// The zero value has no limit.
type Memory struct {
	Dir      string    // where the files go; they are unlinked at once
	Refusals *Refusals // must be set if there is a limit

	limit     atomic.Pointer[Limit]
	counted   Counter
	spilled   Counter
	overLimit Queue // its one slot is the right to go over the limit

	spilledBytes atomic.Int64 // the sum of spilled, which every request reads
}

// SetLimit sets the limit.
func (m *Memory) SetLimit(l Limit) { m.limit.Store(&l) }

// Limit returns the limit.
func (m *Memory) Limit() Limit {
	if l := m.limit.Load(); l != nil {
		return *l
	}
	return Limit{}
}

// Used returns the bytes that count against the limit.
func (m *Memory) Used() int64 { return m.counted.Used() }

// Spilled returns the bytes that are in files.
func (m *Memory) Spilled() int64 { return m.spilledBytes.Load() }

// Account is the memory of one request, job or step. It is safe for concurrent
// use, but only one goroutine may call Use, Load and EndUse.
type Account struct {
	memory *Memory
	holder string

	mu         sync.Mutex
	users      int        // it is closed when none is left
	kept       int64      // lasts until it is closed
	working    int64      // lasts until EndUse
	leaveQueue func()     // set while it may be over the limit
	joined     []*Account // those that it keeps open
	file       *os.File   // nil until a piece is spilled
	spilled    int64      // the size of file
}

// Open makes a zero Account ready for use. It must be closed.
func (a *Account) Open(m *Memory, holder string) { a.memory, a.holder, a.users = m, holder, 1 }

// NewAccount returns an open account.
func (m *Memory) NewAccount(holder string) *Account {
	a := new(Account)
	a.Open(m, holder)
	return a
}

// Another returns a new account of the same holder.
func (a *Account) Another() *Account { return a.memory.NewAccount(a.holder) }

// Holder returns whose account it is.
func (a *Account) Holder() string { return a.holder }

// Share returns a limit of n on something else that the same holders share.
func (a *Account) Share(n int64) Limit { return Limit{Max: n, Shared: a.memory.Limit().Shared} }

// counted returns how much of an account's bytes count against the limit.
func counted(n int64) int64 {
	if n <= Small {
		return 0
	}
	return n
}

// set changes what the account holds. Unless forced, it reports false if there is no room. The caller holds mu.
func (a *Account) set(kept, working int64, force bool) bool {
	switch more := counted(kept+working) - counted(a.kept+a.working); {
	case a.users == 0:
		return false
	case more == 0:
	case more < 0 || force:
		a.memory.counted.Force(a.holder, more)
	case !a.memory.counted.Take(a.memory.Limit(), a.holder, more):
		return false
	}
	a.kept, a.working = kept, working
	return true
}

// Admit counts a request, as size times copies, until the account is closed. A second
// call replaces the first count. It returns an error if there is no room. The copies
// of a request up to [Small] are not counted, and those of a larger one only as far
// as an idle gateway would still admit it.
func (a *Account) Admit(size int64, copies int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	m, kept := a.memory, size*int64(copies)
	limit := m.Limit().Max
	if size <= Small {
		kept = size
	} else if limit > 0 {
		kept = min(kept, max(size, limit/(keepBack+1)*keepBack))
	}
	if a.set(kept, a.working, false) {
		return nil
	}
	m.Refusals.Add(memorySetting)
	if kept > limit {
		return api.Errorf(api.RequestTooLarge, "The request is over %d bytes (%s)", limit, memorySetting)
	}
	return api.Errorf(api.ServerBusy, "The gateway has no room for this request among the %d bytes that it may hold (%s)", limit, memorySetting)
}

// CheckBacklog refuses new work for a holder that has too much waiting on disk.
func (a *Account) CheckBacklog() error {
	m := a.memory
	if m.Spilled() <= maxSpilled || m.spilled.Held(a.holder) <= maxSpilled {
		return nil
	}
	m.Refusals.Add(memorySetting)
	return api.Errorf(api.ServerBusy, "This key has over %d bytes of results that wait to be read, beyond %s", maxSpilled, memorySetting)
}

// Adopt takes over what another account of the holder has admitted, for work that outlives it.
func (a *Account) Adopt(from *Account) {
	from.mu.Lock()
	defer from.mu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.set(a.kept+from.kept, a.working, true)
	from.set(0, from.working, true)
}

// TryUse counts n bytes until EndUse if there is room, and reports whether there was.
func (a *Account) TryUse(n int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.set(a.kept, a.working+n, false)
}

// Use lets the account work with n more bytes, until EndUse. If there is no room,
// it waits until no other account is over the limit, and then goes over it.
// The caller must call EndUse or Close before it waits for anything slow.
func (a *Account) Use(n int64) {
	if a.OverLimit() || a.TryUse(n) {
		return
	}
	leaveQueue, _ := a.memory.overLimit.Enter(context.Background(), Limit{Max: 1}, a.holder) // only the context could fail it
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.leaveQueue = leaveQueue; a.users == 0 {
		a.endUse()
	}
}

// OverLimit reports whether this is the one account that may be over the limit.
// If so, others may be waiting for its EndUse.
func (a *Account) OverLimit() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.leaveQueue != nil
}

// EndUse gives back all that Use, TryUse and Load took, and the right to be over the
// limit. Only pieces and the request may still be in memory.
func (a *Account) EndUse() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endUse()
}

func (a *Account) endUse() {
	a.set(a.kept, 0, true)
	if a.leaveQueue != nil {
		a.leaveQueue()
		a.leaveQueue = nil
	}
}

// Join keeps another account, with its pieces, open for as long as this one is.
// It reports false if either is closed already.
func (a *Account) Join(other *Account) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	other.mu.Lock()
	defer other.mu.Unlock()
	if a.users == 0 || other.users == 0 {
		return false
	}
	other.users++
	a.joined = append(a.joined, other)
	return true
}

// Close ends the account's work. All that it holds is given back once no account that joined it is open.
func (a *Account) Close() {
	a.mu.Lock()
	a.endUse()
	var joined []*Account
	if a.users == 1 {
		a.set(0, 0, true)
		a.closeFile()
		joined, a.joined = a.joined, nil
	}
	a.users = max(0, a.users-1)
	a.mu.Unlock()
	for _, other := range joined {
		other.leave()
	}
}

// leave undoes a Join.
func (a *Account) leave() {
	a.mu.Lock()
	last := a.users == 1
	if !last {
		a.users--
	}
	a.mu.Unlock()
	if last {
		a.Close()
	}
}
