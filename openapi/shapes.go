package openapi

import (
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// shape returns the schema of one of api's types. Structs and enumerations
// become components.
func (d *document) shape(t reflect.Type) *node {
	if t == reflect.TypeFor[jsontext.Value]() {
		return anyJSON()
	}
	if d.schemas.get(t.Name()) != nil {
		return refTo(t.Name())
	}
	switch t.Kind() {
	case reflect.Struct:
		return d.define(t.Name(), d.fields(t, typed("object").set("properties", object()).set("examples", typical(t))))
	case reflect.Pointer:
		return d.shape(t.Elem())
	case reflect.Slice:
		return typed("array").set("items", d.shape(t.Elem()))
	case reflect.Map:
		return typed("object").set("additionalProperties", d.shape(t.Elem()))
	case reflect.Bool:
		return typed("boolean")
	case reflect.Int, reflect.Int64:
		return typed("integer")
	case reflect.Float64:
		return typed("number").set("format", text("double"))
	}
	if values := enumeration(t); values != nil {
		return d.define(t.Name(), typed("string").set("enum", values))
	}
	return typed("string")
}

func shapeOf[T any](d *document) *node { return d.shape(reflect.TypeFor[T]()) }

// anyJSON accepts every value. Some validators refuse null unless it is named.
func anyJSON() *node { return orNull(object()) }

func orNull(schema *node) *node { return object().set("anyOf", array(schema, typed("null"))) }

func enumeration(t reflect.Type) *node {
	switch t {
	case reflect.TypeFor[api.Code]():
		return texts(api.Codes()...)
	case reflect.TypeFor[api.ServerState]():
		return texts(api.Stopped, api.Starting, api.Ready, api.Failed, api.Disabled)
	case reflect.TypeFor[api.CallState]():
		return texts(api.CallRunning, api.CallAsking, api.CallSucceeded, api.CallFailed, api.CallCancelled)
	}
	return nil
}

// typical gives examples of the types whose optional fields would otherwise
// crowd every answer that a viewer makes up.
func typical(t reflect.Type) *node {
	var example jsontext.Value
	switch t {
	case reflect.TypeFor[api.Metadata]():
		example = api.Marshal(api.Metadata{Timestamp: "2027-01-02T12:00:00.000Z", ExecutionTime: 3, TokensEstimate: 11, ResultSize: "small"})
	case reflect.TypeFor[api.Error]():
		example = api.Marshal(api.Errorf(api.ToolNotFound, "Tool 'ecoh' not found on server 'demo'").Near([]string{"echo"}))
	case reflect.TypeFor[api.Block]():
		example = api.Marshal(api.Block{Type: "text", Text: "hello"})
	case reflect.TypeFor[api.ToolResult]():
		example = api.Marshal(api.ToolResult{Content: []api.Block{{Type: "text", Text: "hello"}}})
	default:
		return nil
	}
	return array(parse(example))
}

// fields adds a struct's fields to an object's schema, and returns it.
func (d *document) fields(t reflect.Type, schema *node) *node {
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if option == "embed" {
			d.fields(field.Type, schema)
			continue
		}
		property := d.shape(field.Type)
		if values := field.Tag.Get("enum"); values != "" {
			property.set("enum", texts(strings.Split(values, ",")...))
		}
		if !strings.HasPrefix(option, "omit") {
			schema.add("required", text(name))
			if field.Type.Kind() == reflect.Pointer {
				property = orNull(property)
			}
		}
		schema.get("properties").set(name, property.describe(field.Tag.Get("doc")))
	}
	return schema
}

// success returns the envelope of an answer that holds data.
func (d *document) success(data *node) *node {
	return typed("object").set("required", texts("success", "data", "metadata")).set("properties", object().
		set("success", typed("boolean").set("const", boolean(true))).
		set("data", data).
		set("metadata", shapeOf[api.Metadata](d)))
}

// failure returns a reference to the envelope of every error.
func (d *document) failure() *node {
	const name = "Failure"
	if d.schemas.get(name) != nil {
		return refTo(name)
	}
	return d.define(name, typed("object").set("required", texts("success", "error")).set("properties", object().
		set("success", typed("boolean").set("const", boolean(false))).
		set("error", shapeOf[api.Error](d)).
		set("data", anyJSON().describe("Whatever there is to show: a tool's error result, a batch's report or a held call's questions.")).
		set("metadata", shapeOf[api.Metadata](d))))
}
