package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcpgw/api"
	"mcpgw/cmd/bench/internal/mock"
	"mcpgw/gateway/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == serverCommand {
		main()
		return
	}
	os.Exit(m.Run())
}

func newLab(t *testing.T) *lab {
	t.Helper()
	l, err := openLab(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func TestCommandsPassTheirChecksAndLeaveNothingRunning(t *testing.T) {
	testenv.Slow(t)
	l := newLab(t)
	if err := l.use(""); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"soak -duration 2s":                                                   "| A write that ran twice | 0 |",
		"doors -duration 0 -rows execTool|answerCall":                         "| answerCall | ",
		"peers -alone -rounds 1 -duration 0 -warmup 0 -rows 16KB/1$":          "| A plain mcp-go proxy | ",
		"peers -alone -rounds 1 -duration 0 -warmup 0 -rows remote":           "| Calls to an HTTP server, 32 connections (a second) | ",
		"scale -duration 0 -rows steps":                                       "| Steps with argsFrom | ",
		"peers -alone -rounds 1 -duration 0 -warmup 0 -rows calls|large|list": "| 1 MiB results (a second) | ",
	} {
		var out strings.Builder
		if err := run(append(strings.Fields(line), "-mcpgw", l.mcpgw), &out); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("bench %s: %v\n%s", line, err, &out)
		}
		if err := l.leftovers(); err != nil {
			t.Errorf("bench %s left %v", line, err)
		}
	}
}

func TestTextCostsItsContentOnTheReferenceServers(t *testing.T) {
	testenv.Slow(t)
	t.Chdir(filepath.Dir(testenv.NodeDir(t)))
	if _, err := npmProgram("mcp-server-memory"); err != nil && os.Getenv("MCPGW_TEST_ALL") == "" {
		t.Skip(err)
	}
	var out strings.Builder
	if err := run([]string{"tokens"}, &out); err != nil || !strings.Contains(out.String(), "| All | ") {
		t.Errorf("%v\n%s", err, &out)
	}
}

func TestEveryOperationHasACase(t *testing.T) {
	cases := doorCases()
	for _, op := range api.Operations {
		if cases[op].want == "" {
			t.Errorf("%s has no case that checks its answer", op.ID)
		}
	}
}

// impostor returns a connection to a server that gives every request one answer.
func impostor(t *testing.T, status int, body string) *conn {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	c := &conn{addr: server.Listener.Addr().String()}
	t.Cleanup(server.Close)
	t.Cleanup(c.close)
	return c
}

func result(text string) string {
	return fmt.Sprintf(`{"success":true,"data":{"content":[{"type":"text","text":%q}]}}`, text)
}

func TestALoadEndsAtAWrongResponse(t *testing.T) {
	const size = 10_000 // so that it comes in chunks
	right := "7" + mock.Filler(size)
	for name, c := range map[string]struct {
		status int
		text   string
		passes bool
	}{
		"right":          {200, right, true},
		"another's":      {200, "8" + right[1:], false},
		"cut short":      {200, right[:size], false},
		"too long":       {200, right + "x", false},
		"altered":        {200, strings.Replace(right, "340", "341", 1), false},
		"a wrong status": {502, right, false},
	} {
		conn, call := impostor(t, c.status, result(c.text)), new(lab).ourPeer().caller("blob", size)
		steps, _, err := load(t.Context(), 1, time.Hour, 3, func(int, int) error { return call(conn, 7) })
		if (err == nil) != c.passes || (steps == 3) != c.passes {
			t.Errorf("%s: %d steps, and error %v", name, steps, err)
		}
	}
}

