package main_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// tab is a page in a Chromium of its own.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab loads a URL. When the test ends, the console must hold no error or
// warning, but for the browser's own note of a failed request to these paths.
func openTab(t *testing.T, target string, mayFail ...string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.WindowSize(1280, 900), chromedp.StartTimeout(time.Minute), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b, console := &tab{t, ctx}, chromedp.Console(ctx)
	b.do(chromedp.Navigate(target))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the page says:\n", b.eval(`document.body.innerText`))
		}
		const last = "the test is over"
		b.eval(`console.log(%s)`, last)
		for m, err := range console {
			if err != nil || m.Text == last {
				return
			}
			expected := m.Source == "network" && slices.ContainsFunc(mayFail, func(path string) bool { return strings.Contains(m.URL, path) })
			if !expected && (m.IsException() || m.Type == "error" || m.Type == "warning") {
				t.Errorf("the console says: %s (%s)", m, m.URL)
			}
		}
	})
	return b
}

func (b *tab) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, action); err != nil {
		b.t.Fatal(err)
	}
}

// eval returns the text of an expression, in which each %s is one of the strings.
func (b *tab) eval(format string, args ...string) string {
	b.t.Helper()
	var quoted []any
	for _, arg := range args {
		quoted = append(quoted, api.Marshal(arg))
	}
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, quoted...)+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return text
}

// act waits for a visible element, e, and at once runs a statement on it, since
// the page may redraw it at any time.
func (b *tab) act(selector, statement string, args ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, selector+" shows", func() bool {
		return b.eval(`(e => { if (e?.checkVisibility()) { `+statement+`; return true } })(document.querySelector(%s))`, append(args, selector)...) == "true"
	})
}

func (b *tab) click(selector string) { b.t.Helper(); b.act(selector, `e.click()`) }

func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.act(selector, `e.focus(); e.select(); document.execCommand("insertText", false, %s)`, text)
}

// see waits until an element shows this text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf("%s shows %q", selector, text), func() bool {
		return b.eval(`[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.innerText.includes(%s))`, selector, text) == "true"
	})
}

// try opens an operation and sends it, with this body or else as it is filled in.
func (b *tab) try(operation, body string) {
	b.t.Helper()
	b.click(operation + " .opblock-summary-control")
	b.click(operation + " .try-out__btn")
	if body != "" {
		b.act(operation+" textarea", `if (!e.value) return`) // its example comes late, and would replace the body
		b.fill(operation+" textarea", body)
	}
	b.click(operation + " .execute")
}

