package main_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

func TestThePageShowsAResultAsAPersonReadsIt(t *testing.T) {
	const (
		png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
		wav = "UklGRiwAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQgAAACAgICAgICAgA=="
	)
	inEachSetting(t, upstreamtest.Options{}, func(_ *testing.T, s *site) {
		long := `{"rows":[` + strings.Repeat(`"filler",`, 80) + `"the last row"]}`
		s.run("raw", `{"result":{"content":[
			{"type":"text","text":"one\ntwo `+markup+`"},
			{"type":"text","text":`+jsonString(long)+`},
			{"type":"image","mimeType":"image/png","data":"`+png+`"},
			{"type":"audio","mimeType":"audio/wav","data":"`+wav+`"},
			{"type":"resource","resource":{"uri":"file:///a.html","mimeType":"text/html","blob":"PGI+"}},
			{"type":"resource_link","uri":"javascript:alert(1)","name":{"className":"injected"}},
			{"type":"text","text":{"odd":"shape"}}, null]}}`)
		s.see(".answer", "one\ntwo "+markup)
		s.until(`/\d m?s · about \d+ tokens/.test(document.querySelector(".figures").innerText)`)
		s.until(`document.querySelector(".answer img").naturalWidth === 1 && document.querySelector(".answer audio").readyState > 0`)
		s.until(`[...document.querySelectorAll(".answer a")].every(a => a.origin === location.origin || a.href.startsWith("data:application/octet-stream;"))`)
		s.see(".answer", "text/html · 3 bytes")

		s.seeNo(".answer", "the last row")
		s.follow(".answer", "rows: [81 items]")
		s.see(".answer", "the last row")

		s.click(`[name="Raw"]`)
		s.see(".answer", `"success": true`)
		s.see(".answer", png)

		s.run("fail", "{}")
		s.see(".answer", "reported this failure")
		s.see(".answer", "twice")

		s.run("bytes", `{"n":60000}`)
		s.follow(".answer", "Show all 60,000 characters")
		s.until(`document.querySelector(".answer .text").textContent.length === 60000`)
	})
}

func TestThePageShowsProgressAndCancelsOnTheServer(t *testing.T) {
	inEachSetting(t, upstreamtest.Options{}, func(t *testing.T, s *site) {
		s.run("sleep", `{"ms":600000,"steps":3000}`)
		s.until(`document.querySelector("progress")?.value > 0 && (window.first = document.querySelector("progress").value)`)
		s.until(`document.querySelector("progress").value > first`)
		s.do(chromedp.Reload())
		s.see(".progress", "step ")
		s.click(`[name="stop"]`)
		s.see(".answer", "the server was told to stop")
		testenv.Eventually(t, "the server stops the call", func() bool { return s.server.Count("cancelled") == 1 })
		s.wantCount("sleep", 1)
	})
}

func TestThePagePutsAQuestionAsAForm(t *testing.T) {
	inEachSetting(t, upstreamtest.Options{}, func(_ *testing.T, s *site) {
		s.run("ask", `{"times":2,"message":"Sure? `+markup+`"}`)
		s.see(".question", "Sure? "+markup)
		s.choose(`.question [name="confirm"]`, "true")
		s.click(`[name="accept"]`)
		s.until(`document.querySelector(".question select")?.value === ""`) // the second question
		s.click(`[name="decline"]`)
		for _, text := range []string{"Succeeded", `action: "accept"`, "confirm: true", `action: "decline"`} {
			s.see(".answer", text)
		}
		s.wantCount("ask", 1)
	})
}

func TestThePageKeepsEveryDigit(t *testing.T) {
	exact := upstreamtest.Options{ExtraTools: []string{`{"name":"exact","inputSchema":{"type":"object","required":["id"],"properties":{
		"id":{"type":"integer","default":9007199254740993},"ratio":{"$ref":"#/$defs/n"},"zip":{"type":"string"},"list":{"type":"array"},
		"pick":{"enum":[9007199254740997]}},"$defs":{"n":{"anyOf":[{"type":"number"},{"type":"null"}]}}}}`}}
	inEachSetting(t, exact, func(_ *testing.T, s *site) {
		s.visit("server", "s", "tool", "exact")
		s.see(`[name="id"]`, "9007199254740993")
		s.fill(`[name="ratio"]`, "0.10000000000000000001")
		s.fill(`[name="zip"]`, "501")
		s.fill(`[name="list"]`, "[9007199254740995, 1.0]")
		s.choose(`[name="pick"]`, "9007199254740997")
		s.click(execute)
		for _, text := range []string{"id: 9007199254740993", "ratio: 0.10000000000000000001", `zip: "501"`, "0: 9007199254740995", "1: 1.0", "pick: 9007199254740997"} {
			s.see(".answer", text)
		}
		s.click(`[name="Raw"]`)
		s.see(".answer", `"id": 9007199254740993`)
		s.click(`[name="JSON"]`)
		s.see(".json", `"id": 9007199254740993`)
	})
}

