package catalog

import (
	"slices"
	"sync"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/access"
)

const (
	// maxRemembered bounds the callers whose expansion of one entry is kept at hand.
	// Forgetting one loses nothing, since an equal expansion finds the same backend.
	maxRemembered = 1024
	// maxCommandBindings bounds the commands' expansions of one entry that have sessions.
	maxCommandBindings = 64
)

// expansions remembers what an entry that varies means to each caller.
type expansions struct {
	mu       sync.Mutex
	byCaller map[expansionID]*Server
}

type expansionID struct {
	env *config.Environment
	key string
}

// forCaller returns the caller's expansion of an entry. The caller has the rights of the entry's config.
func (s *Server) forCaller(c *access.Caller) *Server {
	if !s.Varies() {
		return s
	}
	return s.expand(expansionID{c.Environment, c.Name()}, c.Vars())
}

func (s *Server) expand(id expansionID, vars map[string]string) *Server {
	if !s.Varies() || id.env == nil && len(vars) == 0 {
		return s
	}
	known := &s.expansions
	known.mu.Lock()
	defer known.mu.Unlock()
	if own := known.byCaller[id]; own != nil && !own.expansion.Outdated() {
		return own
	}
	if known.byCaller == nil || len(known.byCaller) >= maxRemembered {
		known.byCaller = map[expansionID]*Server{}
	}
	expansion := s.Expand(id.env, vars)
	own := newServer(expansion.Server)
	own.entry, own.expansion = s, expansion
	known.byCaller[id] = own
	return own
}

// Entries returns c's expansions of the entries that match, whether or not c reaches them.
func (r *Registry) Entries(c *access.Caller, match func(name string) bool) (entries []*Server) {
	snap := r.current.Load()
	for _, s := range snap.servers {
		if !match(s.Name) {
			continue
		}
		if s.Varies() { // c may have the vars of an earlier config
			s = s.expand(expansionID{c.Environment, c.Name()}, snap.keys.Vars(c.Name()))
		}
		entries = append(entries, s)
	}
	return entries
}

// limitCommands makes room for one more binding of a command with a server, by
// dropping the one that was used longest ago. The caller holds mu.
func (r *Registry) limitCommands(server string) {
	var others []*binding
	for _, b := range r.bindings {
		if b.forCommand && b.backend.name == server {
			others = append(others, b)
		}
	}
	if len(others) >= maxCommandBindings {
		r.drop(slices.MinFunc(others, func(x, y *binding) int { return x.lastUse.Compare(y.lastUse) }))
	}
}

// addSecrets masks a caller's secrets everywhere, for as long as a backend that
// may print them lasts. The caller holds mu.
func (r *Registry) addSecrets(be *backend, secrets []string) {
	masked, complete := r.Config().Secrets, true
	for _, value := range secrets {
		if !slices.Contains(be.secrets, value) {
			be.secrets = append(be.secrets, value)
			complete = complete && masked.Mask(value) == api.Masked
		}
	}
	if !complete {
		r.publish(*r.current.Load())
	}
}

// publish puts a snapshot in force, with the secrets of every backend added to
// those of its config. The caller holds mu.
func (r *Registry) publish(next snapshot) {
	var secrets []string
	for _, be := range r.backends {
		secrets = append(secrets, be.secrets...)
	}
	if len(secrets) > 0 {
		next.config = new(*next.config)
		next.config.Secrets = next.secrets.With(secrets...)
	}
	r.current.Store(&next)
}
