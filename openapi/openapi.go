// Package openapi describes the gateway and its servers' tools in OpenAPI, and
// serves the page that shows those documents.
//
// kin-openapi holds each document. Schemas are built beside it as JSON Schema
// 2020-12, and lowered in one place for the documents that are 3.0.
package openapi

import (
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
)

// Options says how a document is written.
type Options struct {
	V30 bool   // 3.0.3, with no cycle and short descriptions, rather than 3.1
	URL string // the gateway's absolute base URL
}

const (
	apiVersion   = "1.0.0" // of the REST API, which no build changes
	schemaPrefix = "#/components/schemas/"
	mediaJSON    = "application/json"

	// What GPT Actions take, in characters.
	maxOperationText = 300
	maxParameterText = 700
)

// document is a spec in the making.
type document struct {
	*openapi3.T
	v30     bool
	schemas *node          // the components, by name, in JSON Schema 2020-12
	taken   map[string]int // how often each name was asked for, in lower case
	lowered map[string]*lowered

	paths  *node // the path items that are written, in the order of their first operations
	sealed int   // how many of the components are written
	size   int   // the bytes of both
}

func newDocument(title, description string, o Options) *document {
	d := &document{v30: o.V30, paths: object(), schemas: object(), taken: map[string]int{}, lowered: map[string]*lowered{}}
	d.T = &openapi3.T{
		OpenAPI:  "3.1.0",
		Info:     &openapi3.Info{Title: title, Description: description, Version: apiVersion},
		Paths:    openapi3.NewPaths(),
		Security: openapi3.SecurityRequirements{{"bearer": {}}},
		Components: &openapi3.Components{
			Responses: openapi3.ResponseBodies{},
			SecuritySchemes: openapi3.SecuritySchemes{"bearer": {Value: &openapi3.SecurityScheme{
				Type: "http", Scheme: "bearer", Description: "The key that mcpgw key prints, or one from gateway.keys.",
			}}},
		},
	}
	if o.V30 {
		d.OpenAPI = "3.0.3"
	}
	if o.URL != "" {
		d.Servers = openapi3.Servers{{URL: strings.TrimSuffix(o.URL, "/")}}
	}
	return d
}

// reserve returns a component's name that is new even to a generator that
// ignores case.
func (d *document) reserve(name string) string {
	for {
		folded := strings.ToLower(name)
		if d.taken[folded]++; d.taken[folded] == 1 {
			return name
		}
		name += strconv.Itoa(d.taken[folded])
	}
}

// define adds a component and returns a reference to it.
func (d *document) define(name string, schema *node) *node {
	name = d.reserve(name)
	d.schemas.set(name, schema)
	return refTo(name)
}

func refTo(name string) *node { return object().set("$ref", text(schemaPrefix+name)) }

// refName returns the component that a schema refers to, or "".
func refName(schema *node) string { return strings.TrimPrefix(schema.get("$ref").str(), schemaPrefix) }

// schema hands a schema to kin-openapi, in the document's version.
func (d *document) schema(s *node) *openapi3.SchemaRef {
	if d.v30 {
		s, _ = d.lower(s)
	}
	return rawSchema(s)
}

// rawSchema passes keywords as extensions, which kin-openapi writes untouched.
func rawSchema(s *node) *openapi3.SchemaRef {
	if name := refName(s); name != "" && len(s.keys) == 1 {
		return &openapi3.SchemaRef{Ref: schemaPrefix + name}
	}
	keywords := make(map[string]any, len(s.keys))
	for key, value := range s.members() {
		keywords[key] = value
	}
	return &openapi3.SchemaRef{Value: &openapi3.Schema{Extensions: keywords}}
}

func (d *document) content(schema, example *node) openapi3.Content {
	m := &openapi3.MediaType{Schema: d.schema(schema)}
	if example != nil {
		m.Example = example
	}
	return openapi3.Content{mediaJSON: m}
}

func (d *document) response(description string, schema *node) *openapi3.ResponseRef {
	return &openapi3.ResponseRef{Value: &openapi3.Response{Description: &description, Content: d.content(schema, nil)}}
}

// operation adds an operation that has no parameters or responses yet.
func (d *document) operation(method, path, id, description string, readOnly bool) *openapi3.Operation {
	op := &openapi3.Operation{
		OperationID: id,
		Description: d.clip(description, maxOperationText),
		Responses:   openapi3.NewResponsesWithCapacity(2),
		Extensions:  map[string]any{"x-openai-isConsequential": !readOnly},
	}
	item := d.Paths.Value(path)
	if item == nil {
		item = &openapi3.PathItem{}
		d.Paths.Set(path, item)
		d.paths.set(path, object())
	}
	item.SetOperation(method, op)
	return op
}

// clip shortens a description to what the consumers of 3.0 take.
func (d *document) clip(s string, limit int) string {
	if !d.v30 {
		return s
	}
	return shorten(s, limit)
}

func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if runes := []rune(s); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return s
}

// seal turns the paths and components added so far into text, after which they
// can only be referred to. Text takes a fraction of the memory, and spares
// kin-openapi from encoding each part again at every level above it.
func (d *document) seal() {
	for path, item := range d.Paths.Map() {
		d.paths.set(path, d.written(path, marshal(item)))
	}
	d.Paths = openapi3.NewPaths()

	names, schemas := d.schemas.keys[d.sealed:], d.schemas.kids[d.sealed:]
	d.sealed = len(d.schemas.keys)
	for i, name := range names {
		if d.v30 {
			l := d.lowerComponent(name)
			l.schema = d.written(name, l.schema.appendTo(nil))
			schemas[i] = l.schema
		} else {
			schemas[i] = d.written(name, schemas[i].appendTo(nil))
		}
	}
}

func (d *document) written(name string, value []byte) *node {
	d.size += len(`"":,`) + len(name) + len(value)
	return &node{kind: verbatim, text: string(value)}
}

func (d *document) bytes() []byte {
	d.seal()
	frame := marshal(d.T)
	out := parse(frame)
	out.take("paths")
	components := out.take("components").set("schemas", when(len(d.schemas.keys) > 0, d.schemas))
	out.set("paths", d.paths).set("components", components) // the long parts come last
	const slack = 64
	return append(out.appendTo(make([]byte, 0, len(frame)+d.size+slack)), '\n')
}

func marshal(part json.Marshaler) []byte {
	out, err := part.MarshalJSON()
	if err != nil {
		panic(err) // every node is well-formed, so the fault is ours
	}
	return out
}
