package gateway

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/search"
	"mcpgw/gateway/upstream"
)

// server is one entry of the config in force.
type server struct {
	*config.Server
	backend *backend // nil if the entry is disabled or faulty
}

func (s *server) readOnly(t *entry) bool { return t.readOnlyHint || s.ReadOnlyTools.Match(t.id) }

// scope says who shares upstream sessions.
type scope struct {
	key     string
	session *session // nil outside a named session
}

func (s *server) scope(k *key) scope {
	if s.Shared {
		return scope{}
	}
	return scope{key: k.Name}
}

// startFor starts the server for every key that reaches it.
func (s *server) startFor(keys []*key, owner *key) {
	if len(keys) == 0 {
		keys = []*key{owner}
	}
	for _, k := range keys {
		if !k.Servers.Allows(s.Name) {
			continue
		}
		if b, err := s.backend.bind(s.scope(k)); err == nil {
			b.keep()
			b.renewal()
		}
	}
}

// backend is the part of a server that outlives a reload which leaves its
// connection alone.
type backend struct {
	g           *Gateway
	name        string
	fingerprint string
	upstream    *upstream.Server
	saved       atomic.Pointer[catalog] // what any caller may see while the server is stopped

	mu       sync.RWMutex
	bindings map[scope]*binding // nil once closed
}

func (g *Gateway) backendFor(def *config.Server, old *server) *backend {
	fingerprint := def.Fingerprint()
	if old != nil && old.backend != nil && old.backend.fingerprint == fingerprint {
		return old.backend
	}
	be := &backend{g: g, name: def.Name, fingerprint: fingerprint, bindings: map[scope]*binding{}}
	saved := be.load()
	be.upstream = upstream.NewServer(&g.host, def.Name, def.Connection, saved.ProtocolVersion)
	if saved.Format == catalogFormat {
		be.saved.Store(be.newCatalog(saved))
	}
	return be
}

// bind returns the scope's binding, which it makes on first use.
func (be *backend) bind(sc scope) (*binding, error) {
	be.mu.RLock()
	b := be.bindings[sc]
	be.mu.RUnlock()
	if b != nil {
		return b, nil
	}

	be.mu.Lock()
	defer be.mu.Unlock()
	if be.bindings == nil {
		return nil, upstream.ErrClosed
	}
	if be.bindings[sc] == nil {
		be.bindings[sc] = newBinding(be, sc.session != nil)
	}
	return be.bindings[sc], nil
}

// unbind hands over the scope's binding, if it has one, to be closed.
func (be *backend) unbind(sc scope) []*binding {
	be.mu.Lock()
	defer be.mu.Unlock()
	b := be.bindings[sc]
	if b == nil {
		return nil
	}
	delete(be.bindings, sc)
	return []*binding{b}
}

// pooled returns the bindings outside named sessions.
func (be *backend) pooled() []*binding {
	be.mu.RLock()
	defer be.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(be.bindings)), func(b *binding) bool { return b.pinned })
}

// close hands over every binding, to be closed, and makes no more.
func (be *backend) close() []*binding {
	be.mu.Lock()
	defer be.mu.Unlock()
	bindings := slices.Collect(maps.Values(be.bindings))
	be.bindings = nil
	return bindings
}

// visible returns the servers that c reaches, disabled ones included.
func (g *Gateway) visible(c *Caller) []*server {
	return slices.DeleteFunc(slices.Clone(g.state.Load().servers), func(s *server) bool { return !c.reaches(s.Name) })
}

// server looks a server up. One that c may not reach does not exist.
func (g *Gateway) server(c *Caller, name string) (*server, error) {
	if s := g.state.Load().byName[name]; s != nil && c.reaches(name) {
		return s, nil
	}
	var names []string
	for _, s := range g.visible(c) {
		names = append(names, s.Name)
	}
	return nil, api.Errorf(api.ServerNotFound, "Server '%.200s' not found", name).Near(search.Similar(name, names))
}

// target is a server as one caller reaches it.
type target struct {
	*server
	binding *binding
	key     *key
}

// target finds the sessions through which c reaches a server. It starts nothing.
func (g *Gateway) target(c *Caller, name, sessionName string) (target, error) {
	s, err := g.server(c, name)
	switch {
	case err != nil:
		return target{}, err
	case !s.Enabled:
		return target{}, api.Errorf(api.ServerDisabled, "Server '%s' is disabled", name)
	case s.Fault != nil:
		return target{}, s.Fault
	}
	t := target{server: s, key: c.key}
	if sessionName != "" {
		t.binding, err = g.sessions.bind(c.key, sessionName, s.backend)
	} else {
		t.binding, err = s.backend.bind(s.scope(c.key))
	}
	return t, err
}
