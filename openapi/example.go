package openapi

import (
	"cmp"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// sample returns a small value that a converted schema accepts, or nil if it
// finds none. It holds only what is required, since people send it as it is,
// and no null, which shows no shape.
func (c *checker) sample(schema *node, depth int) *node {
	const deepest = 24
	if schema == nil {
		return text("string")
	}
	if depth > deepest || !c.spend(1) {
		return nil
	}
	if name := refName(schema); name != "" {
		return c.sample(c.d.schemas.get(name), depth+1)
	}
	fits := func(v *node) bool { return v != nil && !v.is('n') && c.fits(schema, v) }
	given := slices.Concat(schema.get("examples").list(), []*node{schema.get("default"), schema.get("const")}, schema.get("enum").list())
	if i := slices.IndexFunc(given, fits); i >= 0 {
		return given[i]
	}

	// A value may have to satisfy the schema's own keywords, every part of its
	// allOf and one branch of a union together.
	whole := c.merge(schema, schema.get("allOf").list()...)
	branches := slices.Concat(whole.get("oneOf").list(), whole.get("anyOf").list())
	whole.take("oneOf")
	whole.take("anyOf")
	if schema.get("allOf") != nil && branches == nil {
		branches = []*node{object()}
	}
	for _, branch := range branches {
		if v := c.sample(c.merge(whole, branch), depth+1); fits(v) {
			return v
		}
	}
	for _, t := range slices.Concat(types(schema), []*node{text(likelyType(schema))}) {
		if v := c.invent(t.text, schema, depth+1); fits(v) {
			return v
		}
	}
	return nil
}

// merge roughly combines schemas, to have something to invent a value from.
func (c *checker) merge(base *node, parts ...*node) *node {
	out := object()
	for i, s := range slices.Concat([]*node{base}, parts) {
		for key, v := range cmp.Or(c.d.schemas.get(refName(s)), s).members() {
			old := out.get(key)
			switch {
			case !c.spend(len(v.kids)) || i == 0 && key == "allOf":
			case old != nil && key == "required" && c.spend(len(old.kids)):
				out.set(key, array(slices.Concat(old.kids, v.kids)...))
			case old != nil && key == "properties" && c.spend(len(old.kids)):
				both := &node{kind: '{', keys: slices.Clone(old.keys), kids: slices.Clone(old.kids)}
				for name, property := range v.members() {
					both.set(name, property)
				}
				out.set(key, both)
			default:
				out.set(key, v)
			}
		}
	}
	return out
}

func likelyType(schema *node) string {
	if schema.get("properties") != nil || schema.get("required") != nil {
		return "object"
	}
	return "string"
}

func (c *checker) invent(typeName string, schema *node, depth int) *node {
	switch typeName {
	case "null":
		return nil
	case "boolean":
		return boolean(false)
	case "integer", "number":
		return inventNumber(schema, typeName == "integer")
	case "string":
		return c.inventText(schema)
	case "array":
		return c.inventArray(schema, depth)
	}
	out, properties := object(), schema.get("properties")
	for _, name := range schema.get("required").list() {
		property := cmp.Or(properties.get(name.text), when(schema.get("additionalProperties").is('{'), schema.get("additionalProperties")))
		v := c.sample(property, depth)
		if v == nil {
			return nil
		}
		out.set(name.text, v)
	}
	for name, property := range properties.members() {
		if float64(len(out.keys)) >= schema.get("minProperties").num() {
			break
		}
		out.set(name, c.sample(property, depth))
	}
	return out
}

func (c *checker) inventArray(schema *node, depth int) *node {
	const shallow, longest = 6, 32
	tuple, n := schema.get("prefixItems").list(), schema.get("minItems").num()
	if depth < shallow && schema.get("maxItems") == nil {
		n = max(n, 1, float64(len(tuple))) // an element shows the shape
	}
	out := array()
	for i := range int(min(n, longest)) {
		item := schema.get("items")
		if i < len(tuple) {
			item = tuple[i]
		}
		v := c.sample(item, depth)
		if v == nil {
			break
		}
		out.kids = append(out.kids, v)
	}
	return out
}

func inventNumber(schema *node, whole bool) *node {
	low, high := math.Inf(-1), math.Inf(1)
	if v := cmp.Or(schema.get("exclusiveMinimum"), schema.get("minimum")); v != nil {
		low = v.num()
	}
	if v := cmp.Or(schema.get("exclusiveMaximum"), schema.get("maximum")); v != nil {
		high = v.num()
	}
	step := cmp.Or(schema.get("multipleOf").num(), 1)
	for _, n := range []float64{step, (math.Floor(low/step) + 1) * step, (math.Ceil(high/step) - 1) * step, low/2 + high/2} {
		if low < n && n < high && (!whole || n == math.Trunc(n)) {
			return number(n)
		}
	}
	return cmp.Or(schema.get("minimum"), schema.get("maximum"))
}

func (c *checker) inventText(schema *node) *node {
	const longest = 256
	s := "string"
	switch schema.get("format").str() {
	case "date":
		s = "2030-01-31"
	case "date-time":
		s = "2030-01-31T12:00:00Z"
	case "time":
		s = "12:00:00Z"
	case "duration":
		s = "PT1M"
	case "uri", "url", "uri-reference":
		s = "https://example.com"
	case "email":
		s = "user@example.com"
	case "hostname":
		s = "example.com"
	case "ipv4":
		s = "192.0.2.1"
	case "ipv6":
		s = "2001:db8::1"
	case "uuid", "uuid4":
		s = "00000000-0000-4000-8000-000000000000"
	}
	if pattern := schema.get("pattern").str(); !c.matches(pattern, s) {
		re, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil || !c.spend(unrolled(re)) {
			return nil
		}
		s = spell(re)
	}
	if missing := int(min(schema.get("minLength").num(), longest)) - utf8.RuneCountInString(s); missing > 0 {
		last, _ := utf8.DecodeLastRuneInString("x" + s)
		s += strings.Repeat(string(last), missing)
	}
	if limit := schema.get("maxLength"); limit != nil && limit.num() < float64(utf8.RuneCountInString(s)) {
		s = string([]rune(s)[:int(limit.num())])
	}
	return when(c.spend(len(s)), text(s))
}

// spell returns a short string that re is likely to match.
func spell(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		for _, r := range "a1A" {
			for span := range slices.Chunk(re.Rune, 2) {
				if span[0] <= r && r <= span[1] {
					return string(r)
				}
			}
		}
		return string(re.Rune[:min(1, len(re.Rune))])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return spell(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(spell(re.Sub[0]), re.Min)
	case syntax.OpConcat:
		var s strings.Builder
		for _, sub := range re.Sub {
			s.WriteString(spell(sub))
		}
		return s.String()
	}
	return ""
}
