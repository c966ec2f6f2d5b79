package gateway

import (
	"context"
	"sync"
	"time"

	"mcpgw/api"
)

const (
	// sessionLife is how long a named session may be idle.
	sessionLife = 30 * time.Minute
	// maxSessions bounds the named sessions of one key.
	maxSessions = 1024
)

// session is a caller's private set of upstream sessions.
type session struct {
	key, name string
	expiry    *time.Timer
	backends  map[string]*backend // those that it has used, by name
}

// sessions holds the named sessions. Its lock also guards their fields.
type sessions struct {
	mu    sync.Mutex
	byKey map[string]map[string]*session
}

func sessionLost(name, why string) error {
	return api.Errorf(api.SessionLost, "Session '%s' %s", name, why)
}

// bind returns the session's binding with a server, and counts as use.
func (ss *sessions) bind(k *key, name string, be *backend) (*binding, error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byKey[k.Name][name]
	if s == nil {
		return nil, sessionLost(name, "is not open")
	}
	if used := s.backends[be.name]; used != nil && used != be {
		return nil, sessionLost(name, "lost server '"+be.name+"' when its config changed")
	}
	s.backends[be.name] = be
	s.expiry.Reset(sessionLife)
	return be.bind(scope{session: s})
}

// drop removes the sessions that match, and hands over their bindings to be closed.
func (ss *sessions) drop(match func(*session) bool) (bindings []*binding) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, byName := range ss.byKey {
		for name, s := range byName {
			if !match(s) {
				continue
			}
			delete(byName, name)
			s.expiry.Stop()
			for _, be := range s.backends {
				bindings = append(bindings, be.unbind(scope{session: s})...)
			}
		}
	}
	return bindings
}

// open opens a session. If it is open already, it keeps what is alive and lets
// what has died start afresh.
func (g *Gateway) open(k *key, name string) error {
	ss := &g.sessions
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s := ss.byKey[k.Name][name]; s != nil {
		s.expiry.Reset(sessionLife)
		for server, be := range s.backends {
			if b, err := be.bind(scope{session: s}); err != nil || !b.alive() {
				delete(s.backends, server)
				g.retire(be.unbind(scope{session: s})...)
			}
		}
		return nil
	}
	if len(ss.byKey[k.Name]) >= maxSessions {
		return api.Errorf(api.ServerBusy, "A key has at most %d open sessions", maxSessions)
	}
	if ss.byKey == nil {
		ss.byKey = map[string]map[string]*session{}
	}
	if ss.byKey[k.Name] == nil {
		ss.byKey[k.Name] = map[string]*session{}
	}
	s := &session{key: k.Name, name: name, backends: map[string]*backend{}}
	s.expiry = time.AfterFunc(sessionLife, func() {
		g.retire(ss.drop(func(other *session) bool { return other == s })...)
	})
	ss.byKey[k.Name][name] = s
	return nil
}

// OpenSession gives the caller's key a named session.
func (g *Gateway) OpenSession(_ context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	if err := g.open(c.key, in.Session); err != nil {
		return api.Reply{}, err
	}
	return api.Data(api.SessionStatus{Name: in.Session, Open: true}), nil
}

// CloseSession ends a named session and its processes.
func (g *Gateway) CloseSession(_ context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	found := false
	each(g.sessions.drop(func(s *session) bool {
		match := s.key == c.key.Name && s.name == in.Session
		found = found || match
		return match
	}), func(b *binding) { b.close(now()) })
	if !found {
		return api.Reply{}, sessionLost(in.Session, "is not open")
	}
	return api.Data(api.SessionStatus{Name: in.Session}), nil
}
