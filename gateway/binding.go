package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"mcpgw/api"
	"mcpgw/gateway/upstream"
)

const (
	// listedOnly is how long a server that was started only to be listed keeps running.
	listedOnly = time.Minute
	// missInterval is the least time between renewals that an unknown name causes.
	missInterval = 5 * time.Second
	// patience is how long a renewal holds up a request that has an older catalog.
	patience = 2 * time.Second
)

// binding is one scope's sessions with one server, and the catalog that they gave.
type binding struct {
	backend *backend
	pool    *upstream.Pool
	pinned  bool

	epoch    atomic.Uint64 // rises whenever the catalog may have changed
	own      atomic.Pointer[ownCatalog]
	lastMiss atomic.Int64       // Unix nanoseconds
	views    sync.Map           // a key's name to its *toolView
	queue    singleflight.Group // the wait for a first listing

	mu     sync.Mutex
	flight *flight // the renewal under way

	idleMu sync.Mutex // held while an unused server is being stopped
	idle   *time.Timer
	kept   atomic.Bool
}

// ownCatalog is a catalog, and how long it holds.
type ownCatalog struct {
	*catalog
	epoch   uint64
	expires time.Time
}

// flight is one renewal. It belongs to the binding, so it goes on when the
// caller who caused it gives up.
type flight struct {
	started time.Time
	done    chan struct{}
	err     error // set before done is closed
}

func newBinding(be *backend, pinned bool) *binding {
	b := &binding{backend: be, pinned: pinned}
	b.pool = be.upstream.NewPool(upstream.PoolOptions{Pinned: pinned, Changed: func() { b.epoch.Add(1) }})
	return b
}

func (b *binding) close(ctx context.Context) {
	b.keep()
	b.pool.Close(ctx)
}

func (b *binding) state() api.ServerState {
	state, _ := b.pool.State()
	return state
}

func (b *binding) alive() bool {
	state := b.state()
	return state == api.Ready || state == api.Starting
}

// known returns the catalog at hand, or nil.
func (b *binding) known() *catalog {
	if own := b.own.Load(); own != nil && (own.private || b.state() == api.Ready) {
		return own.catalog
	}
	return b.backend.saved.Load()
}

// fresh returns the sessions' catalog if it still holds at the given epoch, or nil.
func (b *binding) fresh(epoch uint64) *catalog {
	if own := b.own.Load(); own != nil && own.epoch >= epoch && time.Now().Before(own.expires) {
		return own.catalog
	}
	return nil
}

// listed returns the catalog for a list or a search. A stopped server is
// started only if none is at hand.
func (b *binding) listed(ctx context.Context) (*catalog, error) {
	if cat := b.known(); cat != nil && b.state() != api.Ready {
		return cat, nil
	}
	b.startToList()
	return b.live(ctx)
}

// startToList starts a server for a request that makes no call, so it is
// stopped again unless a call follows.
func (b *binding) startToList() {
	if !b.alive() {
		b.kept.Store(false)
		b.renewal()
	}
}

// live starts the server if need be, and returns its present catalog.
func (b *binding) live(ctx context.Context) (*catalog, error) {
	if _, err := b.pool.Ready(ctx); err != nil {
		if b.state() == api.Starting {
			b.renewal() // sees through the start that this caller gave up on
		}
		return nil, err
	}
	if cat := b.fresh(b.epoch.Load()); cat != nil {
		return cat, nil
	}
	older := b.known()
	if older == nil {
		return b.renewed(ctx)
	}
	// A busy or broken list must not keep callers from tools that they know.
	ctx, cancel := context.WithDeadline(ctx, b.renewal().started.Add(patience))
	defer cancel()
	if cat, err := b.renewed(ctx); err == nil {
		return cat, nil
	}
	return older, nil
}

// refreshed asks the server again.
func (b *binding) refreshed(ctx context.Context) (*catalog, error) {
	b.epoch.Add(1)
	b.startToList()
	return b.renewed(ctx)
}

// missed is called when a name is not in the catalog, in case the server added
// it without saying so. It returns a newer catalog, or nil.
func (b *binding) missed(ctx context.Context) *catalog {
	now, last := time.Now().UnixNano(), b.lastMiss.Load()
	if now-last < int64(missInterval) || !b.lastMiss.CompareAndSwap(last, now) {
		return nil
	}
	if b.state() == api.Ready {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	cat, _ := b.refreshed(ctx)
	return cat
}

// renewed waits for a catalog that is no older than the present epoch.
func (b *binding) renewed(ctx context.Context) (*catalog, error) {
	epoch := b.epoch.Load()
	if cat := b.fresh(epoch); cat != nil {
		return cat, nil
	}
	for {
		f := b.renewal()
		select {
		case <-ctx.Done():
			return nil, interrupted(ctx, "Server '%s' has not listed its tools yet", b.backend.name)
		case <-f.done:
		}
		if f.err != nil {
			return nil, f.err
		}
		if own := b.own.Load(); own.epoch >= epoch {
			return own.catalog, nil
		}
	}
}

// renewal returns the renewal under way, which it starts if there is none.
func (b *binding) renewal() *flight {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.flight == nil {
		f := &flight{started: time.Now(), done: make(chan struct{})}
		b.flight = f
		b.backend.g.background.Go(func() {
			f.err = b.renew(b.backend.g.life)
			b.mu.Lock()
			b.flight = nil
			b.mu.Unlock()
			close(f.done)
		})
	}
	return b.flight
}

func (b *binding) renew(ctx context.Context) error {
	info, err := b.pool.Ready(ctx)
	if err != nil {
		return err
	}
	defer b.stopUnlessKept()
	epoch := b.epoch.Load()
	if b.fresh(epoch) != nil {
		return nil
	}
	before := b.known()
	cat, ttl, err := b.fetch(ctx, info, before)
	if err != nil {
		b.backend.upstream.Logf("listing tools: %v", err)
		if before != nil {
			b.own.Store(&ownCatalog{before, epoch, time.Now().Add(missInterval)})
		}
		return err
	}
	b.own.Store(&ownCatalog{cat, epoch, time.Now().Add(ttl)})
	return nil
}

// keep marks that the server holds a caller's state, and so must go on running.
func (b *binding) keep() {
	if b.kept.Load() {
		return
	}
	b.idleMu.Lock()
	defer b.idleMu.Unlock()
	b.kept.Store(true)
	if b.idle != nil {
		b.idle.Stop()
		b.idle = nil
	}
}

func (b *binding) stopUnlessKept() {
	b.idleMu.Lock()
	defer b.idleMu.Unlock()
	if b.pinned || b.kept.Load() || b.idle != nil {
		return
	}
	b.idle = time.AfterFunc(listedOnly, func() {
		b.idleMu.Lock()
		defer b.idleMu.Unlock()
		b.idle = nil
		if !b.kept.Load() {
			ctx, cancel := context.WithTimeout(b.backend.g.life, patience)
			defer cancel()
			b.pool.Stop(ctx)
		}
	})
}
