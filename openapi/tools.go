package openapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// Server is a server whose tools a spec lists.
type Server struct {
	Name, Description string
	Tools             []jsontext.Value // as the server sent them, however odd
}

// Tools returns a spec with one typed operation for each tool. Whatever is wrong
// with a definition loosens that tool's schema and touches no other.
func Tools(servers []Server, o Options) []byte {
	title := "mcpgw tools"
	if len(servers) == 1 {
		title = servers[0].Name
	}
	d := newDocument(title, "Each operation runs one MCP tool. Its body is the arguments, and data is the result as the server sent it.", o)
	d.Components.Responses["ToolSucceeded"] = d.response(toolSucceeded, d.define("ToolReply", d.success(shapeOf[api.ToolResult](d))))
	d.Components.Responses["ToolFailed"] = d.response("The call was refused or failed. Status 422 is a failure that the tool itself reports.", d.failure())

	seen := map[string]bool{}
	for _, server := range servers {
		d.Tags = append(d.Tags, &openapi3.Tag{Name: server.Name, Description: server.Description})
		for _, raw := range server.Tools {
			tool := parse(raw)
			name := tool.get("name").str()
			if id := operationID(server.Name, name); name != "" && !seen[id] {
				seen[id] = true
				d.addTool(id, server.Name, tool, raw)
				d.seal()
			}
		}
	}
	// Some servers list their tools in a new order at each start.
	d.seal()
	d.paths.sort()
	d.schemas.sort()
	return d.bytes()
}

const toolSucceeded = "The tool's result."

func (d *document) addTool(id, server string, tool *node, raw jsontext.Value) {
	const maxSummary = 80
	name, hints := tool.get("name").str(), tool.get("annotations")
	title := cmp.Or(tool.get("title").str(), hints.get("title").str())
	description := cmp.Or(strings.TrimSpace(tool.get("description").str()), title, name)
	firstLine, _, _ := strings.Cut(description, "\n")
	firstSentence, _, _ := strings.Cut(firstLine, ". ")

	path := api.ExecTool.Target(api.Values{"server": server, "tool": name})
	op := d.operation(api.ExecTool.Method, path, id, description, hints.get("readOnlyHint").is('t'))
	op.Summary, op.Tags = shorten(cmp.Or(title, firstSentence), maxSummary), []string{server}

	check := newChecker(d, len(raw))
	convert := func(root *node, name string) *converter {
		return &converter{d: d, root: root, name: name, check: check, tracksItems: bytes.Contains(raw, []byte("unevaluatedItems"))}
	}
	typeName := pascal(id)
	args := convert(tool.get("inputSchema"), typeName+"Args").arguments()
	example := check.sample(args, 0)
	if d.v30 {
		args = d.flatten(args)
	}
	op.RequestBody = d.body(d.define(typeName+"Args", args), example, true)

	ok := &openapi3.ResponseRef{Ref: "#/components/responses/ToolSucceeded"}
	if schema := tool.get("outputSchema"); schema.is('{') {
		result := typed("object").set("properties", object().
			set("content", shapeOf[[]api.Block](d)).
			set("structuredContent", d.define(typeName+"Output", convert(schema, typeName+"Output").run(schema))))
		ok = d.response(toolSucceeded, d.define(typeName+"Reply", d.success(d.define(typeName+"Result", result))))
	}
	op.Responses.Set("200", ok)
	op.Responses.Set("default", &openapi3.ResponseRef{Ref: "#/components/responses/ToolFailed"})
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

func pascal(s string) string {
	var name strings.Builder
	for _, word := range words(s) {
		name.WriteString(strings.ToUpper(word[:1]))
		name.WriteString(word[1:])
	}
	return name.String()
}