func TestThePageKeepsWorkAndSendsOnce(t *testing.T) {
	inEachSetting(t, upstreamtest.Options{}, func(_ *testing.T, s *site) {
		s.configure(`"s":` + s.server.Entry() + `,"other":{"command":"none","enabled":false}`)
		s.visit("server", "s", "tool", "add")
		s.fill(`[name="a"]`, "40")
		s.click(execute)
		s.see(".answer li", "/b")
		s.fill(`[name="b"]`, "2")
		s.doubleClick(execute, func() { s.see(".answer .text", "42") })

		s.follow(".panel", "other")
		s.see("main", "disabled in the config")
		s.follow(".panel", "s")
		s.follow("main", "add")
		s.see(`[name="a"]`, "40")
		s.see(".answer .text", "42")
		s.wantCount("add", 1)

		s.run("hold", "{}")
		s.see(".answer", "Cancel")
		s.click(execute)
		s.server.Release()
		s.see(".answer", "released")
		s.wantCount("hold", 1)

		s.run("echo", "")
		s.see(".answer .tree", "{}")
		s.run("echo", `{"a":`)
		s.see(".answer", "The arguments are not JSON")
		s.wantCount("echo", 1)
	})
}

func TestThePageHasOptionsForACall(t *testing.T) {
	inEachSetting(t, upstreamtest.Options{}, func(_ *testing.T, s *site) {
		s.open("add", `{"a":1}`)
		s.follow(".arguments", "Options")
		s.click(`[name="unchecked"]`)
		s.click(execute)
		s.see(".answer", "Succeeded")
		s.click(`[name="example"]`)
		s.see(".json", `"b": `)

		s.open("echo", `{"text":"it's $HOME"}`)
		s.follow(".arguments", "As curl")
		s.see(".arguments pre", "curl")
		testenv.Program(s.t, "curl")
		line := s.eval(`document.querySelector(".arguments pre").textContent`)
		if got := s.user.With("MCPGW_KEY=" + s.gateway.Key).Shell(line).OK().Text(); got != `{"text":"it's $HOME"}` {
			s.t.Errorf("%s gave %s", line, got)
		}
	})
}

func TestThePageRunsResourcesAndPrompts(t *testing.T) {
	inEachSetting(t, upstreamtest.Options{}, func(_ *testing.T, s *site) {
		s.follow(".panel", "s")
		s.see(`[aria-label="Tools"]`, "echo")
		s.follow("main", "test://greeting")
		s.click(execute)
		s.see(".answer .caption", "test://greeting")

		s.follow("h1", "s")
		s.follow("main", "test://items/{id}")
		s.click(execute)
		s.see(".answer", "The URI needs id")
		s.fill(`[name="id"]`, "a/b c")
		s.click(execute)
		s.see(".answer .caption", "test://items/a%2Fb%20c")

		s.follow("h1", "s")
		s.follow("main", "greet")
		s.fill(`[name="name"]`, "Ada")
		s.click(execute)
		s.see(".answer", "Ada")
		s.see(".answer .caption", "user")
	})
}

func TestThePageSaysThatTheGatewayIsGoneAndRecovers(t *testing.T) {
	inEachSetting(t, upstreamtest.Options{}, func(_ *testing.T, s *site) {
		s.open("add", `{"a":40,"b":2}`)
		s.gateway.Stop()
		s.click(execute)
		s.see(".banner", "The gateway is gone")
		s.see(".answer", "It is not sent again")

		s.serve()
		s.see(".answer", "no record of this call")
		s.seeNo(".banner", "")
		s.wantCount("add", 0)
		s.click(execute)
		s.see(".answer .text", "42")

		s.run("hold", "{}")
		s.see(".progress", "step 0")
		s.gateway.Kill()
		s.see(".answer", "It is not sent again")
		s.serve()
		s.see(".answer", "OUTCOME_UNKNOWN")
		s.server.Release()
		s.wantCount("hold", 1)
	})
}

