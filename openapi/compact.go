package openapi

import (
	"github.com/getkin/kin-openapi/openapi3"

	"mcpgw/api"
	"mcpgw/api/schema"
)

// Compact returns a spec of the six operations with which an agent finds and
// runs any tool. Its size does not depend on how many tools there are.
func Compact(o Options) []byte {
	d := newDocument("mcpgw", "Find a tool with discover, then run it with exec. Get its schema only if its params are not enough.", o)
	if o.Text {
		d.Components.Responses[answerComponent] = d.textResponse(textAnswer)
	} else {
		d.Components.Responses[answerComponent] = d.orText(d.response("The answer. Do not retry a failure whose error.sent is true.",
			schema.OfType("object").Set("required", stringArray("success")).Set("properties", schema.Object().
				Set("success", schema.OfType("boolean")).Set("data", anyJSON()).Set("metadata", schema.OfType("object")).Set("error", schema.OfType("object")))))
	}
	for _, op := range []*api.Operation{api.Discover, api.ListTools, api.GetToolSchema, api.Exec, api.Run, api.GetCall} {
		d.addCompact(op)
	}
	return d.bytes()
}

// answerComponent names the response of the operations that addCompact adds.
const answerComponent = "Envelope"

const textAnswer = "The content alone, or a failure that starts with its code. A last line [mcpgw: …] says how to go on."

// addCompact adds an operation in as few words as a model needs.
func (d *document) addCompact(op *api.Operation) {
	out := d.operation(op.Method, op.Route, op.ID, op.Summary, op.ReadOnly)
	answer := &openapi3.ResponseRef{Ref: responsePrefix + answerComponent}
	out.Responses.Set("200", answer)
	out.Responses.Set("default", answer)
	fields := emptyObject()
	for _, p := range op.Params {
		// Nothing here opens a session, and under /text the format is settled.
		if p.RESTOnly || p.Name == "session" || p.Name == "format" && d.text {
			continue
		}
		p.Doc = p.Hint
		if p.In == api.InField {
			p.In = api.InQuery // so that a duration is only a string, since model APIs want one type
			addField(fields, p, d.paramSchema(p).Describe(p.Doc))
		} else {
			p.Example = ""
			out.AddParameter(d.parameter(p))
		}
	}
	if op.HasFields() {
		out.RequestBody = d.body(fields, nil, true)
	}
}