func TestAPersonRunsAToolAndFindsWhyAServerCrashed(t *testing.T) {
	testenv.Slow(t)
	const markup = `<img class=injected src=x> **bold**`
	for _, place := range []string{"at the root", "under a prefix", "under a prefix that a proxy strips"} {
		t.Run(place, func(t *testing.T) {
			testenv.Program(t, "chromium")
			good := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{ExtraTools: []string{
				`{"name":"marked","description":"tool ` + markup + `","inputSchema":{"type":"object","required":["id"],
				  "properties":{"id":{"type":"integer","description":"property ` + markup + `"},"next":{"$ref":"#"}}}}`,
			}})
			broken := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{Stderr: "fatal: " + markup + "\n", ExitStatus: 3})

			front := httptest.NewUnstartedServer(nil)
			t.Cleanup(front.Close)
			base := "http://" + front.Listener.Addr().String()
			if place != "at the root" {
				base += "/x/y"
			}
			u := newUser(t)
			u.Config(fmt.Sprintf(`{"gateway":{"publicUrl":%q},"servers":{"good":%s,"broken":%s}}`,
				base, good.Entry(`"description":"server `+markup+`"`), broken.Entry()))
			g := u.Serve()
			behind, err := url.Parse(g.URL)
			if err != nil {
				t.Fatal(err)
			}
			front.Config.Handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: behind.Host})
			if strings.HasSuffix(place, "strips") {
				front.Config.Handler = http.StripPrefix("/x/y", front.Config.Handler)
			}
			front.Start()

			b := openTab(t, base+"/docs/#key="+g.Key, "/servers/broken/test")
			b.see("#swagger", "/discover")
			if at := b.eval(`location.href`); at != base+"/docs" {
				t.Errorf("the address bar shows %s", at)
			}

			b.see("#servers", "server "+markup)
			b.act("#spec", `e.value = "?server=good"; e.dispatchEvent(new Event("change"))`)
			const marked = "#operations-good-good_marked"
			b.try(marked, `{"id":9007199254740993}`)
			b.see(marked+" .live-responses-table", `"id": 9007199254740993`)
			b.see("#calls", "good / marked")
			b.see(marked, "tool "+markup)
			b.click(marked + ` [data-name="model"]`)
			b.see(marked, "property "+markup)

			b.click(`[id="restart:good"]`)
			b.see("#servers", "Restarted in")
			b.click(`[id="test:broken"]`)
			b.see("#servers .state", "failed")
			b.click(`[id="logs:broken"]`)
			b.see("#lines", "fatal: "+markup)
			if b.eval(`document.querySelector(".injected, img[src=x]")`) != "null" {
				t.Error("a server's text became markup")
			}

			b.do(chromedp.EmulateViewport(375, 800))
			b.do(chromedp.Reload())
			b.see("#swagger", "/servers/good/tools/marked/exec")
			if b.eval(`document.documentElement.scrollWidth <= innerWidth && !localStorage.length && !document.cookie`) != "true" {
				t.Error("the page is wider than a phone, or keeps something past the tab")
			}
		})
	}
}

func TestThePageAsksForAKeyAndKeepsToItsRights(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "chromium")
	const key = "a+limited&key/0123456789="
	entry := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry()
	u := newUser(t)
	u.Config(fmt.Sprintf(`{"gateway":{"keys":[{"name":"k","key":%q,"servers":["mine"]}]},"servers":{"mine":%s,"theirs":%[2]s}}`, key, entry))
	g := u.Serve()

	b := openTab(t, g.URL+"/docs", "/servers?level=full", "/servers/mine/logs")
	b.fill("#key", "wrong")
	b.click("#login button")
	b.see("#login", "That key was refused")
	b.fill("#key", key)
	b.click("#login button")
	b.click(`[id="logs:mine"]`)
	b.see("#lines", g.Do("GET", "/servers/mine/logs", "", "Authorization: Bearer "+key).Fails(api.PermissionDenied).Message)
	if strings.Contains(b.eval(`document.body.textContent`), "theirs") {
		t.Error("it shows a server that the key may not use")
	}
	b.click("#logs [autofocus]")

	// Swagger UI's own dialog and the address bar set the same key.
	b.click(".btn.authorize.locked")
	b.click(`[aria-label="Remove authorization"]`)
	b.see("#login", "wants a key")
	b.fill("#auth-bearer-value", key)
	b.click(`.auth-container:has(#auth-bearer-value) [type="submit"]`)
	b.see("#servers", "mine")
	b.eval(`location.hash = "key=wrong"`)
	b.see("#login", "That key was refused")
	b.eval(`location.hash = %s`, "key="+key)
	b.see("#servers", "mine")
}

func TestTryItOutWorksOnTheDemoAsItIsFilledIn(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "chromium")
	g := newUser(t).Serve("--demo")
	b := openTab(t, g.URL+"/docs")
	for _, id := range []string{"discovery-discover", "tools-execTool", "tools-exec", "tools-execByGet", "tools-batch", "resources-readResource", "prompts-getPrompt"} {
		operation := "#operations-" + id
		b.try(operation, "")
		b.see(operation+" .live-responses-table", `"success": true`)
		b.click(operation + " .opblock-summary-control")
	}
}
