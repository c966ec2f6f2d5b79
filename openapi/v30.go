package openapi

import (
	"cmp"
	"slices"
)

// lowered is a component in the dialect of OpenAPI 3.0.
type lowered struct {
	schema *node // nil while it is being lowered
	loose  bool
}

func (d *document) lowerComponent(name string) *lowered {
	l := d.lowered[name]
	if l == nil {
		l = &lowered{}
		d.lowered[name] = l
		l.schema, l.loose = d.lower(d.schemas.get(name))
	}
	return l
}

// lower rewrites a 2020-12 schema for OpenAPI 3.0. What 3.0 cannot say, a cycle
// included, it leaves to the gateway's own check, and then reports that the
// result is looser.
func (d *document) lower(in *node) (out *node, loose bool) {
	out = object()
	sub := func(s *node) *node {
		s, l := d.lower(s)
		loose = loose || l
		return s
	}
	for key, v := range in.members() {
		switch key {
		case "title", "format", "deprecated", "nullable", "default", "x-default", "required", "enum", "multipleOf", "minimum", "maximum",
			"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties":
			out.set(key, v)
		case "description":
			out.describe(shorten(v.text, maxParameterText))
		case "pattern":
			// Go's generators and validators refuse a document over one lookahead.
			if !isRE2(v.text) {
				key, loose = "x-pattern", true
			}
			out.set(key, v)
		case "properties":
			properties := object()
			for name, s := range v.members() {
				properties.set(name, sub(s))
			}
			out.set(key, properties)
		case "additionalProperties":
			if v.is('{') {
				v = sub(v)
			}
			out.set(key, when(in.get("patternProperties") == nil, v))
		case "items":
			out.set(key, when(in.get("prefixItems") == nil, sub(v)))
		case "allOf":
			for _, s := range v.kids {
				out.add(key, sub(s))
			}
		case "not":
			// The negation of a looser schema would be stricter.
			s, l := d.lower(v)
			l = l || len(s.keys) == 0 // and some read {"not":{}} as {}
			out.set(key, when(!l, s))
			loose = loose || l
		case "$ref", "type", "anyOf", "oneOf", "const", "exclusiveMinimum", "exclusiveMaximum": // below
		case "examples", "contentMediaType", "contentEncoding":
		default:
			loose = true
		}
	}
	if v := in.get("const"); v != nil {
		loose = loose || out.get("enum") != nil
		out.set("enum", array(v))
	}
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if v := in.get(bound[0]); v != nil {
			loose = loose || out.get(bound[1]) != nil
			out.set(bound[1], v).set(bound[0], boolean(true))
		}
	}
	if tuple := in.get("prefixItems").list(); tuple != nil && in.get("maxItems") != nil && in.get("maxItems").num() <= float64(len(tuple)) {
		if !slices.ContainsFunc(tuple, func(s *node) bool { return !s.equal(tuple[0]) }) {
			out.set("items", sub(tuple[0])) // a point, say
		}
	}
	lowerType(in, out)
	for _, key := range []string{"anyOf", "oneOf"} {
		loose = d.lowerUnion(key, in.get(key).list(), out) || loose
	}
	if name := refName(in); name != "" {
		return d.lowerRef(name, out)
	}
	return out, loose
}

// lowerRef completes a reference, beside which there are only annotations.
func (d *document) lowerRef(name string, out *node) (_ *node, loose bool) {
	target := d.lowerComponent(name)
	switch {
	case target.schema == nil:
		lowerType(d.schemas.get(name), out)
		return out.describe(cmp.Or(out.get("description").str(), "Recursive: the same shape as "+name+".")), true
	case len(out.keys) == 0:
		return refTo(name), target.loose
	}
	return out.add("allOf", refTo(name)), target.loose
}

// lowerType turns a list of types into nullable and a union.
func lowerType(in, out *node) {
	list := slices.DeleteFunc(slices.Clone(types(in)), func(t *node) bool { return t.text == "null" })
	listsNull := len(list) == 0 && slices.ContainsFunc(out.get("enum").list(), null().equal)
	nullable := when(hasType(in, "null") || listsNull, boolean(true))
	complete := func(s, t *node) *node {
		if t.text == "array" {
			s.set("items", cmp.Or(out.take("items"), object()))
		}
		return s.set("type", t).set("nullable", nullable)
	}
	switch {
	case len(list) == 1:
		complete(out, list[0])
	case len(list) > 1:
		for _, t := range list {
			out.add("anyOf", complete(object(), t))
		}
	case hasType(in, "null"):
		out.set("enum", array(null()))
	}
	out.set("nullable", nullable)
}

// lowerUnion adds an anyOf or oneOf to out. Its branch for null becomes nullable,
// so that an optional string is a string again.
func (d *document) lowerUnion(key string, branches []*node, out *node) (loose bool) {
	var rest []*node
	nullable := false
	for _, branch := range branches {
		if len(branches) > 1 && !nullable && branch.get("type").str() == "null" {
			nullable, loose = true, true
			out.set("nullable", boolean(true))
			continue
		}
		s, l := d.lower(branch)
		rest, loose = append(rest, s), loose || l
	}
	if loose {
		key = "anyOf" // looser branches may overlap
	}
	switch {
	case len(rest) == 1 && refName(rest[0]) == "" && !slices.ContainsFunc(out.keys, constrainsBesideUnion):
		for key, v := range rest[0].members() {
			if key == "enum" && nullable && !slices.ContainsFunc(v.kids, null().equal) {
				v = array(append(slices.Clone(v.kids), null())...)
			}
			out.set(key, cmp.Or(out.get(key), v))
		}
	case len(rest) == 1:
		out.add("allOf", rest[0])
	case len(rest) > 1 && out.get(key) != nil:
		out.add("allOf", object().set(key, array(rest...)))
	case len(rest) > 1:
		out.set(key, array(rest...))
	}
	return loose
}

func constrainsBesideUnion(key string) bool {
	return !slices.Contains([]string{"title", "description", "default", "x-default", "deprecated", "nullable"}, key)
}

// flatten returns a tool's arguments without the root oneOf, anyOf or allOf that
// model APIs refuse. The properties of the branches become its own.
func (d *document) flatten(args *node) *node {
	combinators := []string{"allOf", "anyOf", "oneOf"}
	if !slices.ContainsFunc(args.keys, func(key string) bool { return slices.Contains(combinators, key) }) {
		return args
	}
	always, sometimes, required, seen := object(), object(), array(), map[*node]bool{}
	var gather func(s *node, certain bool)
	gather = func(s *node, certain bool) {
		if s == nil || seen[s] {
			return
		}
		seen[s] = true
		for name, property := range s.get("properties").members() {
			if certain {
				always.set(name, cmp.Or(always.get(name), property))
			} else {
				sometimes.add(name, property)
			}
		}
		if certain {
			required.kids = append(required.kids, s.get("required").list()...)
		}
		gather(d.schemas.get(refName(s)), certain)
		for _, key := range combinators {
			for _, branch := range s.get(key).list() {
				gather(branch, certain && key == "allOf")
			}
		}
	}
	gather(args, true)
	for name, choices := range sometimes.members() {
		always.set(name, cmp.Or(always.get(name), object().set("anyOf", choices)))
	}
	return typed("object").set("description", args.get("description")).set("properties", always).set("required", names(required))
}
