package catalog

import (
	"context"
	"maps"
	"slices"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/access"
)

const (
	// namedSessionTTL is how long a named session may be idle.
	namedSessionTTL = 30 * time.Minute
	// maxNamedSessions bounds the named sessions of one key.
	maxNamedSessions = 1024
)

// scope says who shares sessions with a server: a key, or one of its named sessions.
type scope struct{ key, session string }

type bindingID struct {
	scope
	backend *backend
}

// namedSession gives a caller a session of its own with each server that it uses.
type namedSession struct {
	expiry *time.Timer
	lost   []string // the servers that it used and a reload replaced; guarded by Registry.mu
}

// bind returns the scope's binding with a server, which it makes on first use. The
// environment, which may be nil, is the calling command's. The caller holds mu.
func (r *Registry) bind(s *Server, sc scope, env *config.Environment) *binding {
	be := s.held
	if be == nil {
		be = r.backendFor(r.Config(), s)
	}
	id := bindingID{sc, be}
	if s.Shared && sc.session == "" {
		id.scope = scope{}
	}
	b := r.bindings[id]
	if b == nil {
		if b = r.newBinding(id, s, env); b.forCommand {
			r.limitCommands(s.Name)
		}
		r.bindings[id] = b
		be.holders++
		if s.expansion != nil {
			r.addSecrets(be, s.expansion.Secrets)
		}
	}
	if b.pool.Environment.Load() != env {
		if env != nil {
			r.addSecrets(be, env.Secrets())
		}
		b.pool.Environment.Store(env)
	}
	if b.transient {
		b.lastUse = time.Now()
	}
	return b
}

// unbind removes the bindings that match, and returns them to be closed. The caller holds mu.
func (r *Registry) unbind(match func(bindingID, *binding) bool) (removed []*binding) {
	for id, b := range r.bindings {
		if match(id, b) {
			r.remove(b)
			removed = append(removed, b)
		}
	}
	return removed
}

// remove takes a binding out of use, which the caller must then close. The caller holds mu.
func (r *Registry) remove(b *binding) {
	b.idleTimer.Stop()
	delete(r.bindings, b.id)
	for _, key := range b.pool.Callers() {
		r.losses.Add(b.loss.of(key), struct{}{})
	}
}

// drop removes one binding, and retires it. The caller holds mu.
func (r *Registry) drop(b *binding) {
	r.remove(b)
	r.retire([]*binding{b})
}

// retire closes bindings in the background, once their calls have finished.
func (r *Registry) retire(bindings []*binding) {
	for _, b := range bindings {
		r.background.Go(func() {
			ctx, cancel := context.WithTimeout(r.ctx, LongestCall)
			defer cancel()
			b.close(ctx)
		})
	}
}

// Forget ends the sessions of the key of this name, once their calls have finished.
func (r *Registry) Forget(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.sessions, func(sc scope, _ *namedSession) bool { return sc.key == key })
	r.retire(r.unbind(func(id bindingID, b *binding) bool {
		b.allowedTools.Delete(key) // a shared binding stays
		return id.key == key
	}))
}

// useSession restarts the idle time of a named session that can reach a server. The caller holds mu.
func (r *Registry) useSession(sc scope, server string) error {
	session := r.sessions[sc]
	if session == nil {
		return notOpen(sc)
	}
	if slices.Contains(session.lost, server) {
		return api.Errorf(api.SessionLost, "Session '%s' lost server '%s' when its config changed", sc.session, server)
	}
	session.expiry.Reset(namedSessionTTL)
	return nil
}

func notOpen(sc scope) error {
	return api.Errorf(api.SessionLost, "Session '%s' is not open", sc.session)
}

// OpenSession gives the caller's key a named session. If that is open already,
// it keeps the servers that are alive, and lets the others start afresh.
func (r *Registry) OpenSession(c *access.Caller, name string) error {
	sc := scope{c.Name(), name}
	r.mu.Lock()
	defer r.mu.Unlock()
	if session := r.sessions[sc]; session != nil {
		session.expiry.Reset(namedSessionTTL)
		session.lost = nil
		r.retire(r.unbind(func(id bindingID, b *binding) bool {
			return id.scope == sc && !slices.Contains([]api.ServerState{api.Starting, api.Ready}, b.state())
		}))
		return nil
	}
	open := 0
	for other := range r.sessions {
		if other.key == sc.key {
			open++
		}
	}
	if open >= maxNamedSessions {
		return api.Errorf(api.ServerBusy, "A key has at most %d open sessions", maxNamedSessions)
	}
	session := new(namedSession)
	session.expiry = time.AfterFunc(namedSessionTTL, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.sessions[sc] == session {
			r.retire(r.dropSession(sc))
		}
	})
	r.sessions[sc] = session
	return nil
}

// CloseSession ends a named session, and returns when its processes are gone.
func (r *Registry) CloseSession(c *access.Caller, name string) error {
	sc := scope{c.Name(), name}
	r.mu.Lock()
	if r.sessions[sc] == nil {
		r.mu.Unlock()
		return notOpen(sc)
	}
	bindings := r.dropSession(sc)
	for _, b := range bindings {
		r.losses.Remove(b.loss) // a later session of this name is meant to be new
	}
	r.mu.Unlock()
	inParallel(bindings, func(b *binding) { b.close(noWait()) })
	return nil
}

// dropSession removes an open session, and returns its bindings to be closed. The caller holds mu.
func (r *Registry) dropSession(sc scope) []*binding {
	r.sessions[sc].expiry.Stop()
	delete(r.sessions, sc)
	return r.unbind(func(id bindingID, _ *binding) bool { return id.scope == sc })
}