func TestThePageFollowsTheConfig(t *testing.T) {
	inEachSetting(t, upstreamtest.Options{}, func(_ *testing.T, s *site) {
		s.configure(`"s":` + s.server.Entry(`"allowedTools":["echo"]`))
		s.follow(".panel", "All tools")
		s.see(".chips", "echo")
		s.seeNo(".chips", "add")

		// The number of tools stays the same.
		s.configure(`"s":` + s.server.Entry(`"allowedTools":["add"]`))
		s.see(".chips", "add")
		s.seeNo(".chips", "echo")

		s.follow(".panel", "s")
		s.user.Config(`{"servers":`)
		s.see("main", "the latest config edit was rejected")
		s.configure("")
		s.see("main", "no server named s")
	})
}

// try opens an operation in Swagger UI's own view, ready to execute.
func (b *tab) try(id string) (operation string) {
	b.t.Helper()
	operation = "#operations-" + id
	b.click(operation + " .opblock-summary-control")
	b.click(operation + " .try-out__btn")
	return operation
}

func TestThePageShowsTheSpecsInSwaggerUI(t *testing.T) {
	marked := upstreamtest.Options{ExtraTools: []string{`{"name":"marked","description":"tool ` + markup + `","inputSchema":{"type":"object","required":["id"],
		"properties":{"id":{"type":"integer","default":9007199254740993,"description":"property ` + markup + `"},"next":{"$ref":"#"}}}}`}}
	inEachSetting(t, marked, func(_ *testing.T, s *site) {
		s.follow(".panel", "REST API")
		exec := s.try("tools-exec")
		s.see(exec+" textarea", "demo") // its example comes late, and would replace the body
		s.fill(exec+" textarea", `{"server":"s","tool":"echo","args":{"id":9007199254740993}}`)
		s.doubleClick(exec+" .execute", func() { s.see(exec+" .answer", "id: 9007199254740993") })
		s.fill(exec+" textarea", "")
		s.click(exec + " .execute")
		s.see(exec+" .answer", "VALIDATION_ERROR")
		s.wantCount("echo", 1)

		s.fill(exec+" textarea", `{"server":"s","tool":"ask"}`)
		s.click(exec + " .execute")
		s.follow(exec, "Follow it, answer it or cancel it")
		s.see(".question", "Go on?")

		s.follow(".panel", "s")
		s.follow("main", "OpenAPI")
		const operation = "#operations-s-s_marked"
		s.click(operation + " .opblock-summary-control")
		s.see(operation, "tool "+markup)
		s.see(operation, "9007199254740993")
		s.click(operation + ` [data-name="model"]`)
		s.see(operation, "property "+markup)
		s.until(`!document.querySelector(".injected")`)
		s.follow(operation, "Try it out")
		s.see(".field", "property "+markup)
	})
}

func TestThePageRunsTheDemoAsItIsFilledIn(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "chromium")
	g := newUser(t).Serve("--demo")
	b := openTab(t, g.URL+"/docs")
	b.follow("main", "image")
	b.click(execute)
	b.until(`document.querySelector(".answer img")?.naturalWidth === 64`)

	b.visit("server", "demo", "tool", "confirm")
	b.see("h1", "confirm")
	b.click(execute)
	b.click(`[name="accept"]`)
	b.see(".question li", "/confirm")
	b.choose(`.question select`, "true")
	b.click(`[name="accept"]`)
	b.see(".answer", "Confirmed.")

	b.follow(".panel", "REST API")
	for _, id := range []string{"discovery-discover", "tools-execTool", "tools-exec", "tools-execByGet", "tools-batch", "resources-readResource", "prompts-getPrompt"} {
		operation := b.try(id)
		b.until(`[...document.querySelectorAll(%s)].every(e => e.value)`, operation+" textarea.body-param__text")
		b.click(operation + " .execute")
		b.see(operation+" .answer", "Succeeded")
		b.click(operation + " .opblock-summary-control")
	}

	g.Stop()
	b.click(b.try("servers-listServers") + " .execute")
	b.see("#operations-servers-listServers .answer", "The gateway is not answering")
	b.seeNo("main", "CORS")
}
