package main_test

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
)

// asPID1 prepares to run mcpgw as the first process of a container.
func (u *user) asPID1(args ...string) *exec.Cmd {
	first := &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWPID | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	probe, cmd := u.Command(binary, "version"), u.Command(binary, args...)
	probe.SysProcAttr, cmd.SysProcAttr = first, first
	if err := probe.Run(); probe.ProcessState == nil && os.Getenv("MCPGW_TEST_ALL") == "" {
		u.t.Skip("cannot make a PID namespace: ", err)
	}
	return cmd
}

func TestAsPID1ItReapsOrphansAndStopsOnSIGTERM(t *testing.T) {
	u := newUser(t).With("MCPGW_KEY=a-secret-key", "MCPGW_REQUIRE_KEY=1")
	// A zombie still takes a signal, so this server starts only once its orphan is reaped.
	const wrapper = `orphan=$(sleep 0.1 >/dev/null & echo $!); while kill -0 $orphan; do sleep 0.05; done; exec mcpgw demo-server`
	addr := testenv.FreeAddr(t)
	cmd := u.asPID1("serve", "--listen", addr, "--", "sh", "-c", wrapper)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	testenv.Listening(t, addr)

	g := &served{t: t, URL: "http://" + addr, Key: "a-secret-key", http: &http.Client{}}
	g.Do("POST", "/servers/default/test", "", "Connection: close").OK()
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestTheImageGeneratesNoKey(t *testing.T) {
	u := newUser(t).With("MCPGW_REQUIRE_KEY=1")
	u.Config(`{"servers":{}}`)
	if e := u.Finish(u.asPID1("serve", "--listen=127.0.0.1:0")).Fails(api.ConfigInvalid); !strings.Contains(e.Suggestion, "MCPGW_KEY") {
		t.Errorf("it suggests %q", e.Suggestion)
	}

	u.Config(`{"servers":{},"gateway":{"keys":[{"name":"a","key":"a-secret-key"}]}}`)
	u.Serve().Do("GET", "/servers", "", "Authorization: Bearer a-secret-key").OK()
}
