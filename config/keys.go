package config

import (
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/config/tree"
)

// Key is a named key and its rights. A nil list means all, and an empty one none.
type Key struct {
	Name      string
	Secrets   []string // any of them unlocks it; none is empty
	JWT       *JWT     // the tokens that unlock it, in place of secrets
	Servers   Globs
	Tools     ToolGlobs
	ReadOnly  bool
	RateLimit float64 // calls a second; 0 is no limit
	Admin     bool    // it may restart servers and read their logs
	Metrics   bool

	SeesAllCalls bool              // its entry says "admin": true, so it may list the calls of other keys
	Vars         map[string]string // what an entry reads as ${key:NAME}

	// Fault is a variable or file of its entry that cannot be read. The key then
	// lacks the secrets that this puts in doubt.
	Fault *api.Error
}

// keyKeys are the keys of an entry of gateway.keys.
var keyKeys = []string{"name", "key", "jwt", "servers", "tools", "readOnly", "rateLimit", "admin", "metrics", "vars"}

// Usable reports whether anything unlocks the key.
func (k *Key) Usable() bool { return len(k.Secrets) > 0 || k.JWT != nil }

// Unlimited reports whether the key may make any call, at any rate.
func (k *Key) Unlimited() bool {
	return k.Servers == nil && k.Tools == nil && !k.ReadOnly && k.RateLimit == 0
}

func (k *Key) lock() { k.Secrets, k.JWT = nil, nil }

// keys reads the list of named keys. It returns nil if the file has no such list.
// Even if the file has a fault, each key is either as it was written or not usable.
func (r *reader) keys(n *tree.Node) []Key {
	if n == nil {
		return nil
	}
	if n.Is(tree.Null) {
		r.failf(n, "has no value; write [] for none, or leave the key out for the default key")
	}
	entries := r.elements(n)
	keys := make([]Key, len(entries))
	names, secrets := map[string]*Key{}, map[string]*Key{}
	for i, entry := range entries {
		key := &keys[i]
		if !r.readKeyPart(key, func(own *reader) { own.readKey(entry, key) }) {
			key.lock()
		}
		// Neither of two keys that clash is safe, since each would get the other's rights or calls.
		clash := func(other *Key, format string) {
			if other != nil && other != key {
				r.failf(entry, format, other.Name)
				key.lock()
				other.lock()
			}
		}
		for _, secret := range key.Secrets {
			clash(secrets[secret], "has the same key as %q")
			secrets[secret] = key
		}
		if key.Name != "" {
			clash(names[key.Name], "an earlier key is also named %q")
			names[key.Name] = key
		}
	}
	for i, key := range keys {
		for j, other := range keys {
			if key.JWT != nil && strings.HasPrefix(other.Name, key.Name+SubjectSeparator) {
				r.failf(entries[j], "its name could be that of a subject of %q", key.Name)
				keys[i].lock()
				keys[j].lock()
			}
		}
	}
	return keys
}

// readKeyPart runs read with a reader of its own, and reports whether that found
// no fault. A variable or file that is missing is the key's fault alone. A mistake
// in what was written is the whole file's.
func (r *reader) readKeyPart(key *Key, read func(own *reader)) bool {
	own := *r
	own.fault, own.unresolved = nil, false
	read(&own)
	if own.unresolved {
		key.Fault = own.fault
	} else if r.fault == nil {
		r.fault = own.fault
	}
	return own.fault == nil
}

func (r *reader) readKey(entry *tree.Node, key *Key) {
	r.checkOwnKeys(entry, keyKeys...)
	key.Name = r.trimmed(entry.Member("name"))
	if key.Name == "" || (entry.Member("key") == nil) == (entry.Member("jwt") == nil) {
		r.failf(entry, `needs a "name" and a "key", or a "jwt" in place of the "key"`)
	}
	key.JWT = r.jwt(entry.Member("jwt"))
	key.Servers = r.allowList(entry.Member("servers"))
	key.Tools = ToolGlobs(r.allowList(entry.Member("tools")))
	key.ReadOnly = r.boolean(entry.Member("readOnly"))
	if rate := entry.FirstSet("rateLimit"); rate != nil {
		var ok bool
		if key.RateLimit, ok = parseNumber(r.trimmed(rate)); !ok {
			r.failf(rate, "must be a number of calls a second")
		}
	}
	key.Admin = r.right(entry.Member("admin"), key.Unlimited() && key.JWT == nil)
	key.SeesAllCalls = key.Admin && entry.Member("admin") != nil
	key.Metrics = r.right(entry.Member("metrics"), key.Unlimited() && (key.JWT == nil || key.Admin))
	r.readSecrets(entry.Member("key"), key)
	r.readVars(entry.Member("vars"), key)
}

