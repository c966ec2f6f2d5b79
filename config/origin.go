package config

import (
	"cmp"
	"net/url"
	"strings"
)

// SameOrigin reports whether two URLs have one scheme, host and port. A
// server's credentials may go to the origin of its URL, and to no other.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
