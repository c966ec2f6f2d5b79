package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/store"
)

// Caller is who is asking, for the length of one request.
type Caller struct {
	Base        string // the URL that this caller's routes start with
	Traceparent string
	Progress    func(api.Progress) // may be nil; must not block

	key      *key
	link     *store.Link // nil unless the request came under a link
	deadline time.Time   // under a link, when it stops waiting for servers
	owner    string      // whose stored calls it sees
}

// key is a set of rights.
type key struct {
	config.Key
	digest  [sha256.Size]byte // of its secret
	owner   string
	limiter *rate.Limiter // nil if there is no limit
	recent  *recentCalls
}

// setKeys works out who may call. Rate limits and recent calls carry over from old.
func (st *state) setKeys(old *state, opts Options) {
	build := func(def config.Key, owner string) *key {
		k := &key{Key: def, digest: sha256.Sum256([]byte(def.Secret)), owner: owner, recent: new(recentCalls)}
		if def.RateLimit > 0 {
			k.limiter = rate.NewLimiter(rate.Limit(def.RateLimit), int(math.Ceil(def.RateLimit)))
		}
		if before := old.key(def.Name); before != nil {
			k.recent = before.recent
			if before.RateLimit == def.RateLimit {
				k.limiter = before.limiter
			}
		}
		return k
	}
	switch named := st.config.Gateway.Keys; {
	case opts.Keyless:
		// Anyone may call, so keep them from what the user stored behind a key.
		st.owner = build(config.Key{}, "anyone")
	case named == nil:
		st.owner = build(config.Key{Secret: opts.Key}, "user")
		st.keys = []*key{st.owner}
	default:
		st.owner = build(config.Key{}, "user")
		for _, def := range named {
			st.keys = append(st.keys, build(def, "key:"+def.Name))
		}
	}
}

// key returns the key of this name, or nil. The owner's name is empty.
func (st *state) key(name string) *key {
	if name == "" {
		return st.owner
	}
	if i := slices.IndexFunc(st.keys, func(k *key) bool { return k.Name == name }); i >= 0 {
		return st.keys[i]
	}
	return nil
}

// seal identifies the key to its links. It changes with the secret, so that
// they die with it, and does not reveal the secret.
func (k *key) seal() string { return digest([]byte(k.owner), k.digest[:]) }

// digest hashes a sequence of values.
func digest(parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		sum := sha256.Sum256(part)
		h.Write(sum[:])
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// Owner returns the caller for the user who runs the gateway.
func (g *Gateway) Owner() *Caller { return g.state.Load().owner.caller() }

func (k *key) caller() *Caller { return &Caller{key: k, owner: k.owner} }

// Authenticate returns the caller that holds secret.
func (g *Gateway) Authenticate(secret string) (*Caller, error) {
	if g.opts.Keyless {
		return g.Owner(), nil
	}
	if secret == "" {
		return nil, api.Errorf(api.Unauthorized, "A key is required")
	}
	given := sha256.Sum256([]byte(secret))
	for _, k := range g.state.Load().keys {
		if subtle.ConstantTimeCompare(given[:], k.digest[:]) == 1 {
			return k.caller(), nil
		}
	}
	return nil, api.Errorf(api.Unauthorized, "The key is not valid")
}

// Name returns the name of the caller's key, if it has one.
func (c *Caller) Name() string { return c.key.Name }

// Linked reports whether the caller came under a link.
func (c *Caller) Linked() bool { return c.link != nil }

func (c *Caller) unlimited() bool {
	k := c.key
	return c.link == nil && k.Servers == nil && k.Tools == nil && !k.ReadOnly && k.RateLimit == 0
}

// NeedUnlimited refuses a caller that has any limit.
func (c *Caller) NeedUnlimited() error {
	if !c.unlimited() {
		return api.Errorf(api.PermissionDenied, "This needs a key without limits")
	}
	return nil
}

func (c *Caller) reaches(server string) bool {
	return c.key.Servers.Allows(server) &&
		(c.link == nil || c.link.Servers == nil || slices.Contains(c.link.Servers, server))
}

// toolsOnly reports whether resources and prompts are denied. A list of tools
// would limit little if the same data could be read as a resource.
func (k *key) toolsOnly() bool { return k.Tools != nil }

func (k *key) mayRun(s *server, t *entry) bool {
	return s.AllowedTools.Allows(t.id) && !s.DisabledTools.Match(t.id) &&
		k.Tools.Allows(t.id) && (!k.ReadOnly || s.readOnly(t))
}

// spend counts one call against the key's rate limit.
func (k *key) spend() error {
	if k.limiter != nil && !k.limiter.Allow() {
		return api.Errorf(api.RateLimited, "This key may make %g calls a second", k.RateLimit)
	}
	return nil
}

// ConfigError returns why the latest config is not in force, if the caller may know.
func (g *Gateway) ConfigError(c *Caller) string {
	if rejected := g.state.Load().rejected; rejected != "" && c.unlimited() {
		return rejected
	}
	return ""
}
