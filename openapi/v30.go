package openapi

import (
	"cmp"
	"regexp/syntax"
	"slices"

	"mcpgw/api/schema"
)

// downgraded is the state of a component that is being rewritten for OpenAPI 3.0.
type downgraded struct {
	done     bool // until then, a reference to the component closes a cycle
	loosened bool // it accepts more than the original
}

// downgradeComponent rewrites a component for OpenAPI 3.0, once.
func (d *document) downgradeComponent(name string) downgraded {
	if _, begun := d.downgraded[name]; !begun {
		d.downgraded[name] = downgraded{}
		before := d.loosenings
		d.schemas.Set(name, d.downgrade(d.schemas.Get(name)))
		d.downgraded[name] = downgraded{done: true, loosened: d.loosenings > before}
	}
	return d.downgraded[name]
}

// downgrade rewrites a 2020-12 schema for OpenAPI 3.0. It leaves out what 3.0
// cannot say, and counts that in d.loosenings. The result never accepts less,
// so a "not" over a loosened schema is left out, and such a oneOf becomes anyOf.
func (d *document) downgrade(in *schema.Node) *schema.Node {
	out := schema.Object()
	for key, v := range in.Members() {
		d.downgradeKeyword(in, out, key, v)
	}
	downgradeType(in, out)
	d.downgradeUnion("anyOf", in, out)
	d.downgradeUnion("oneOf", in, out)

	name := refName(in) // only annotations stand beside a reference
	if name == "" {
		return out
	}
	target := d.downgradeComponent(name)
	d.loosenIf(target.loosened || !target.done)
	switch {
	case !target.done: // the reference closes a cycle, so only its target's type stays
		downgradeType(d.schemas.Get(name), out)
		return out.Describe(cmp.Or(out.Get("description").Text(), "Recursive: the same shape as "+name+"."))
	case len(out.Keys()) == 0:
		return refTo(name)
	default:
		return out.Append("allOf", refTo(name))
	}
}

func (d *document) loosenIf(loosened bool) {
	if loosened {
		d.loosenings++
	}
}

// downgradeKeyword adds to out the 3.0 form of one keyword of in, if it has one.
func (d *document) downgradeKeyword(in, out *schema.Node, key string, v *schema.Node) {
	switch key {
	case "title", "format", "deprecated", "default", "x-default", "required", "enum", "multipleOf", "minimum", "maximum",
		"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties":
		out.Set(key, cmp.Or(out.Get(key), v)) // a const or an exclusive bound may have set it
	case "const":
		d.loosenIf(in.Get("enum") != nil)
		out.Set("enum", schema.Array(v))
	case "exclusiveMinimum":
		d.loosenIf(in.Get("minimum") != nil)
		out.Set("minimum", v).Set(key, schema.Bool(true))
	case "exclusiveMaximum":
		d.loosenIf(in.Get("maximum") != nil)
		out.Set("maximum", v).Set(key, schema.Bool(true))
	case "description":
		out.Describe(shorten(v.Text(), maxParameterText))
	case "pattern":
		// Go's generators and validators refuse a document over one lookahead.
		if _, err := syntax.Parse(v.Text(), syntax.Perl); err != nil {
			key = "x-pattern"
			d.loosenings++
		}
		out.Set(key, v)
	case "properties":
		properties := schema.Object()
		for name, s := range v.Members() {
			properties.Set(name, d.downgrade(s))
		}
		out.Set(key, properties)
	case "additionalProperties":
		if v.Is('{') {
			v = d.downgrade(v)
		}
		out.Set(key, when(in.Get("patternProperties") == nil, v))
	case "items":
		out.Set(key, when(in.Get("prefixItems") == nil, d.downgrade(v)))
	case "prefixItems":
		d.loosenings++
		tuple, limit := v.Items(), in.Get("maxItems")
		mixed := slices.ContainsFunc(tuple, func(s *schema.Node) bool { return s.String() != tuple[0].String() })
		if !mixed && limit != nil && limit.Float() <= float64(len(tuple)) { // as for a pair of coordinates
			out.Set("items", d.downgrade(tuple[0]))
		}
	case "allOf":
		for _, s := range v.Items() {
			out.Append(key, d.downgrade(s))
		}
	case "not":
		before := d.loosenings
		negated := d.downgrade(v)
		d.loosenIf(looksEmpty(negated))
		out.Set(key, when(d.loosenings == before, negated))
	case "$ref", "type", "anyOf", "oneOf": // downgrade writes these
	case "examples", "contentMediaType", "contentEncoding": // these refuse nothing
	default:
		d.loosenings++
	}
}

