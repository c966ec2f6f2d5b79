package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/config/state"
)

const (
	requestTimeout   = 30 * time.Second   // for one request of a login or renewal
	renewalTimeout   = 4 * requestTimeout // for a renewal, which may need discovery first
	maxDocumentBytes = 1 << 20            // of metadata or of a token response
)

// account is one server entry's login.
type account struct {
	name  string
	conn  config.Connection
	oauth config.OAuth
	url   *url.URL
	base  http.RoundTripper
	file  *file
}

func newAccount(home, name string, c config.Connection, base http.RoundTripper) *account {
	a := &account{name: name, conn: c, base: base}
	a.url, _ = url.Parse(c.URL) // the config has checked it
	if c.OAuth != nil {
		a.oauth = *c.OAuth
	}
	// The file's name binds the login to all that it was made for. Two entries
	// with one URL are two accounts, and an edited URL finds no token.
	o := a.oauth
	digest := state.Digest(fmt.Appendf(nil, "%q %q %q %q %t%s", name, c.URL, o.ClientID, o.Scopes, o.ClientCredentials, o.Issuer))
	a.file = &file{path: filepath.Join(home, "oauth", digest+".json")}
	return a
}

func hasAuthorization(c config.Connection) bool {
	for name := range c.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return false
}

// client returns the client for discovery, registration and tokens.
func (a *account) client() *http.Client {
	return &http.Client{
		Transport: loginTransport{a},
		Timeout:   requestTimeout,
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			// A POST carries a code, a token or a secret.
			if len(via) >= 5 || via[0].Method != http.MethodGet && !config.SameOrigin(req.URL, via[0].URL) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// loginTransport carries every request of a login, redirects included. It sends
// the entry's headers only to the server's own origin, and keeps the login of
// an https server on https.
type loginTransport struct{ *account }

func (t loginTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.checkScheme(req.URL); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	if config.SameOrigin(req.URL, t.url) {
		req = req.Clone(req.Context())
		for name, value := range t.conn.Headers {
			if req.Header.Get(name) == "" {
				req.Header.Set(name, value)
			}
		}
	}
	return t.base.RoundTrip(req)
}

func (a *account) checkScheme(u *url.URL) error {
	if u.Scheme != "https" && u.Scheme != a.url.Scheme {
		return fmt.Errorf("the login would leave https for %q", u.Scheme+"://"+u.Host)
	}
	return nil
}

func (a *account) loginNeeded(format string, args ...any) *api.Error {
	return api.Errorf(api.ServerAuthRequired, "Server '%s' %s", a.name, fmt.Sprintf(format, args...)).
		Suggest("Run: mcpgw servers login " + api.ShellQuote(a.name))
}

// failed reports a login that could not be made. A server's answer may quote
// the secrets that it was sent, so they are masked.
func (a *account) failed(err error, secrets ...string) error {
	if e, ok := errors.AsType[*api.Error](err); ok {
		return e
	}
	text := err.Error()
	for _, secret := range append(secrets, a.oauth.ClientSecret) {
		if secret != "" {
			text = strings.NewReplacer(secret, api.Masked, url.QueryEscape(secret), api.Masked).Replace(text)
		}
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return api.Errorf(api.ServerConnectionFailed, "Cannot log in to server '%s': %.500s", a.name, text)
	}
	return a.loginNeeded("did not log in: %.500s", text)
}
