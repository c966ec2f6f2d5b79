package openapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/api/schema"
)

// Server is a server whose tools a spec lists.
type Server struct {
	Name, Description string
	Tools             []jsontext.Value // as the server sent them, however odd
	Unavailable       api.ServerState  // if set, its tools are not known, and the spec only says so
}

// Tools returns a spec with one typed operation for each tool. Whatever is wrong
// with a definition loosens that tool's schema and touches no other.
func Tools(servers []Server, o Options) []byte {
	title := "mcpgw tools"
	if len(servers) == 1 {
		title = servers[0].Name
	}
	d := newDocument(title, "Each operation runs one MCP tool. Its body is the arguments, and data is the result as the server sent it.", o)
	if o.Text {
		d.Info.Description = "Each operation but getCall runs one MCP tool. Its body is the arguments, and it answers with the result as text."
		d.Components.Responses["ToolSucceeded"] = d.textResponse(toolSucceeded)
		d.Components.Responses["ToolFailed"] = d.textResponse(toolFailed)

		// A long result is paged, and a model with only these operations can fetch no URL.
		d.Components.Responses[answerComponent] = d.textResponse(textAnswer)
		d.addCompact(api.GetCall)
		d.Paths.Value(api.GetCall.Route).Get.Description = "Read the next page of a result, or filter it with jq. " +
			"Take id and the other parameters from the URL /calls/ID?… in the result's last line."
	} else {
		d.Components.Responses["ToolSucceeded"] = d.response(toolSucceeded, d.define("ToolReply", d.success(shapeOf[api.ToolResult](d))))
		d.Components.Responses["ToolFailed"] = d.response(toolFailed, d.failure())
	}

	seen := map[string]bool{}
	unavailable := map[string]api.ServerState{}
	for _, server := range servers {
		if server.Unavailable != "" {
			unavailable[server.Name] = server.Unavailable
			continue
		}
		d.Tags = append(d.Tags, &openapi3.Tag{Name: server.Name, Description: server.Description})
		for _, raw := range server.Tools {
			tool := schema.Parse(raw)
			name := tool.Get("name").Text()
			if id := operationID(server.Name, name); name != "" && !seen[id] {
				seen[id] = true
				d.addTool(id, server.Name, tool, raw)
				d.encodeAdded()
			}
		}
	}
	d.encodeAdded()
	d.noteUnavailable(unavailable)
	// Some servers list their tools in a new order at each start.
	d.paths, d.schemas = sorted(d.paths), sorted(d.schemas)
	return d.bytes()
}

// noteUnavailable names the servers that the spec leaves out, for people and for programs.
func (d *document) noteUnavailable(states map[string]api.ServerState) {
	if len(states) == 0 {
		return
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(states)) {
		names = append(names, name+" ("+string(states[name])+")")
	}
	d.Info.Description += " These servers are left out, since they have not listed their tools: " + strings.Join(names, ", ") + "."
	d.Info.Extensions = map[string]any{"x-unavailable": states}
}

// sorted returns an object's members in the order of their names.
func sorted(object *schema.Node) *schema.Node {
	out := schema.Object()
	for _, name := range slices.Sorted(slices.Values(object.Keys())) {
		out.Set(name, object.Get(name))
	}
	return out
}

const (
	toolSucceeded = "The tool's result."
	toolFailed    = "The call was refused or failed. Status 422 is a failure that the tool itself reports."
)

func (d *document) addTool(id, server string, tool *schema.Node, raw jsontext.Value) {
	const maxSummary = 80
	name, hints := tool.Get("name").Text(), tool.Get("annotations")
	title := cmp.Or(tool.Get("title").Text(), hints.Get("title").Text())
	description := cmp.Or(strings.TrimSpace(tool.Get("description").Text()), title, name)
	firstLine, _, _ := strings.Cut(description, "\n")
	firstSentence, _, _ := strings.Cut(firstLine, ". ")

	path := api.ExecTool.Target(api.Values{"server": server, "tool": name})
	op := d.operation(api.ExecTool.Method, path, id, description, hints.Get("readOnlyHint").Is('t'))
	op.Summary, op.Tags = shorten(cmp.Or(title, firstSentence), maxSummary), []string{server}

	// The work that one tool may cause grows with the size of its definition.
	verifier := schema.NewVerifier(len(raw), meetsFormat)
	examples := sampler{verifier: verifier, steps: 50_000 + 20*len(raw)}
	keepsItems := bytes.Contains(raw, []byte("unevaluatedItems"))
	typeName := pascal(id)

	input := converter{d: d, verifier: verifier, prefix: typeName + "Args", keepsItems: keepsItems}
	args := input.arguments(tool.Get("inputSchema"))
	example := examples.sample(args, 0)
	if d.v30 {
		args = flatten(args)
	}
	op.RequestBody = d.body(d.define(typeName+"Args", args), example, true)

	ok := &openapi3.ResponseRef{Ref: responsePrefix + "ToolSucceeded"}
	if s := tool.Get("outputSchema"); s.Is('{') && !d.text {
		normal, _ := schema.Normalize(s)
		output := converter{d: d, verifier: verifier, prefix: typeName + "Output", keepsItems: keepsItems}
		result := schema.OfType("object").Set("properties", schema.Object().
			Set("content", shapeOf[[]api.Block](d)).
			Set("structuredContent", d.define(typeName+"Output", output.convert(normal))))
		ok = d.response(toolSucceeded, d.define(typeName+"Reply", d.success(d.define(typeName+"Result", result))))
	}
	op.Responses.Set("200", ok)
	op.Responses.Set("default", &openapi3.ResponseRef{Ref: responsePrefix + "ToolFailed"})
}

// operationID depends on nothing but the two names, so it outlasts changes to
// other tools. It is server_tool if the names can be read back from that, even
// once a generator has folded its case or made it camel case. Otherwise it ends
// in a hash, which starts with a digit as no word of a plain id does.
func operationID(server, tool string) string {
	const maxID, hashLen = 64, 7
	parts := words(server + "_" + tool)
	id := strings.ToLower(strings.Join(parts, "_"))
	plain := id == server+"_"+tool && parts[0] == server && len(id) <= maxID
	for _, word := range parts {
		plain = plain && !isDigit(word[0])
	}
	if plain {
		return id
	}
	if id == "" || isDigit(id[0]) {
		id = "t" + id
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", server, tool))
	hash := fmt.Sprint(sum[0]%10) + strings.ToLower(base32.HexEncoding.EncodeToString(sum[1:]))
	return strings.TrimSuffix(id[:min(len(id), maxID-hashLen-1)], "_") + "_" + hash[:hashLen]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// words returns the runs of ASCII letters and digits in s.
func words(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

// pascal joins the words of s, each with a capital: "read_file" gives "ReadFile".
func pascal(s string) string {
	var name strings.Builder
	for _, word := range words(s) {
		name.WriteString(strings.ToUpper(word[:1]))
		name.WriteString(word[1:])
	}
	return name.String()
}
