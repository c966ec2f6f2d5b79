package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
	"mcpgw/gateway/budget"
)

// A backend holds bytes under names. It answers ErrNotFound for what it lacks,
// and may still return a record that has expired.
type backend interface {
	// claim stores a call unless its name is taken, and then returns the record
	// that has it. If the limit allows its share no more, it returns errFull.
	claim(call entry, limit budget.Limit) (prior []byte, err error)
	// save replaces the record of an unexpired call that this process holds, unless
	// the entry has none, and then stores the blob, unless it is nil. Both are one commit.
	// If the blob may not evict enough, it stores neither and returns errNoRoom.
	save(call entry, b *blob) error
	// remove deletes a call and its blobs, if this is still its record.
	remove(name, share string, record []byte) error
	call(name string) ([]byte, error)
	// recent names an owner's unexpired calls, newest first.
	recent(owner string, limit int) ([]string, error)
	read(name, part string, offset, n int64) (data []byte, size int64, err error)

	alive(holder string) (bool, error)
	send(holder string, signal []byte) error
	receive() ([]string, error)

	// putLink returns errFull if the share has maxLinks others, unless that is zero.
	putLink(link entry, maxLinks int) error
	link(name string) ([]byte, error)
	deleteLink(name, share string) error

	pins(name string) ([]byte, error)
	// swapPins returns ErrNotFound unless the stored record is old, which is nil for none.
	swapPins(name string, old, record []byte) error

	// maintain runs each second from the first claim or question to alive on, to remove what has expired.
	maintain() error
	close() error
}

// An entry is a record, with the fields that a backend indexes.
type entry struct {
	name, share      string
	record           []byte
	started, expires time.Time
}

var errFull = errors.New("the limit is reached")

// common implements Store over either backend. It encodes and decodes records,
// fails the calls of dead holders, and retries the freeing of ids.
type common struct {
	backend backend
	place   string // names the backend in errors
	holder  string
	limits  func() Limits
	serial  atomic.Uint64 // of the last record that was encoded
	links   atomic.Pointer[linkCache]

	firstUse    sync.Once
	maintenance sync.WaitGroup
	undos       atomic.Int32 // how many are under way
	closed      <-chan struct{}
	markClosed  func()
}

func (s *common) Claim(_ context.Context, call *Call) (*Call, error) {
	s.startMaintenance()
	if expired(call.Expires) {
		return nil, s.failure(errors.New("the call has already expired, so its id would not hold"))
	}
	call.Holder = s.holder
	e, err := s.entry(call)
	if err != nil {
		return nil, s.failure(err)
	}
	limits := s.limits()
	record, err := s.backend.claim(e, budget.Limit{Max: int64(limits.MaxCalls), Shared: limits.Shared})
	switch {
	case errors.Is(err, errFull):
		s.refuse("maxCallIds")
		return nil, api.Errorf(api.RequestTooLarge, "This key has as many call ids as it can get of the %d that maxCallIds allows", limits.MaxCalls).
			Suggest("Wait for ids to expire, or raise gateway.limits.maxCallIds")
	case err != nil:
		go s.undo(e)
		return nil, s.failure(err)
	case record == nil:
		return nil, nil
	}
	prior, err := decode[Call](record, nil)
	if err == nil {
		prior, err = s.checkHolder(call.Ref, prior)
	}
	if errors.Is(err, ErrNotFound) {
		err = errors.New("the id was freed while it was being claimed; try again")
	}
	return prior, s.failure(err)
}

func (s *common) Update(_ context.Context, call *Call) error { return s.update(call, nil) }

func (s *common) Finish(_ context.Context, call *Call, part string, data []byte) error {
	return s.update(call, s.blob(call, part, data))
}

func (s *common) Write(_ context.Context, call *Call, part string, data []byte) error {
	return s.save(entry{name: call.name()}, s.blob(call, part, data))
}

func (s *common) blob(call *Call, part string, data []byte) *blob {
	limits := s.limits()
	b := &blob{shortDigest(part), call.share(), data, budget.Limit{Max: limits.MaxBytes, Shared: limits.Shared}}
	if strings.HasPrefix(part, CachePrefix) {
		b.share = cacheShare
	}
	return b
}

func (s *common) update(call *Call, b *blob) error {
	e, err := s.entry(call)
	if err != nil {
		return s.failure(err)
	}
	return s.save(e, b)
}

func (s *common) save(call entry, b *blob) error {
	if b != nil && b.size() > b.limit.Max {
		return s.failure(fmt.Errorf("%d bytes are more than maxStoredBytes, which is %d", len(b.data), b.limit.Max))
	}
	return s.failure(s.backend.save(call, b))
}

