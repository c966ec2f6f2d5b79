package openapi

import (
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/api/schema"
)

// shape returns the schema of one of api's types. Structs and enumerations
// become components.
func (d *document) shape(t reflect.Type) *schema.Node {
	if t == reflect.TypeFor[jsontext.Value]() {
		return anyJSON()
	}
	if d.schemas.Get(t.Name()) != nil {
		return refTo(t.Name())
	}
	switch t.Kind() {
	case reflect.Struct:
		return d.define(t.Name(), d.fields(t, emptyObject().Set("examples", examplesOf(t))))
	case reflect.Pointer:
		return d.shape(t.Elem())
	case reflect.Slice:
		return schema.OfType("array").Set("items", d.shape(t.Elem()))
	case reflect.Map:
		return schema.OfType("object").Set("additionalProperties", d.shape(t.Elem()))
	case reflect.Bool:
		return schema.OfType("boolean")
	case reflect.Int, reflect.Int64:
		return schema.OfType("integer")
	case reflect.Float64:
		return schema.OfType("number").Set("format", schema.String("double"))
	}
	if values := enumeration(t); values != nil {
		return d.define(t.Name(), schema.OfType("string").Set("enum", values))
	}
	return schema.OfType("string")
}

func shapeOf[T any](d *document) *schema.Node { return d.shape(reflect.TypeFor[T]()) }

// emptyObject returns the schema of an object whose properties are yet to be added.
func emptyObject() *schema.Node { return schema.OfType("object").Set("properties", schema.Object()) }

// anyJSON accepts every value. Some validators refuse null unless it is named.
func anyJSON() *schema.Node { return schema.OrNull(schema.Object()) }

func enumeration(t reflect.Type) *schema.Node {
	switch t {
	case reflect.TypeFor[api.Code]():
		return stringArray(api.Codes()...)
	case reflect.TypeFor[api.ServerState]():
		return stringArray(api.Stopped, api.Starting, api.Ready, api.Failed, api.Disabled)
	case reflect.TypeFor[api.CallState]():
		return stringArray(api.CallRunning, api.CallAsking, api.CallSucceeded, api.CallFailed, api.CallCancelled)
	}
	return nil
}

// examplesOf returns examples for the types with many optional fields. Without
// one, Swagger UI makes up an answer that has every field.
func examplesOf(t reflect.Type) *schema.Node {
	hello := api.Block{Type: "text", Text: "hello"}
	for _, example := range []any{
		hello,
		api.ToolResult{Content: []api.Block{hello}},
		api.Metadata{Timestamp: "2027-01-02T12:00:00.000Z", ExecutionTime: 3, TokensEstimate: 11, ResultSize: "small"},
		*api.Errorf(api.ToolNotFound, "Tool 'ecoh' not found on server 'demo'").Near([]string{"echo"}),
	} {
		if reflect.TypeOf(example) == t {
			return schema.Array(schema.Parse(api.Marshal(example)))
		}
	}
	return nil
}

// fields adds a struct's fields to an object's schema, and returns it.
func (d *document) fields(t reflect.Type, s *schema.Node) *schema.Node {
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if option == "embed" {
			d.fields(field.Type, s)
			continue
		}
		property := d.shape(field.Type)
		if values := field.Tag.Get("enum"); values != "" {
			property.Set("enum", stringArray(strings.Split(values, ",")...))
		}
		if !strings.HasPrefix(option, "omit") {
			s.Append("required", schema.String(name))
			if field.Type.Kind() == reflect.Pointer {
				property = schema.OrNull(property)
			}
		}
		s.Get("properties").Set(name, property.Describe(field.Tag.Get("doc")))
	}
	return s
}

// success returns the envelope of an answer that holds data.
func (d *document) success(data *schema.Node) *schema.Node {
	return schema.OfType("object").Set("required", stringArray("success", "data", "metadata")).Set("properties", schema.Object().
		Set("success", schema.OfType("boolean").Set("const", schema.Bool(true))).
		Set("data", data).
		Set("metadata", shapeOf[api.Metadata](d)))
}

// failure returns a reference to the envelope of every error.
func (d *document) failure() *schema.Node {
	return d.shared("Failure", schema.OfType("object").Set("required", stringArray("success", "error")).Set("properties", schema.Object().
		Set("success", schema.OfType("boolean").Set("const", schema.Bool(false))).
		Set("error", shapeOf[api.Error](d)).
		Set("data", anyJSON().Describe("Whatever there is to show: a tool's error result, a batch's report or a held call's questions.")).
		Set("metadata", shapeOf[api.Metadata](d))))
}
