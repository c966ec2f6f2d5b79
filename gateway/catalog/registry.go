// Package catalog knows the servers of the config in force: each caller's
// sessions with them, and the tools, prompts and resources that they offer.
//
// Every way to a server starts at a [Registry], which checks the caller against
// the keys of the same config. A server or tool that a caller may not use does
// not exist for it.
package catalog

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"mcpgw/config"
	"mcpgw/config/secret"
	"mcpgw/gateway/access"
	"mcpgw/gateway/store"
	"mcpgw/gateway/upstream"
)

// LongestCall is how far progress can stretch a call, and so how long a server
// that a reload removed is given to finish its calls.
const LongestCall = upstream.LongestCall

// Registry holds the config in force, with its keys and its servers.
type Registry struct {
	host    *upstream.Host
	store   store.Store // of the pins
	dir     string      // of the saved catalogs
	pruning rate.Sometimes

	current       atomic.Pointer[snapshot] // replaced under mu
	indexes       indexes
	pins          sync.Map      // from a server's name to its *pinCache
	firstListings chan struct{} // holds a value for each that is under way

	mu       sync.Mutex
	backends map[backendID]*backend
	bindings map[bindingID]*binding
	sessions map[scope]*namedSession      // the open ones
	losses   *lru.Cache[lossID, struct{}] // of removed bindings that have no successor yet
	closed   bool

	ctx        context.Context // of the background work
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// snapshot is everything that one config decides. A reload swaps it whole, so no
// request meets the keys of one config with the servers of another.
type snapshot struct {
	config  *config.Config // with the secrets of callers
	secrets *secret.Set    // those of the config alone
	keys    *access.Keys
	servers []*Server // in the config's order
	byName  map[string]*Server
}

// Server is one entry of the config in force, or one caller's expansion of it.
type Server struct {
	*config.Server
	id    backendID
	entry *Server // the entry as it was loaded, which may be this one

	held       *backend          // of an entry as it was loaded, unless that is disabled or faulty
	expansions expansions        // of an entry as it was loaded
	expansion  *config.Expansion // nil in an entry as it was loaded
}

func newServer(def *config.Server) *Server {
	s := &Server{Server: def, id: backendID{name: def.Name}}
	if s.entry = s; def.Enabled && def.Fault == nil {
		s.id.fingerprint = def.Fingerprint()
	}
	return s
}

// Fingerprint is that of the entry's connection, which it does not compute again if the entry can run.
func (s *Server) Fingerprint() string {
	if s.id.fingerprint != "" {
		return s.id.fingerprint
	}
	return s.Server.Fingerprint()
}

// New returns a registry that saves catalogs in dir. Call [Registry.Apply] before anything else.
func New(host *upstream.Host, s store.Store, dir string) *Registry {
	r := &Registry{
		host: host, store: s, dir: dir, pruning: rate.Sometimes{Interval: time.Hour}, firstListings: make(chan struct{}, maxFirstListings),
		backends: map[backendID]*backend{}, bindings: map[bindingID]*binding{}, sessions: map[scope]*namedSession{},
	}
	r.losses, _ = lru.New[lossID, struct{}](maxLosses) // it fails only for a size below 1
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.current.Store(new(snapshot))
	return r
}

// Config returns the config in force.
func (r *Registry) Config() *config.Config { return r.current.Load().config }

// Keys returns the keys in force.
func (r *Registry) Keys() *access.Keys { return r.current.Load().keys }

// Apply puts a config in force. Servers whose connection is unchanged keep their
// sessions, and the sessions of the others end once their calls have finished.
// It must not run at the same time as itself or [Registry.Close].
func (r *Registry) Apply(cfg *config.Config, keys *access.Keys) {
	old := r.current.Load()
	next := snapshot{config: cfg, secrets: cfg.Secrets, keys: keys, byName: map[string]*Server{}}
	for _, def := range cfg.Servers {
		s := newServer(def)
		if s.id.fingerprint != "" {
			s.held = r.hold(cfg, s)
		}
		next.servers, next.byName[def.Name] = append(next.servers, s), s
	}
	r.swap(next)
	for _, s := range old.servers {
		if s.held != nil {
			s.held.release()
		}
	}

	for _, s := range next.servers {
		if !s.Eager {
			continue
		}
		for _, c := range keys.Callers() {
			if t, err := r.Target(c, s.Name, ""); err == nil {
				t.binding.startRefresh()
			}
		}
	}
}

// swap puts a snapshot in force, and retires the bindings whose key or backend it lacks.
func (r *Registry) swap(next snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.publish(next)
	maps.DeleteFunc(r.sessions, func(sc scope, _ *namedSession) bool { return !next.keys.Has(sc.key) })
	r.retire(r.unbind(func(id bindingID, b *binding) bool {
		// A binding stays if the new entry means the same to its latest caller.
		caller := expansionID{b.pool.Environment.Load(), id.key}
		if s := next.byName[b.backend.name]; s != nil && s.expand(caller, next.keys.Vars(id.key)).id == b.backend.backendID {
			return !next.keys.Has(id.key)
		}
		if session := r.sessions[id.scope]; session != nil {
			session.lost = append(session.lost, b.backend.name)
		}
		return true
	}))
	for _, b := range r.bindings {
		b.idleTimer.Reset(0) // its idleTimeout may have changed
	}
}

// Close lets calls finish until ctx ends, then stops every server.
func (r *Registry) Close(ctx context.Context) {
	r.mu.Lock()
	r.closed = true
	clear(r.sessions)
	bindings := r.unbind(func(bindingID, *binding) bool { return true })
	r.mu.Unlock()
	inParallel(bindings, func(b *binding) { b.close(ctx) })
	r.cancel()
	r.background.Wait()
}

// inParallel runs do for all items at once, and waits for them.
func inParallel[T any](items []T, do func(T)) {
	var wg sync.WaitGroup
	for _, item := range items {
		wg.Go(func() { do(item) })
	}
	wg.Wait()
}

// noWait returns a context that has already ended.
func noWait() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
