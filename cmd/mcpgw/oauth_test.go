package main_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"mcpgw/api"
	"mcpgw/gateway/upstream/oauth/oauthtest"
)

// logIn runs servers login. The redirect goes to a browser, or is pasted.
func logIn(u *user, server string, paste bool) *answer {
	u.t.Helper()
	cmd := u.Command(binary, "servers", "login", server, "--no-browser")
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	stdin, _ := cmd.StdinPipe()
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		page := strings.TrimSpace(lines.Text())
		if !strings.HasPrefix(page, "http") {
			continue
		}
		address, err := oauthtest.Consent(u.t.Context(), page)
		switch {
		case err != nil:
		case paste:
			_, err = io.WriteString(stdin, address+"\n")
		default:
			var resp *http.Response
			if resp, err = http.Get(address); err == nil {
				resp.Body.Close()
			}
		}
		if err != nil {
			u.t.Error(err, cmd.Process.Kill())
		}
	}
	_ = cmd.Wait() // the answer holds the status
	a := newAnswer(u.t, "servers login", stdout.Bytes())
	a.Exit = cmd.ProcessState.ExitCode()
	return a
}

func wantGrants(t *testing.T, s *oauthtest.Server, grants string, runs int) {
	t.Helper()
	if g, r := s.Counts(); g != grants || r != runs {
		t.Errorf("got grants %q and %d runs, want %q and %d", g, r, grants, runs)
	}
}

func TestARunningGatewayUsesALoginAtOnce(t *testing.T) {
	t.Parallel()
	u, s := newUser(t), oauthtest.Start(t)
	u.Servers("web", `{"type":"http","url":"`+s.URL+`"}`)
	g := u.Serve()
	// Asking again and again must not put the server into a backoff that outlasts the login.
	for range 5 {
		if e := g.Do("POST", "/servers/web/tools/read/exec", "").Fails(api.ServerAuthRequired); e.Sent || !strings.Contains(e.Suggestion, "mcpgw servers login web") {
			t.Errorf("got %+v", e)
		}
	}
	logIn(u, "web", false).OK()
	g.Do("POST", "/servers/web/tools/read/exec", "").OK()

	if e := u.Run("tools", "exec", "web", "write").Fails(api.ServerAuthRequired); e.Sent {
		t.Errorf("a call that lacked a scope is marked as sent: %+v", e)
	}
	logIn(u, "web", true).OK()
	u.Run("tools", "exec", "web", "write").OK()
	wantGrants(t, s, "authorization_code authorization_code", 2)

	s.Edit(func(s *oauthtest.State) { clear(s.Access); clear(s.Refresh) })
	revoked := u.Run("tools", "exec", "web", "read")
	revoked.Fails(api.ServerAuthRequired)
	shown := revoked.Body + u.Run("servers", "logs", "web").Body + u.Run("servers", "list", "--full").Body
	if g.Stop(); strings.Contains(shown+g.Log(), oauthtest.Canary) {
		t.Errorf("a token shows in %s%s", shown, g.Log())
	}
}

func TestTwentyCallsInManyProcessesRefreshOnce(t *testing.T) {
	t.Parallel()
	u, s := newUser(t), oauthtest.Start(t)
	u.Servers("web", `{"type":"http","url":"`+s.URL+`"}`)
	logIn(u, "web", false).OK()
	gateways := []*served{u.Serve(), u.Serve(), u.Serve()}
	for _, g := range gateways {
		g.Do("POST", "/servers/web/tools/read/exec", "").OK()
	}
	s.Expire()
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			if a := gateways[i%len(gateways)].Do("POST", "/servers/web/tools/read/exec", ""); !a.Success {
				t.Error(a)
			}
		})
	}
	calls.Wait()
	wantGrants(t, s, "authorization_code refresh_token", 23)
}

func TestClientCredentialsWorkUnattended(t *testing.T) {
	t.Parallel()
	u, s := newUser(t), oauthtest.Start(t)
	u.Servers("web", fmt.Sprintf(`{"url":%q,"oauth":{"grant":"client_credentials","clientId":%q,"clientSecret":"${SECRET}"}}`, s.URL, oauthtest.ClientID))
	wrong := u.With("SECRET=not-the-secret").Run("tools", "exec", "web", "read")
	if e := wrong.Fails(api.ServerAuthRequired); !strings.Contains(e.Message, "invalid_client") {
		t.Errorf("got %s", wrong)
	}

	s.Edit(func(s *oauthtest.State) { s.Grants = nil })
	u = u.With("SECRET=" + oauthtest.ClientSecret)
	u.Run("tools", "exec", "web", "read").OK()
	s.Expire()
	u.Run("tools", "exec", "web", "read").OK()
	wantGrants(t, s, "client_credentials client_credentials", 2)
}