// looksEmpty reports whether s has only descriptions and subschemas that look
// empty. kin-openapi takes such a schema to accept everything, which is wrong
// for {"not":{}} and for a oneOf with two empty branches.
func looksEmpty(s *schema.Node) bool {
	for _, sub := range s.Subschemas() {
		if sub.Is('f') || !looksEmpty(sub) {
			return false
		}
	}
	return hasOnlyAnnotationsAnd(s, "allOf", "anyOf", "oneOf", "properties", "items", "additionalProperties")
}

// downgradeType turns a list of types into nullable and a union.
func downgradeType(in, out *schema.Node) {
	types := slices.DeleteFunc(slices.Clone(in.Types()), func(t *schema.Node) bool { return t.Text() == "null" })
	nullByEnum := len(types) == 0 && slices.ContainsFunc(out.Get("enum").Items(), isNull)
	nullable := when(hasType(in, "null") || nullByEnum, schema.Bool(true))
	setType := func(s, t *schema.Node) *schema.Node {
		if t.Text() == "array" { // 3.0 requires items beside this type
			s.Set("items", cmp.Or(out.Take("items"), schema.Object()))
		}
		return s.Set("type", t)
	}
	switch {
	case len(types) == 1:
		setType(out, types[0])
	case len(types) > 1:
		for _, t := range types {
			out.Append("anyOf", setType(schema.Object(), t).Set("nullable", nullable))
		}
	case hasType(in, "null"): // 3.0 has no such type
		out.Set("enum", schema.Array(schema.Null()))
	}
	out.Set("nullable", nullable)
}

// downgradeUnion adds the anyOf or oneOf of in to out. Its branch for null becomes
// nullable, so that an optional string is a string again.
func (d *document) downgradeUnion(key string, in, out *schema.Node) {
	before := d.loosenings
	branches, nullable := withoutNullBranch(in.Get(key).Items())
	if nullable {
		d.loosenings++
		out.Set("nullable", schema.Bool(true))
	}
	for i, branch := range branches {
		branches[i] = d.downgrade(branch)
	}
	if d.loosenings > before {
		key = "anyOf" // loosened branches may overlap
	}
	switch {
	case len(branches) == 0: // in has no such union
	case len(branches) == 1:
		addOnlyBranch(out, branches[0], nullable)
	case out.Get(key) != nil: // a list of types or the other union has taken the keyword
		out.Append("allOf", schema.Object().Set(key, schema.Array(branches...)))
	default:
		out.Set(key, schema.Array(branches...))
	}
}

// withoutNullBranch returns a copy of a union's branches without the first one of type
// null, and reports whether it left one out. It never leaves out the only branch.
func withoutNullBranch(branches []*schema.Node) (rest []*schema.Node, found bool) {
	i := slices.IndexFunc(branches, func(branch *schema.Node) bool { return branch.Get("type").Text() == "null" })
	if i < 0 || len(branches) == 1 {
		return slices.Clone(branches), false
	}
	return slices.Concat(branches[:i], branches[i+1:]), true
}

// addOnlyBranch adds to out a union that has one branch left. The branch's keywords
// become those of out, unless it is a reference or out has constraints of its own.
func addOnlyBranch(out, branch *schema.Node, nullable bool) {
	if refName(branch) != "" || !hasOnlyAnnotationsAnd(out, "nullable") {
		out.Append("allOf", branch)
		return
	}
	for key, v := range branch.Members() {
		if key == "enum" && nullable && !slices.ContainsFunc(v.Items(), isNull) {
			v = schema.Array(append(slices.Clone(v.Items()), schema.Null())...) // nullable does not widen an enum
		}
		out.Set(key, cmp.Or(out.Get(key), v))
	}
}

// hasOnlyAnnotationsAnd reports whether a 3.0 schema has no keywords but those given
// and those that refuse nothing.
func hasOnlyAnnotationsAnd(s *schema.Node, keywords ...string) bool {
	return hasOnly(s, append(keywords, "title", "description", "default", "x-default", "deprecated")...)
}

func isNull(v *schema.Node) bool { return v.Is('n') }
