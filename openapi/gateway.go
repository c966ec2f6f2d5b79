package openapi

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"mcpgw/api"
	"mcpgw/api/schema"
)

const introduction = "MCP servers behind plain HTTP and JSON. Start with `GET /discover`, then run what it finds with `POST /exec`. " +
	"The examples work on `mcpgw serve --demo`. In them, `my-call` is a call that you ran with `callId=my-call`, " +
	"and `TOKEN` comes from `POST /links`.\n\n" +
	"An answer is `{success, data, metadata}` or `{success, error}`. " +
	"When `error.sent` is true the call may have run, so a retry could run it twice. " +
	"With `format=text`, or with `/text` in front of the route, an answer is its content alone as `text/plain`, with the same status."

// Gateway returns the spec of the gateway's own routes.
func Gateway(o Options) []byte {
	d := newDocument("mcpgw", introduction, o)
	d.Components.SecuritySchemes["apiKey"] = &openapi3.SecuritySchemeRef{Value: &openapi3.SecurityScheme{
		Type: "apiKey", In: "header", Name: "X-API-Key", Description: "The same key, in a header of its own.",
	}}
	d.Security = append(d.Security, openapi3.SecurityRequirement{"apiKey": {}})
	d.Tags = openapi3.Tags{
		{Name: "discovery", Description: "Find a tool on any server."},
		{Name: "servers", Description: "The configured MCP servers and their health."},
		{Name: "tools", Description: "List, inspect and run tools."},
		{Name: "resources", Description: "What servers offer to read."},
		{Name: "prompts", Description: "Servers' prompt templates."},
		{Name: "calls", Description: "Poll, page, answer and cancel stored calls."},
		{Name: "sessions", Description: "Private server processes for one caller."},
		{Name: "links", Description: "Base URLs for agents that can only fetch."},
		{Name: "gateway", Description: "The guide, specs, probes and MCP endpoint, which have no envelope."},
	}
	for _, op := range api.Operations {
		d.addOperation(op)
	}
	d.addUnderLink(api.ExecByGet, "Run a tool under a link.")
	d.addUnderLink(api.RunByGet, "Run a script under a link.")
	d.addBareRoutes()
	return d.bytes()
}

// tag groups an operation by the most specific noun of its route.
func tag(op *api.Operation) string {
	switch op {
	case api.Discover, api.Search, api.Recommend:
		return "discovery"
	case api.SearchTools, api.Exec, api.ExecByGet, api.Batch, api.Run, api.RunByGet:
		return "tools"
	}
	segments := strings.Split(op.Route, "/")
	if len(segments) > 3 && slices.Contains([]string{"tools", "resources", "prompts"}, segments[3]) {
		return segments[3]
	}
	return segments[1]
}

func (d *document) addOperation(op *api.Operation) {
	description := strings.TrimSpace(op.Summary + " " + op.Doc)
	if op.Command != "" && !d.v30 {
		description += "\n\nCommand: `mcpgw " + op.Command + "`"
	}
	out := d.operation(op.Method, op.Route, op.ID, description, op.ReadOnly)
	out.Summary, out.Tags = op.Summary, []string{tag(op)}
	d.addInputs(out, op)

	// An operation whose answer can be paged also takes jq, or repeats a call that did.
	has := func(t reflect.Type) bool { return slices.Contains(op.Results, t) }
	pageable := has(reflect.TypeFor[api.Page]())
	var shapes []*schema.Node
	for _, t := range op.Results {
		shapes = append(shapes, d.shape(t))
	}
	if pageable {
		shapes = append(shapes, anyJSON().Describe("With jq, the expression's output."))
	}
	data := shapes[0]
	if len(shapes) > 1 {
		data = schema.Object().Set("anyOf", schema.Array(shapes...))
	}
	ok := d.orText(d.response("It succeeded.", d.define(pascal(op.ID)+"Reply", d.success(data))))
	out.Responses.Set("200", ok)
	if pageable && has(reflect.TypeFor[api.CallStatus]()) {
		pending := d.shared("Pending", d.success(shapeOf[api.CallStatus](d)))
		out.Responses.Set("202", d.orText(d.response("The call is still running, and metadata.next polls it.", pending)))
		if op.Method == http.MethodPost {
			ok.Value.Content[api.EventStream] = &openapi3.MediaType{Schema: d.schemaRef(
				schema.OfType("string").Describe("Any number of progress events, then one result event that holds the envelope or the text."))}
		}
	}
	d.addErrors(out, slices.Concat(op.Errors, api.CommonErrors))
}

// addErrors gives each status a response that lists its codes.
func (d *document) addErrors(out *openapi3.Operation, codes []api.Code) {
	slices.Sort(codes)
	lines := map[int][]string{}
	for _, code := range slices.Compact(codes) {
		lines[code.Status()] = append(lines[code.Status()], fmt.Sprintf("- `%s`: %s", code, code.Meaning()))
	}
	for status, list := range lines {
		response := d.orText(d.response(strings.Join(list, "\n"), d.failure()))
		if status == http.StatusTooManyRequests {
			response.Value.Headers = openapi3.Headers{"Retry-After": {Value: &openapi3.Header{Parameter: openapi3.Parameter{
				Description: "Seconds to wait.", Schema: d.schemaRef(schema.OfType("integer")),
			}}}}
		}
		out.Responses.Set(strconv.Itoa(status), response)
	}
	out.Responses.Set("default", d.orText(d.response("Any other failure.", d.failure())))
}

