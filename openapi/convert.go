package openapi

import (
	"math"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// converter rewrites one schema that a server wrote, in any draft, as a 2020-12
// schema that accepts the same values and refers only to components. It leaves
// out the keywords that are malformed or unknown.
type converter struct {
	d           *document
	check       *checker
	root        *node
	name        string // the prefix of its components
	tracksItems bool   // it uses unevaluatedItems, so an added "items" would change its meaning

	old      bool // draft-07 or earlier
	refs     *refIndex
	hoisted  map[*node]string // the component made of each target of a $ref
	queue    []*node          // those targets, in order
	defaults []*node          // the converted schemas that have a default
}

// maxTargets bounds a chain of references, which every reader follows by recursion.
const maxTargets = 1000

// arguments converts an input schema, into an object with properties of its own.
func (c *converter) arguments() *node {
	const maxHops = 8
	body := c.root
	for range maxHops {
		target, _ := c.resolve(body)
		// MCP has every root say that it is an object.
		if target == nil || slices.ContainsFunc(body.keys, func(key string) bool { return key != "type" && constrainsBesideRef(key) }) {
			break
		}
		body = target
	}
	body.take("nullable") // arguments are never null
	out := c.run(body)
	out.take("default") // it may not be an object
	if refName(out) != "" {
		out.add("allOf", object().set("$ref", out.take("$ref")))
	}
	if out.get("properties") == nil {
		out.set("properties", object())
	}
	return out.set("type", text("object"))
}

func constrainsBesideRef(key string) bool {
	return !slices.Contains([]string{"$ref", "$schema", "$id", "$defs", "definitions", "title", "description"}, key)
}

// run converts a schema within the root, and all that it refers to.
func (c *converter) run(schema *node) *node {
	c.old = strings.Contains(c.root.get("$schema").str(), "/draft-0")
	c.hoisted = map[*node]string{}
	out := c.schema(schema)
	for done := 0; done < len(c.queue); { // converting one target may queue more
		target := c.queue[done]
		c.d.schemas.set(c.hoisted[target], c.schema(target))
		done++
	}
	visits := map[string]bool{}
	for _, target := range c.queue {
		c.d.cutLoops(refTo(c.hoisted[target]), visits)
	}
	// Validators refuse a whole document over one default that its schema rejects.
	for _, s := range c.defaults {
		if !c.check.fits(s, s.get("default")) {
			s.set("x-default", s.take("default"))
		}
	}
	return out
}

func (c *converter) schema(in *node) *node {
	out := c.keywords(in)
	// Rust's SDK marks an option as OpenAPI 3.0 does, and the gateway honours that.
	if in.get("nullable").is('t') && !in.get("const").is('n') {
		value := out
		out = orNull(value)
		for _, key := range []string{"title", "description", "deprecated", "default", "examples"} {
			out.set(key, value.take(key))
		}
	}
	if out.get("default") != nil {
		c.defaults = append(c.defaults, out)
	}
	return out
}

// keywords converts all that a schema says, but for nullable.
func (c *converter) keywords(in *node) *node {
	out := object()
	if in.is('f') {
		return out.set("not", object())
	}
	overridden := c.old && in.get("$ref") != nil
	for key, value := range in.members() {
		if v := annotation(key, value); v != nil {
			out.set(key, v)
		} else if !overridden && (!c.old || !isNewKeyword(key)) {
			out.set(key, c.assertion(key, value))
		}
	}
	if !overridden {
		c.modernize(in, out)
	}
	if example := in.get("example"); example != nil && !example.holds(unfit) {
		out.add("examples", example)
	}
	if hasType(out, "number") && !hasType(out, "string") && out.get("format").str() != "float" {
		out.set("format", text("double")) // or generators round it to 32 bits
	}
	if hasType(out, "array") && out.get("items") == nil && !c.tracksItems {
		out.set("items", object()) // model APIs insist on it
	}
	if target, hint := c.resolve(in); target != nil && (len(c.queue) < maxTargets || c.hoisted[target] != "") {
		ref := refTo(c.hoist(target, hint))
		// Many consumers still ignore whatever stands beside a $ref.
		if slices.ContainsFunc(out.keys, constrainsBesideRef) {
			return out.add("allOf", ref)
		}
		out.set("$ref", ref.get("$ref"))
	}
	return out
}

func (c *converter) hoist(target *node, hint string) string {
	const maxHint = 40
	if c.hoisted[target] == "" {
		hint = pascal(hint)
		c.hoisted[target] = c.d.reserve(c.name + hint[:min(len(hint), maxHint)])
		c.queue = append(c.queue, target)
	}
	return c.hoisted[target]
}

// annotation returns the value of a well-formed keyword that rejects nothing.
// readOnly and writeOnly are not among them, since in OpenAPI they do.
func annotation(key string, v *node) *node {
	switch key {
	case "title", "description", "contentMediaType", "contentEncoding":
		return when(v.is('"'), v)
	case "format":
		// To pydantic "binary" is plain text. Generators take it for a file, and encode it.
		return when(v.is('"') && v.text != "binary", v)
	case "deprecated":
		return when(v.isBool(), v)
	case "default":
		return when(!v.holds(unfit), v)
	case "examples":
		return when(v.is('[') && !v.holds(unfit), array(slices.Clone(v.kids)...))
	}
	return nil
}

func when(ok bool, v *node) *node {
	if !ok {
		return nil
	}
	return v
}

func isNewKeyword(key string) bool {
	switch key {
	case "prefixItems", "unevaluatedItems", "unevaluatedProperties", "dependentRequired", "dependentSchemas", "minContains", "maxContains":
		return true
	}
	return false
}

// assertion converts a well-formed keyword that constrains values.
func (c *converter) assertion(key string, v *node) *node {
	switch key {
	case "type":
		return typeKeyword(v)
	case "const":
		return when(!v.holds(unfit), v)
	case "enum":
		return when(len(v.list()) > 0 && !v.holds(unfit), v)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return when(v.is('0'), v)
	case "multipleOf":
		return when(v.num() > 0, v)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		n := v.num()
		return when(v.is('0') && n >= 0 && n < 1<<53 && n == math.Trunc(n), number(math.Abs(n)))
	case "uniqueItems":
		return when(v.isBool(), v)
	case "pattern":
		return when(v.is('"') && isPattern(v.text), v)
	case "required":
		return names(v)
	case "additionalProperties", "unevaluatedProperties", "unevaluatedItems":
		if v.isBool() {
			return v
		}
		return c.subschema(v)
	case "items", "contains", "propertyNames", "not", "if", "then", "else":
		return c.subschema(v)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		out := array()
		for _, s := range v.list() {
			out.kids = append(out.kids, c.schema(s))
		}
		return when(len(out.kids) > 0, out)
	case "properties", "patternProperties", "dependentSchemas", "dependentRequired":
		out := object()
		for name, s := range v.members() {
			if key == "dependentRequired" {
				out.set(name, names(s))
			} else if key != "patternProperties" || isPattern(name) {
				out.set(name, c.schema(s))
			}
		}
		return when(v.is('{'), out)
	}
	return nil
}

func (c *converter) subschema(v *node) *node {
	if !v.is('{') && !v.isBool() {
		return nil
	}
	return c.schema(v)
}

// modernize adds to out what in says with the keywords of earlier drafts.
func (c *converter) modernize(in, out *node) {
	if tuple := in.get("items"); tuple.is('[') {
		out.set("prefixItems", c.assertion("prefixItems", tuple)).set("items", c.subschema(in.get("additionalItems")))
	}
	if in.get("exclusiveMinimum").is('t') {
		out.set("exclusiveMinimum", out.take("minimum"))
	}
	if in.get("exclusiveMaximum").is('t') {
		out.set("exclusiveMaximum", out.take("maximum"))
	}
	if dependencies := in.get("dependencies"); dependencies.is('{') {
		required, schemas := object(), object()
		for name, v := range dependencies.members() {
			required.set(name, names(v))
			schemas.set(name, c.subschema(v))
		}
		split := object().set("dependentRequired", when(len(required.keys) > 0, required)).set("dependentSchemas", when(len(schemas.keys) > 0, schemas))
		out.add("allOf", split)
	}
}

func typeKeyword(v *node) *node {
	list := names(v)
	if v.is('"') {
		list = array(v)
	}
	for _, t := range list.list() {
		if !slices.Contains([]string{"null", "boolean", "integer", "number", "string", "array", "object"}, t.text) {
			return nil
		}
	}
	if len(list.list()) == 1 {
		return list.kids[0]
	}
	return list
}

// types returns the names in a converted schema's type.
func types(schema *node) []*node {
	if t := schema.get("type"); t.is('"') {
		return []*node{t}
	}
	return schema.get("type").list()
}

func hasType(schema *node, name string) bool {
	return slices.ContainsFunc(types(schema), func(t *node) bool { return t.text == name })
}

// names returns the distinct strings of an array, or nil if there are none.
func names(v *node) *node {
	set := object()
	for _, name := range v.list() {
		if name.is('"') {
			set.set(name.text, name)
		}
	}
	return when(len(set.kids) > 0, array(set.kids...))
}

// isPattern reports whether s is a regular expression, of Go's or ECMAScript's.
func isPattern(s string) bool {
	if isRE2(s) {
		return true
	}
	_, err := regexp2.Compile(s, regexp2.ECMAScript)
	return err == nil
}

func isRE2(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	return err == nil
}
