package openapi

import (
	"cmp"
	"slices"

	"mcpgw/api/schema"
)

var combinators = []string{"allOf", "anyOf", "oneOf"}

// flatten returns a tool's arguments without the root oneOf, anyOf or allOf that
// model APIs refuse. The properties of the branches become its own.
func flatten(args *schema.Node) *schema.Node {
	if !slices.ContainsFunc(args.Keys(), func(key string) bool { return slices.Contains(combinators, key) }) {
		return args
	}
	// A property is certain if it is not under an anyOf or a oneOf.
	always, sometimes, required, seen := schema.Object(), schema.Object(), schema.Object(), map[*schema.Node]bool{}
	var gather func(s *schema.Node, certain bool)
	gather = func(s *schema.Node, certain bool) {
		if s == nil || seen[s] {
			return
		}
		seen[s] = true
		for name, property := range s.Get("properties").Members() {
			if certain {
				always.Set(name, cmp.Or(always.Get(name), property))
			} else {
				sometimes.Append(name, property)
			}
		}
		if certain {
			for _, name := range s.Get("required").Items() {
				required.Set(name.Text(), name)
			}
		}
		gather(s.Get("$ref").Target(), certain)
		for _, key := range combinators {
			for _, branch := range s.Get(key).Items() {
				gather(branch, certain && key == "allOf")
			}
		}
	}
	gather(args, true)
	for name, choices := range sometimes.Members() {
		always.Set(name, cmp.Or(always.Get(name), schema.Object().Set("anyOf", choices)))
	}
	return schema.OfType("object").Set("description", args.Get("description")).Set("properties", always).
		Set("required", when(len(required.Keys()) > 0, stringArray(required.Keys()...)))
}
