package config

import (
	"errors"
	"net/netip"
	"net/url"

	"mcpgw/config/tree"
)

// SubjectSeparator stands between a key's name and a subject, in that subject's name as a caller.
const SubjectSeparator = "/"

// JWT says which tokens unlock a key.
type JWT struct {
	Issuer   Issuer
	Audience string
	Subjects Globs  // nil matches nothing
	Token    string // what the issuer wants before it shows its signing keys; may be empty
}

// Issuer is an OIDC issuer, and where its signing keys are.
type Issuer struct {
	URL     string
	JWKSURL string // if empty, the one that the issuer's discovery document names
	TLS     TLS
}

// jwt reads a key's "jwt". It returns nil if there is none.
func (r *reader) jwt(n *tree.Node) *JWT {
	if n == nil {
		return nil
	}
	r.checkOwnKeys(n, "issuer", "audience", "subjects", "jwksUrl", "token", "tls")
	j := &JWT{
		Issuer: Issuer{
			URL:     parsed(r, n.Member("issuer"), parseIssuerURL),
			JWKSURL: parsed(r, n.Member("jwksUrl"), parseIssuerURL),
			TLS:     r.tls(n.Member("tls")),
		},
		Audience: r.trimmed(n.Member("audience")),
		Subjects: r.textList(n.Member("subjects")),
		Token:    r.trimmed(n.Member("token")),
	}
	r.secrets.Add(j.Token)
	if j.Issuer.URL == "" || j.Audience == "" || j.Subjects == nil {
		r.failf(n, `needs an "issuer", an "audience" and "subjects"`)
	}
	return j
}

func parseIssuerURL(text string) (string, error) { return text, CheckIssuerURL(text) }

// CheckIssuerURL refuses a URL from which signing keys could be changed on their way.
func CheckIssuerURL(text string) error {
	u, err := url.Parse(text)
	if err == nil && u.Host != "" && u.User == nil {
		ip, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost") {
			return nil
		}
	}
	return errors.New("must be a URL with no user that starts with https://, or http:// on loopback")
}

// narrow returns the tokens that both accept, or nil. Either may be nil.
func (j *JWT) narrow(written *JWT) *JWT {
	if j == nil || written == nil || j.Issuer.URL != written.Issuer.URL || j.Issuer.JWKSURL != written.Issuer.JWKSURL || j.Audience != written.Audience {
		return nil
	}
	both := *written
	both.Subjects = inBoth(j.Subjects, written.Subjects)
	return &both
}
