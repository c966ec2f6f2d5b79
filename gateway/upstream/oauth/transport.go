// Package oauth logs in to remote servers, and puts their tokens on requests.
//
// A login goes through mcp-go's OAuth handler. Renewal does not: that handler
// has no client-credentials grant, and takes any failed refresh, a network
// fault included, for a lost login.
package oauth

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"mcpgw/api"
	"mcpgw/config"
)

// Transport returns base, with the login of the named server added. It renews
// the token as needed, and sends a request again only after a 401. When the
// user has to log in it fails with SERVER_AUTH_REQUIRED. Whenever it fails with
// an [api.Error], the request has not run.
//
// An entry with an Authorization header of its own gets base itself.
func Transport(home, name string, c config.Connection, base http.RoundTripper) http.RoundTripper {
	if hasAuthorization(c) {
		return base
	}
	a, err := newAccount(home, name, c, base)
	if err != nil {
		return base // which reports the bad URL
	}
	return &transport{account: a}
}

type transport struct {
	*account
	renewals singleflight.Group // by the token that is being replaced
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !config.SameOrigin(req.URL, t.url) || req.Header.Get("Authorization") != "" {
		return t.base.RoundTrip(req)
	}
	ctx, held := req.Context(), t.file.cached()
	token := held.AccessToken

	// A token that could not be renewed ahead of time may still be good.
	var unrenewed error
	if t.renewable(held) && held.due(time.Now()) {
		token, unrenewed = t.renew(ctx, token)
	}
	resp, err := t.send(req, req.Body, token)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && unrenewed == nil {
		if token, unrenewed = t.renew(ctx, token); unrenewed == nil {
			discard(resp)
			resp, err = t.resend(req, token)
		}
	}
	if err != nil {
		return nil, err
	}
	return t.judge(ctx, resp, unrenewed)
}

func (t *transport) send(req *http.Request, body io.ReadCloser, token string) (*http.Response, error) {
	if token != "" {
		req = req.Clone(req.Context())
		req.Body = body
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return t.base.RoundTrip(req)
}

func (t *transport) resend(req *http.Request, token string) (*http.Response, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return t.send(req, nil, token)
	}
	if req.GetBody != nil {
		if body, err := req.GetBody(); err == nil {
			return t.send(req, body, token)
		}
	}
	return nil, api.Errorf(api.ServerConnectionFailed, "Server '%s' refused an old token; try again", t.name)
}

// judge turns a refusal that a login would cure into an error.
func (t *transport) judge(ctx context.Context, resp *http.Response, unrenewed error) (*http.Response, error) {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return resp, nil
	}
	c := parseChallenge(resp.Header)
	if resp.StatusCode == http.StatusForbidden && !c.stepUp {
		return resp, nil
	}
	discard(resp)
	t.remember(ctx, c)
	switch {
	case c.stepUp:
		return nil, t.loginNeeded("needs a login with more scopes")
	case unrenewed != nil:
		return nil, unrenewed
	}
	return nil, t.loginNeeded("refuses a token that was just issued")
}

// remember keeps a challenge for the next login, whose own probe may not draw
// it: a server can guard single tools. A failure costs that login only a hint.
func (t *transport) remember(ctx context.Context, c challenge) {
	if held := t.file.cached(); held.note(c) {
		_ = t.file.update(ctx, func(r *record) error {
			r.note(c)
			return nil
		})
	}
}

// renew returns the token that replaces stale, or stale itself and the reason.
func (t *transport) renew(ctx context.Context, stale string) (string, error) {
	if held := t.file.cached(); held.AccessToken == stale && !t.renewable(held) {
		return stale, t.loginNeeded("needs a login, or else a key in its config entry")
	}
	select {
	case <-ctx.Done():
		return stale, ctx.Err()
	case done := <-t.renewals.DoChan(stale, func() (any, error) { return t.replace(stale) }):
		if done.Err != nil {
			return stale, done.Err
		}
		return done.Val.(string), nil
	}
}

// replace gets a new token, unless another session or process already has.
// It shares no caller's context: a refresh that is dropped halfway can spend the
// only refresh token, and a caller's HTTP trace is about its own request.
func (t *transport) replace(stale string) (token string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*requestTimeout)
	defer cancel()
	var failure error
	err = t.file.update(ctx, func(r *record) error {
		switch {
		case r.AccessToken != stale && r.AccessToken != "":
		case !t.renewable(*r):
			failure = t.loginNeeded("needs a login")
		case r.TokenEndpoint == "":
			failure = t.enrol(ctx, r)
		default:
			// The refresh token is spent only if its successor can be saved.
			if err := t.file.write(*r); err != nil {
				return err
			}
			failure = t.grant(ctx, r)
		}
		token = r.AccessToken
		return nil
	})
	return token, cmp.Or(err, failure)
}

func (t *transport) renewable(r record) bool {
	return t.oauth.ClientCredentials || r.RefreshToken != ""
}

// discard closes a refusal unread: its body may quote the token, or never end.
func discard(resp *http.Response) { _ = resp.Body.Close() }