func TestEveryDoorRefusesAnotherCallsResult(t *testing.T) {
	const size = 100
	filler := mock.Filler(size)
	reply := func(text string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"result":{"content":[{"type":"text","text":%q}]}}`, text)
	}
	answers := map[string]func(text string) string{
		plainLane: result, "wait": result, "callid": result, "text": strings.Clone, "link": strings.Clone,
		"mcp": reply, "mcp-json": func(text string) string { return reply(result(text)) },
	}
	for _, door := range new(lab).doorLanes() {
		call, err := door.open(&gateway{rest: impostor(t, http.StatusOK, `{"success":true,"data":{"token":"t"}}`)}, size)
		if err != nil {
			t.Fatal(err)
		}
		for text, passes := range map[string]bool{"7" + filler: true, "8" + filler: false, "7" + filler[1:]: false, "7" + filler + "x": false} {
			if err := call(impostor(t, http.StatusOK, answers[door.key](text)), 7); (err == nil) != passes {
				t.Errorf("%s: %q gave %v", door.key, text, err)
			}
		}
	}
}

func TestTheSoakCatchesLiesInTextAndScripts(t *testing.T) {
	value := func(writes ...string) string {
		return `{"success":true,"data":{"value":[` + strings.Join(writes, ",") + `]}}`
	}
	const refused = `{"success":false,"error":{"code":"SESSION_LOST","sent":false}}`
	for _, c := range []struct {
		play            func(*client)
		status          int
		answer, journal string
		want            map[string]int
	}{
		{(*client).text, http.StatusOK, "mine\n[mcpgw: a note]", "mine", nil},
		{(*client).text, http.StatusOK, "mine too", "mine", map[string]int{wrongReply: 1}},
		{(*client).text, http.StatusOK, "mine", "", map[string]int{neverRan: 1}},
		{(*client).text, http.StatusGatewayTimeout, "SERVER_TIMEOUT: late\nNothing ran.", "mine", map[string]int{ranUnsent: 1}},
		{(*client).script, http.StatusOK, value(result("mine-0"), result("mine-1"), refused), "mine-0 mine-1", nil},
		{(*client).script, http.StatusOK, value(result("mine-0"), result("mine-0"), refused), "mine-1 mine-2", map[string]int{wrongReply: 1, neverRan: 1, ranUnsent: 1}},
	} {
		caller := newClient(impostor(t, c.status, c.answer), newLedger(), 0, 1)
		caller.server, caller.nonce, caller.harmed = single, "mine", true
		c.play(caller)
		if caller.audit(c.journal); !maps.Equal(caller.faults, c.want) {
			t.Errorf("%q with the journal %q: got %v, want %v", c.answer, c.journal, caller.faults, c.want)
		}
	}
}

func TestTheSoakCatchesAGatewayThatLies(t *testing.T) {
	failure := func(code api.Code, sent bool) string {
		return string(api.Reply{}.Envelope(&api.Error{Code: code, Sent: sent}, time.Now()))
	}
	for _, c := range []struct {
		answer, journal string
		want            map[string]int
	}{
		{result("mine"), "mine\n", nil},
		{failure(api.OutcomeUnknown, true), "mine\n", nil},
		{failure(api.ServerConnectionFailed, false), "", nil},
		{result("yours"), "mine\n", map[string]int{wrongReply: 1}},
		{result("mine"), "mine\nmine\n", map[string]int{ranTwice: 1}},
		{result("mine"), "yours\n", map[string]int{neverRan: 1}},
		{failure(api.ServerConnectionFailed, false), "mine\n", map[string]int{ranUnsent: 1}},
		{failure(api.UnknownError, true), "", map[string]int{wrongError: 1}},
		{"", "", map[string]int{unanswered: 1}},
	} {
		caller := newClient(impostor(t, http.StatusOK, c.answer), newLedger(), 0, 1)
		caller.server, caller.nonce, caller.harmed = single, "mine", true
		caller.write()
		caller.audit(c.journal)
		if err := caller.report(&lab{out: io.Discard}); !maps.Equal(caller.faults, c.want) || (err == nil) != (c.want == nil) {
			t.Errorf("answer %s, journal %q: faults %v (%v), want %v", c.answer, c.journal, caller.faults, err, c.want)
		}
	}
}

func TestAnOrphanIsFoundAndEnded(t *testing.T) {
	l := newLab(t)
	if err := l.command(l.dir, "sh", "-c", "sleep 60 &").Run(); err != nil {
		t.Fatal(err)
	}
	if l.leftovers() == nil {
		t.Error("the orphan went unseen")
	}
	if err := l.close(); err != nil || l.leftovers() != nil {
		t.Errorf("closing gave %v, and left %v", err, l.leftovers())
	}
}

func TestOnlyGrowthBeyondTheInputIsMarked(t *testing.T) {
	if linear, square := marked(20, 2, 10, " ms"), marked(200, 2, 10, " ms"); linear != "20.0 ms" || square != "**200 ms!**" {
		t.Errorf("linear growth reads %s, and quadratic %s", linear, square)
	}
}
