package main_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// fetchTool has the limits of an agent's fetch tool: it can only GET, sets no
// header, sees no error's body, gives up after 30 s, and shows 5,000 characters.
type fetchTool struct {
	g    *served
	base string
}

const fetchPatience = 30 * time.Second

func (f *fetchTool) fetch(target string) *answer {
	t := f.g.t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), fetchPatience)
	defer cancel()
	got, err := f.g.Try(ctx, http.MethodGet, target, "", "Authorization:")
	if err != nil || got.Status >= 400 {
		t.Fatalf("fetching %s failed: %v %v", target, err, got)
	}
	shown := []rune(got.Body)
	return newAnswer(t, target, []byte(string(shown[:min(len(shown), 5000)])))
}

// finish polls a call to its end.
func (f *fetchTool) finish(a *answer) *answer {
	for a.Metadata.Next != "" && !a.Metadata.Truncated {
		a = f.fetch(a.Metadata.Next)
	}
	return a
}

// text reads a result's pages.
func (f *fetchTool) text(a *answer) string {
	var whole strings.Builder
	for ; ; a = f.fetch(a.Metadata.Next) {
		if whole.WriteString(dataOf[api.Page](a.OK()).Text); a.Metadata.Next == "" {
			return whole.String()
		}
	}
}

func TestAnAgentThatCanOnlyFetchFinishesRealWork(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Servers("fs", stdioEntry(testenv.NodeProgram(t, "mcp-server-filesystem"), u.Dir))
	var story strings.Builder
	for line := 0; story.Len() < 200_000; line++ {
		fmt.Fprintf(&story, "%d: \"naïve\" 🙂 \\\t\n", line)
	}
	path := u.Write("story.txt", story.String())
	g := u.Serve()
	u.Run("inspect", "fs").OK()
	link := dataOf[api.Link](u.Run("links", "create", "--allow", "write_file").OK())
	agent := &fetchTool{g, link.URL}

	// It finds a tool, from the guide alone.
	agent.fetch(g.URL + "/robots.txt")
	discover := regexp.MustCompile(`\S+discover\?q=`).FindString(agent.fetch(agent.base).Body)
	find := func(task string) string {
		best := dataOf[api.Discovery](agent.fetch(discover + url.QueryEscape(task)).OK()).Matches[0]
		return agent.base + "exec?server=" + best.Server + "&tool=" + best.Tool
	}

	// It repairs a wrong call, from the error alone.
	read := find("read a file")
	wrong := agent.finish(agent.fetch(read + "&arg.file=" + url.QueryEscape(path)))
	if wrong.Error == nil || wrong.Error.Code != api.ToolInvalidArgs {
		t.Fatalf("want a refusal from %s", wrong)
	}
	missing, _, _ := strings.Cut(wrong.Error.Details.Params, ",")
	first := agent.finish(agent.fetch(read + "&arg." + missing + "=" + url.QueryEscape(path)))

	// The pages come from one run, so they outlast the file.
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if agent.text(first) != story.String() {
		t.Error("the pages do not join to the file")
	}

	// A write is refused without an id, and the suggested URL runs it once.
	refused := agent.finish(agent.fetch(find("write a file") + "&arg.content=once&arg.path=" + url.QueryEscape(path)))
	write := strings.TrimPrefix(refused.Error.Suggestion, "Try: ")
	for fetches, want := range []string{"once", "edited", "edited"} {
		agent.finish(agent.fetch(write)).OK()
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("after %d fetches the file holds %q", fetches+1, got)
		}
		u.Write("story.txt", "edited")
	}

	g.Stop()
	if strings.Contains(g.Log(), link.Token) {
		t.Error("the token is in the log")
	}
}

func TestAFetchToolWaitsOutACallLongerThanItsPatience(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	u := newUser(t)
	g := u.Serve("--demo")
	agent := &fetchTool{g, dataOf[api.Link](g.Do("POST", "/links", "").OK()).URL}
	got := agent.finish(agent.fetch(fmt.Sprintf("%sexec?tool=slow&arg.seconds=%g", agent.base, fetchPatience.Seconds()+1)))
	if got.OK().Text() != "Waited 31 s." {
		t.Errorf("got %s", got)
	}
}

func TestACallIDHoldsAcrossACrash(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{})
	u.Servers("s", s.Entry())
	g := u.Serve()
	fifty := func() {
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() {
				if got := g.Do("POST", "/exec", `{"tool":"count","callId":"done"}`); got.Text() != "1" {
					t.Errorf("want 1 from %s", got)
				}
			})
		}
		wg.Wait()
	}
	fifty()
	g.Do("POST", "/exec", `{"tool":"hold","callId":"cut","wait":0}`).OK()
	testenv.Eventually(t, "the call runs", func() bool { return s.Count("hold") == 1 })
	g.Kill()

	g = u.Serve()
	fifty()
	if !g.Do("POST", "/exec", `{"tool":"hold","callId":"cut"}`).Fails(api.OutcomeUnknown).Sent {
		t.Error("the lost call counts as unsent")
	}
	if runs := s.Count("tools/call"); runs != 2 {
		t.Errorf("two calls ran %d times", runs)
	}
}
