package mcpserver

import (
	"slices"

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
	response  bool           // it has a result or an error

	// rest is the message without the arguments, for mcp-go. It would decode
	// them many times over, and refuse a number that no float64 holds.
	rest []byte
}

// parse takes what it can from data, and leaves any complaint to mcp-go.
func parse(data []byte) message {
	m := message{rest: data}
	for name, value := range api.Members(data) {
		switch name {
		case "id":
			m.id = value
		case "method":
			m.method = api.Text(value)
		case "result", "error":
			m.response = true
		case "params":
			for name, value := range api.Members(value) {
				switch {
				case name == "requestId":
					m.requestID = value
				case name == "arguments" && m.arguments == nil:
					m.arguments, m.rest = value, without(data, value)
				}
			}
		}
	}
	return m
}

// without returns a copy of data with {} in place of part, which is a slice of it.
func without(data, part []byte) []byte {
	at := 0
	for &data[at] != &part[0] {
		at++
	}
	return slices.Concat(data[:at], []byte("{}"), data[at+len(part):])
}

// refusal answers a message that could not be read far enough to know its id.
func refusal(code int, text string) mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.NewRequestId(nil), code, text, nil)
}
