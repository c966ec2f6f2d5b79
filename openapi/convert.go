package openapi

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api/schema"
)

// A converter fits one schema that a server wrote into a spec. It normalizes the
// schema, makes a component of each target of a reference, and then works around
// the faults of OpenAPI's consumers.
type converter struct {
	d          *document
	verifier   *schema.Verifier
	prefix     string // of the names of its components
	keepsItems bool   // the schema uses unevaluatedItems, so an added "items" would change its meaning

	names    map[*schema.Node]string // the component that each target has become
	targets  []*schema.Node          // those targets, in order
	defaults []*schema.Node          // the schemas that have a default
}

// arguments converts an input schema into an object with properties of its own.
func (c *converter) arguments(root *schema.Node) *schema.Node {
	const maxHops = 8
	root.Take("nullable") // arguments are never null
	body, _ := schema.Normalize(root)
	for range maxHops {
		// MCP has every root say that it is an object, so a type beside the reference adds nothing.
		target := body.Get("$ref").Target()
		if target == nil || !hasOnly(body, "$ref", "type", "title", "description") {
			break
		}
		body = target
	}
	args := schema.Object().SetAll(body) // a copy, since body may also become a component
	args.Take("default")                 // it may not be an object
	c.convert(args)
	if ref := args.Take("$ref"); ref != nil {
		args.Append("allOf", schema.Object().Set("$ref", ref))
	}
	return args.Set("properties", cmp.Or(args.Get("properties"), schema.Object())).Set("type", schema.String("object"))
}

// convert changes a normal schema in place, with all that it refers to, and returns it.
func (c *converter) convert(normal *schema.Node) *schema.Node {
	c.names = map[*schema.Node]string{}
	c.adapt(normal)
	for done := 0; done < len(c.targets); { // one target may add more
		target := c.targets[done]
		done++
		c.adapt(target)
		c.d.schemas.Set(c.names[target], target)
	}
	visiting := map[*schema.Node]bool{}
	for _, target := range c.targets {
		cutLoops(target, visiting)
	}
	// Validators refuse a whole document over one default that its schema rejects.
	for _, s := range c.defaults {
		if v := s.Get("default"); v != nil && !isValid(c.verifier, s, v) {
			s.Set("x-default", s.Take("default"))
		}
	}
	return normal
}

func (c *converter) adapt(s *schema.Node) {
	for _, sub := range s.Subschemas() {
		c.adapt(sub)
	}
	if s.Get("format").Text() == "binary" {
		s.Take("format") // to pydantic it is plain text, but generators take it for a file
	}
	if len(s.Get("enum").Items()) == 0 {
		s.Take("enum") // validators of specs refuse an empty one
	}
	if hasType(s, "number") && !hasType(s, "string") && s.Get("format").Text() != "float" {
		s.Set("format", schema.String("double")) // or generators round it to 32 bits
	}
	if hasType(s, "array") && s.Get("items") == nil && !c.keepsItems {
		s.Set("items", schema.Object()) // model APIs insist on it
	}
	if s.Get("default") != nil {
		c.defaults = append(c.defaults, s)
	}
	// A dynamic reference is static in a schema that is a single resource.
	if ref := cmp.Or(s.Take("$ref"), s.Take("$dynamicRef")); ref != nil {
		ref = schema.Reference(schemaPrefix+c.componentFor(ref), ref.Target())
		if hasOnly(s, "title", "description") {
			s.Set("$ref", ref)
		} else { // many consumers still ignore whatever stands beside a $ref
			s.Append("allOf", schema.Object().Set("$ref", ref))
		}
	}
}

// componentFor returns the name of the component that a reference leads to. A
// new one is named after the last part of the reference.
func (c *converter) componentFor(ref *schema.Node) string {
	const maxSuffix = 40
	target := ref.Target()
	if c.names[target] == "" {
		suffix := "Node"
		if _, fragment, _ := strings.Cut(ref.Text(), "#"); fragment != "" {
			fragment, _ = url.PathUnescape(fragment)
			suffix = cmp.Or(pascal(jsontext.Pointer(fragment).LastToken()), "Part")
		}
		c.names[target] = c.d.reserve(c.prefix + suffix[:min(len(suffix), maxSuffix)])
		c.targets = append(c.targets, target)
	}
	return c.names[target]
}

// cutLoops removes each reference that leads back to itself without stepping
// into the value, as {"$ref":"#"} does. It means nothing, and hangs consumers.
// A schema is true in visiting while it is being visited, and false afterwards.
func cutLoops(s *schema.Node, visiting map[*schema.Node]bool) {
	if _, seen := visiting[s]; seen {
		return
	}
	visiting[s] = true
	if target := s.Get("$ref").Target(); visiting[target] {
		s.Take("$ref")
	} else if target != nil {
		cutLoops(target, visiting)
	}
	for key, sub := range s.Subschemas() {
		switch key {
		case "not", "if", "then", "else", "allOf", "anyOf", "oneOf", "dependentSchemas":
			cutLoops(sub, visiting)
		}
	}
	visiting[s] = false
}

// hasOnly reports whether s has no keywords but those given.
func hasOnly(s *schema.Node, keywords ...string) bool {
	return !slices.ContainsFunc(s.Keys(), func(key string) bool { return !slices.Contains(keywords, key) })
}

func hasType(s *schema.Node, name string) bool {
	return slices.ContainsFunc(s.Types(), func(t *schema.Node) bool { return t.Text() == name })
}
