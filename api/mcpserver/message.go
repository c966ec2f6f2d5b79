package mcpserver

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// message is a JSON-RPC message from the client.
type message struct {
	id        jsontext.Value
	method    string
	arguments jsontext.Value // of a tool call
	requestID jsontext.Value // of a cancellation

	// rest is the message without the arguments, for mcp-go. It would decode
	// them many times over, and refuse a number that no float64 holds.
	rest []byte
}

// parse takes what it can from data, and leaves any complaint to mcp-go.
func parse(data []byte) message {
	m := message{rest: data}
	for top := range members(data) {
		switch top.name {
		case "id":
			m.id = top.value
		case "method":
			_ = json.Unmarshal(top.value, &m.method)
		case "params":
			for param := range members(top.value) {
				switch {
				case param.name == "requestId":
					m.requestID = param.value
				case param.name == "arguments" && m.arguments == nil:
					at := top.offset + param.offset
					m.arguments, m.rest = param.value, slices.Concat(data[:at], []byte("{}"), data[at+len(param.value):])
				}
			}
		}
	}
	return m
}

type member struct {
	name   string
	value  jsontext.Value // a slice of the object
	offset int            // of the value
}

// members yields an object's members, repeats included, up to any malformed part.
func members(object []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		d := jsontext.NewDecoder(bytes.NewBuffer(object), api.Lenient)
		if t, err := d.ReadToken(); err != nil || t.Kind() != '{' {
			return
		}
		for d.PeekKind() == '"' {
			t, err := d.ReadToken()
			if err != nil {
				return
			}
			name := t.String()
			v, err := d.ReadValue()
			end := int(d.InputOffset())
			if err != nil || !yield(member{name, object[end-len(v) : end], end - len(v)}) {
				return
			}
		}
	}
}

// refusal answers a message that could not be read far enough to know its id.
func refusal(code int, text string) mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.NewRequestId(nil), code, text, nil)
}