// entry encodes a call as held by this process.
func (s *common) entry(call *Call) (entry, error) {
	held := *call
	held.Holder = s.holder
	data, err := json.Marshal(record[Call]{recordFormat, s.serial.Add(1), &held}, api.Lenient)
	if len(data) > largeRecord {
		held.shorten()
		data, err = json.Marshal(record[Call]{recordFormat, s.serial.Add(1), &held}, api.Lenient)
	}
	return entry{call.name(), call.share(), data, call.Started, call.Expires}, err
}

// Release must never remove a later claim of the id. So all its tries remove
// the first record that it reads, and only if that was made before it was called.
func (s *common) Release(_ context.Context, ref Ref) error {
	var record []byte
	newest := s.serial.Load()
	release := func() error {
		if record == nil {
			stored, err := s.backend.call(ref.name())
			if h, _ := peek(stored); err != nil || h.Holder != s.holder || h.Serial > newest {
				return unlessMissing(err)
			}
			record = stored
		}
		h, _ := peek(record)
		return s.backend.remove(ref.name(), shareName(h.Share, ref.Owner), record)
	}
	err := release()
	if err != nil {
		go s.retry(release)
	}
	return s.failure(err)
}

func (s *common) Call(_ context.Context, ref Ref) (*Call, error) {
	call, err := decode[Call](s.backend.call(ref.name()))
	if err == nil {
		call, err = s.checkHolder(ref, call)
	}
	return call, s.failure(err)
}

func (s *common) Calls(_ context.Context, owner string, limit int) (calls []*Call, err error) {
	names, err := s.backend.recent(shortDigest(owner), max(limit, 0))
	for _, name := range names {
		call, err := decode[Call](s.backend.call(name))
		if err == nil {
			call, err = s.checkHolder(Ref{owner, call.ID}, call)
		}
		switch {
		case err == nil && call.name() == name: // two owners may share a short digest
			calls = append(calls, call)
		case err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, errUnreadable):
			return nil, s.failure(err)
		}
	}
	return calls, s.failure(err)
}

// checkHolder returns a stored call under its ref, as failed if its holder died before it ended.
func (s *common) checkHolder(ref Ref, call *Call) (*Call, error) {
	call.Ref = ref // its record has lost any bytes that are not UTF-8
	if call.State.Over() || call.Holder == s.holder {
		return call, nil
	}
	s.startMaintenance()
	if alive, err := s.backend.alive(digest(call.Holder)); err != nil {
		return nil, err
	} else if alive {
		return call, nil
	}
	// The holder may have finished the call and left since the record was read.
	latest, err := decode[Call](s.backend.call(ref.name()))
	if err != nil {
		return nil, err
	}
	latest.Ref = ref
	if !latest.State.Over() && latest.Holder == call.Holder {
		latest.State, latest.Requests, latest.Ended = api.CallFailed, nil, latest.Started
		latest.Error = api.Errorf(api.OutcomeUnknown, "The gateway that ran this call was lost before the call ended").
			Suggest("Check whether it took effect before you send it again under a new id").AfterSending()
	}
	return latest, nil
}

func (s *common) Read(_ context.Context, ref Ref, part string, offset, n int64) ([]byte, int64, error) {
	if offset < 0 {
		return nil, 0, s.failure(fmt.Errorf("the offset %d is negative", offset))
	}
	if n < 0 {
		n = math.MaxInt64
	}
	data, size, err := s.backend.read(ref.name(), shortDigest(part), offset, min(n, math.MaxInt64-offset))
	return data, size, s.failure(err)
}

func (s *common) Send(_ context.Context, holder string, signal Signal) error {
	data, err := json.Marshal(signal, api.Lenient)
	if err != nil {
		return s.failure(err)
	}
	return s.failure(s.backend.send(digest(holder), data))
}

func (s *common) Receive(context.Context) ([]Signal, error) {
	received, err := s.backend.receive()
	var signals []Signal
	for _, data := range received {
		var signal Signal
		if json.Unmarshal([]byte(data), &signal, api.Lenient) == nil {
			signals = append(signals, signal)
		}
	}
	return signals, s.failure(err)
}

func (s *common) Close() error {
	s.firstUse.Do(func() {}) // so that maintenance cannot start from now on
	s.markClosed()
	s.maintenance.Wait()
	return s.failure(s.backend.close())
}

func (s *common) refuse(setting string) {
	if refusals := s.limits().Refusals; refusals != nil {
		refusals.Add(setting)
	}
}

// failure turns an error into one that callers of the Store expect.
func (s *common) failure(err error) error {
	if err == nil || errors.Is(err, ErrNotFound) {
		return err
	}
	return api.Errorf(api.StoreUnavailable, "The store failed: %s: %v", s.place, err)
}