func (d *document) addInputs(out *openapi3.Operation, op *api.Operation) {
	fields, example := emptyObject(), schema.Object()
	for _, p := range op.Params {
		s := d.paramSchema(p)
		switch p.In {
		case api.InField:
			addField(fields, p, s.Describe(p.Doc))
			example.Set(p.Name, paramExample(p))
		case api.InBody:
			out.RequestBody = d.body(s.Describe(p.Doc), paramExample(p), p.Required)
		default:
			out.AddParameter(d.parameter(p))
		}
		if p.Header != "" {
			out.AddParameter(&openapi3.Parameter{Name: p.Header, In: "header", Description: "The same as " + p.Name + ".", Schema: d.schemaRef(d.paramSchema(p))})
		}
	}
	switch {
	case op.HasFields():
		// patternProperties would say more of arg.NAME, but TypeScript's generator
		// applies it to every field.
		fields.Set("additionalProperties", schema.Bool(op.TextArgs))
		out.RequestBody = d.body(d.define(pascal(op.ID)+"Input", fields), example, fields.Get("required") != nil)
	case op.TextArgs:
		// An exploded object is how OpenAPI spells parameters of any name.
		out.AddParameter(&openapi3.Parameter{
			Name: "textArgs", In: "query", Style: "form", Explode: new(true), Example: schema.Object(),
			Description: `Arguments as text, each a parameter of its own: {"arg.message":"hello"} is sent as arg.message=hello.`,
			Schema:      d.schemaRef(schema.OfType("object").Set("additionalProperties", schema.OfType("string"))),
		})
	}
}

func addField(fields *schema.Node, p api.Param, s *schema.Node) {
	fields.Get("properties").Set(p.Name, s)
	if p.Required {
		fields.Append("required", schema.String(p.Name))
	}
}

func (d *document) body(s, example *schema.Node, required bool) *openapi3.RequestBodyRef {
	return &openapi3.RequestBodyRef{Value: &openapi3.RequestBody{Required: required, Content: d.content(s, example)}}
}

// parameter describes a parameter of the path or the query.
func (d *document) parameter(p api.Param) *openapi3.Parameter {
	out := &openapi3.Parameter{Name: p.Name, In: "query", Required: p.Required, Description: p.Doc}
	if p.In == api.InPath {
		out.In = "path"
		if p.Name == "server" {
			// oapi-codegen has an argument of that name, and would declare it twice.
			out.Extensions = map[string]any{"x-go-name": "serverName"}
		}
	}
	if p.Kind.IsJSON() {
		out.Content = d.content(d.paramSchema(p), paramExample(p))
		return out
	}
	out.Schema = d.schemaRef(d.paramSchema(p))
	if example := paramExample(p); example != nil {
		out.Example = example
	}
	return out
}

func paramExample(p api.Param) *schema.Node {
	return when(p.Example != "", schema.Parse(p.JSON(p.Example)))
}

func (d *document) paramSchema(p api.Param) *schema.Node {
	switch p.Kind {
	case api.Boolean:
		return schema.OfType("boolean")
	case api.Integer:
		return schema.OfType("integer").Set("minimum", schema.Number(1))
	case api.Object:
		return schema.OfType("object").Set("additionalProperties", schema.Bool(true))
	case api.Strings:
		return shapeOf[[]string](d)
	case api.Steps:
		return shapeOf[[]api.Step](d)
	case api.Duration:
		if p.In == api.InField && !d.v30 {
			return schema.Object().Set("type", stringArray("string", "number"))
		}
	}
	if p.Enum != nil {
		return schema.OfType("string").Set("enum", stringArray(p.Enum...))
	}
	return schema.OfType("string")
}

// addUnderLink describes a GET operation as it is under a link. The spec lists only
// those that run tools, since all the others work in the same way.
func (d *document) addUnderLink(op *api.Operation, summary string) {
	out := d.operation(op.Method, "/l/{token}"+op.Route, op.ID+"UnderLink",
		"Every GET operation works under a link in this way: it needs no header, and errors come with status 200. "+
			"format defaults to text, maxTokens to 1000 and wait to 25s, and every URL returned stays under the link.", false)
	out.Summary, out.Tags, out.Security = summary, []string{"links"}, openapi3.NewSecurityRequirements()
	out.AddParameter(d.parameter(*api.RevokeLink.Param("token")))
	d.addInputs(out, op)
	out.Responses.Set("200", d.orText(d.response("A success or a failure. As text, a failure starts with its code.",
		schema.Object().Set("anyOf", schema.Array(refTo(pascal(op.ID)+"Reply"), d.failure())))))
	out.Responses.Set("202", d.Paths.Value(op.Route).Get.Responses.Value("202"))
}
