package upstream

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// members is an object that a server wrote. Reading one member at a time lets
// an odd one spoil nothing else.
type members map[string]jsontext.Value

// decode returns v as a T, or as much of it as fits.
func decode[T any](v jsontext.Value) (t T) {
	_ = json.Unmarshal(v, &t, api.Lenient)
	return t
}

// present reports whether v is there and not null.
func present(v jsontext.Value) bool { return len(v) > 0 && v[0] != 'n' }

// object returns v if it is an object, or else an empty one.
func object(v jsontext.Value) jsontext.Value {
	if v.Kind() == '{' {
		return v
	}
	return jsontext.Value("{}")
}

// textOf returns a string's value, the JSON of any other value, or "" for none.
func textOf(v jsontext.Value) string {
	if present(v) && v.Kind() != '"' {
		return string(v)
	}
	return api.Text(v)
}