// readVars reads a key's own values. One that cannot be read is left out, so that
// only the calls that need it fail.
func (r *reader) readVars(n *tree.Node, key *Key) {
	if n.Unset() {
		return
	}
	key.Vars = map[string]string{}
	for _, m := range r.members(n) {
		if !isVariable(m.Key) { // it goes unnamed, since it may be a whole NAME=secret
			r.failf(&tree.Node{Key: n.Key, Line: m.Line}, "a name may have only letters, digits and _")
		}
		r.readKeyPart(key, func(own *reader) {
			key.Vars[m.Key] = own.text(m)
			own.secrets.Add(key.Vars[m.Key])
		})
	}
}

// right reads a switch that grants or denies a right. It refuses null, which could grant it by accident.
func (r *reader) right(n *tree.Node, byDefault bool) bool {
	if n.Is(tree.Null) {
		r.failf(n, "must be true or false")
	}
	return n == nil && byDefault || r.boolean(n)
}

// readSecrets reads one secret or a list. One that cannot be read leaves the others working.
func (r *reader) readSecrets(n *tree.Node, key *Key) {
	values := []*tree.Node{n}
	if n.Is(tree.List) {
		values = r.elements(n)
	}
	for _, value := range values {
		r.readKeyPart(key, func(own *reader) {
			if secret := own.trimmed(value); secret != "" {
				own.secrets.Add(secret)
				key.Secrets = append(key.Secrets, secret)
			}
		})
	}
}

// narrowKeys returns the keys that both lists have, with the secrets of the second
// and only the rights that both give.
func narrowKeys(accepted, written []Key) []Key {
	keys := []Key{}
	for _, k := range accepted {
		i := slices.IndexFunc(written, func(w Key) bool { return w.Name == k.Name })
		if i < 0 {
			continue
		}
		w := written[i]
		k.Secrets, k.JWT, k.Vars, k.Fault = w.Secrets, k.JWT.narrow(w.JWT), w.Vars, w.Fault
		k.Servers, k.Tools = inBoth(k.Servers, w.Servers), inBoth(k.Tools, w.Tools)
		k.ReadOnly, k.Admin, k.Metrics = k.ReadOnly || w.ReadOnly, k.Admin && w.Admin, k.Metrics && w.Metrics
		k.SeesAllCalls = k.SeesAllCalls && w.SeesAllCalls
		if w.RateLimit > 0 && (k.RateLimit == 0 || w.RateLimit < k.RateLimit) {
			k.RateLimit = w.RateLimit
		}
		keys = append(keys, k)
	}
	return keys
}

// inBoth returns the patterns that two allow lists share.
func inBoth[List ~[]string](a, b List) List {
	if a == nil {
		return b
	}
	return slices.DeleteFunc(slices.Clone(a), func(pattern string) bool { return b != nil && !slices.Contains(b, pattern) })
}

// ToolGlobs is an allow list whose patterns are TOOL, on any server, or SERVER/TOOL.
type ToolGlobs []string

// Allows reports whether a server's tool is allowed. Nil allows all.
func (g ToolGlobs) Allows(server, tool string) bool {
	return g == nil || slices.ContainsFunc(g, func(pattern string) bool {
		// Either name may hold slashes too, so any slash may be the one between them.
		for i, c := range pattern {
			if c == '/' && match(pattern[:i], server) && match(pattern[i+1:], tool) {
				return true
			}
		}
		return !strings.Contains(pattern, "/") && match(pattern, tool)
	})
}
