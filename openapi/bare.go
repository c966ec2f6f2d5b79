package openapi

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"mcpgw/api"
	"mcpgw/api/schema"
)

// bareRoute is a route that succeeds without an envelope.
type bareRoute struct {
	method, path, id, tag string // a GET under "gateway" by default
	summary, doc, media   string
	open                  bool // it needs no key
	params                []api.Param
	errors                []api.Code
}

func bareRoutes() []bareRoute {
	version := api.Param{Name: "version", Enum: []string{"3.1", "3.0"}, Doc: "3.0 gives a 3.0.3 document with no cycle and short descriptions."}
	server := api.Param{Name: "server", Doc: "A server's name, or several with commas between them. The default is all."}
	return []bareRoute{
		{path: "/", id: "getGuide", media: mediaText, open: true, summary: "Read a short guide for agents."},
		{path: "/llms.txt", id: "getLlmsTxt", media: mediaText, open: true, summary: "Read the same guide, where agents look for it."},
		{path: "/robots.txt", id: "getRobotsTxt", media: mediaText, open: true, summary: "Read the rules for fetch tools."},
		{path: "/docs", id: "getDocs", media: "text/html", open: true, summary: "Open the page for people."},
		{path: "/healthz", id: "getHealth", media: mediaText, open: true, summary: "Check that the process is alive."},
		{path: "/readyz", id: "getReadiness", media: mediaText, open: true, summary: "Check that the gateway takes requests.",
			doc: "One broken server does not fail it.", errors: []api.Code{api.GatewayUnreachable}},
		{path: "/metrics", id: "getMetrics", media: mediaText, summary: "Read the Prometheus metrics.", doc: "It needs a key with the metrics right."},
		{path: "/openapi.json", id: "getSpec", media: mediaJSON, open: true, summary: "Get this document.", params: []api.Param{version}},
		{path: "/openapi/tools.json", id: "getToolsSpec", media: mediaJSON, summary: "Get a spec with one typed operation for each tool.",
			params: []api.Param{server, version},
			errors: []api.Code{api.ServerNotFound}},
		{path: "/text/openapi.json", id: "getTextSpec", media: mediaJSON, summary: "Get the spec of the tools under /text, where they answer in text.",
			doc: "It is for a client that takes only a base URL and a key.", params: []api.Param{server, version}, errors: []api.Code{api.ServerNotFound}},
		{path: "/openapi/compact.json", id: "getCompactSpec", media: mediaJSON, summary: "Get a small spec for agents.",
			doc: "It has only discover, list, schema, exec, run and get-call.", params: []api.Param{version}},
		{method: http.MethodPost, path: "/mcp", id: "postMcp", media: "*/*", summary: "Speak MCP to the gateway.",
			doc: "The transport is streamable HTTP, and each command is a tool. The body may also be an array of up to 100 messages.",
			params: []api.Param{
				{Name: "tools", Enum: []string{"core"}, Doc: "Offer only the tools that find and run others."},
				{Name: "format", Enum: api.Formats, Doc: "The format of a tool call that names none. The default is text."},
			}},
		{path: "/calls/{id}/content/{n}", id: "getCallContent", tag: "calls", media: "*/*", summary: "Download an image or blob of a stored result.",
			doc:    "The result's pages link to it.",
			params: []api.Param{*api.GetCall.Param("id"), {Name: "n", In: api.InPath, Required: true, Example: "1", Doc: "The block's place in the result, counted from 0."}},
			errors: []api.Code{api.CallNotFound, api.NotFound, api.ResultExpired}},
		{path: "/l/{token}/", id: "getGuideUnderLink", tag: "links", media: "*/*", open: true, summary: "Read the guide under a link.",
			params: []api.Param{*api.RevokeLink.Param("token")}},
	}
}

func (d *document) addBareRoutes() {
	for _, route := range bareRoutes() {
		method := cmp.Or(route.method, http.MethodGet)
		out := d.operation(method, route.path, route.id, strings.TrimSpace(route.summary+" "+route.doc), method == http.MethodGet)
		out.Summary, out.Tags = route.summary, []string{cmp.Or(route.tag, "gateway")}
		for _, p := range route.params {
			out.AddParameter(d.parameter(p))
		}
		ok := openapi3.NewResponse().WithDescription("It succeeded.").WithContent(openapi3.Content{route.media: {}})
		out.Responses.Set("200", &openapi3.ResponseRef{Value: ok})
		if route.open {
			out.Security = openapi3.NewSecurityRequirements()
		} else {
			route.errors = append(route.errors, api.Unauthorized, api.PermissionDenied)
		}
		d.addErrors(out, route.errors)
		if route.path == "/mcp" {
			d.describeMCP(out)
		}
	}
}

// describeMCP adds the body of /mcp, and the responses that come from its transport.
func (d *document) describeMCP(out *openapi3.Operation) {
	const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"docs","version":"1"}}}`
	out.RequestBody = d.body(schema.OfType("object").Describe("A JSON-RPC message."), schema.Parse([]byte(initialize)), true)
	out.Responses.Set("202", &openapi3.ResponseRef{Value: openapi3.NewResponse().WithDescription("A notification was taken.")})
	out.Responses.Set("default", &openapi3.ResponseRef{Value: openapi3.NewResponse().WithDescription("An error of the MCP transport.")})
}
