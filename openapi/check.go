package openapi

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"time"
	"unicode/utf8"
)

// checker vouches for defaults and examples. Compiling every schema for a full
// validator would cost several times the rest of a spec, and here doubt is
// cheap: a value that it cannot vouch for is not offered.
type checker struct {
	d        *document
	steps    int // what is left of the work that one tool may cause
	depth    int
	doubt    bool
	patterns map[string]*regexp.Regexp
}

func newChecker(d *document, definitionSize int) *checker {
	return &checker{d: d, steps: 50_000 + 20*definitionSize, patterns: map[string]*regexp.Regexp{}}
}

// fits reports whether a converted schema certainly accepts v.
func (c *checker) fits(schema, v *node) bool {
	// Some validators refuse a nested null wherever a schema is silent on it.
	c.doubt = !v.is('n') && v.holds('n')
	return c.accepts(schema, v) && !c.doubt
}

// spend reports whether n more steps are allowed.
func (c *checker) spend(n int) bool {
	c.steps -= n
	return c.steps >= 0 || c.unsure()
}

func (c *checker) unsure() bool {
	c.doubt = true
	return false
}

func (c *checker) accepts(schema, v *node) bool {
	if schema.is('f') || !c.spend(1) {
		return false
	}
	if c.depth > maxDepth {
		return c.unsure()
	}
	c.depth++
	defer func() { c.depth-- }()
	for key, k := range schema.members() {
		if !c.spend(len(k.kids)) || !c.satisfies(schema, key, k, v) {
			return false
		}
	}
	return true
}

// satisfies checks v against the keyword key of schema, whose value is k.
func (c *checker) satisfies(schema *node, key string, k, v *node) bool {
	matches := func() (n int) {
		for _, s := range k.kids {
			if c.accepts(s, v) {
				n++
			}
		}
		return n
	}
	switch key {
	case "$ref":
		return c.accepts(c.d.schemas.get(refName(schema)), v)
	case "type":
		return hasType(schema, typeName(v)) || isWhole(v) && hasType(schema, "integer")
	case "const":
		return k.equal(v)
	case "enum":
		return slices.ContainsFunc(k.kids, v.equal)
	case "allOf":
		return matches() == len(k.kids)
	case "anyOf":
		return matches() > 0
	case "oneOf":
		return matches() == 1
	case "not":
		return !c.accepts(k, v)
	case "if":
		if c.accepts(k, v) {
			return c.accepts(schema.get("then"), v)
		}
		return c.accepts(schema.get("else"), v)
	}
	switch v.kind {
	case '0':
		return c.number(key, k, v)
	case '"':
		return c.text(key, k, v.text)
	case '[':
		return c.spend(len(v.kids)) && c.array(schema, key, k, v.kids)
	case '{':
		return c.spend(len(v.kids)) && c.object(schema, key, k, v)
	}
	return true
}

func typeName(v *node) string {
	switch v.kind {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case '0':
		return "number"
	case 'n':
		return "null"
	}
	return "boolean"
}

func isWhole(v *node) bool { return v.is('0') && v.num() == math.Trunc(v.num()) }

func (c *checker) number(key string, k, v *node) bool {
	n := v.num()
	switch key {
	case "minimum":
		return n >= k.num()
	case "maximum":
		return n <= k.num()
	case "exclusiveMinimum":
		return n > k.num()
	case "exclusiveMaximum":
		return n < k.num()
	case "multipleOf":
		// Validators round other fractions in different ways.
		const exact = 1024
		if math.Mod(k.num()*exact, 1) != 0 && n != 0 {
			return c.unsure()
		}
		return math.Mod(n, k.num()) == 0
	case "format":
		return k.text == "double" || math.Abs(n) <= math.MaxInt32 || k.text != "int32" && math.Abs(n) < 1<<53 || c.unsure()
	}
	return true
}

func (c *checker) text(key string, k *node, s string) bool {
	switch key {
	case "minLength":
		return c.spend(len(s)) && float64(utf8.RuneCountInString(s)) >= k.num()
	case "maxLength":
		return c.spend(len(s)) && float64(utf8.RuneCountInString(s)) <= k.num()
	case "pattern":
		return c.matches(k.text, s)
	case "format":
		// These three are the formats that kin-openapi asserts.
		var err error
		switch k.text {
		case "date":
			_, err = time.Parse(time.DateOnly, s)
		case "date-time":
			_, err = time.Parse(time.RFC3339, s)
		case "byte":
			return c.matches(`^[A-Za-z0-9+/]*={0,2}$`, s) || c.unsure()
		}
		return err == nil || c.unsure()
	}
	return true
}

func (c *checker) matches(pattern, s string) bool {
	if !c.spend(len(pattern) + len(s)) {
		return false
	}
	re, ok := c.patterns[pattern]
	if !ok {
		if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil && c.spend(unrolled(tree)) {
			re, _ = regexp.Compile(pattern)
		}
		c.patterns[pattern] = re
	}
	if re == nil {
		return c.unsure()
	}
	return re.MatchString(s)
}

// unrolled returns the size of a pattern with its repeats written out, which is
// what it costs to compile.
func unrolled(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)
	for _, sub := range re.Sub {
		size += unrolled(sub)
	}
	return size * max(1, re.Min, re.Max)
}

func (c *checker) array(schema *node, key string, k *node, items []*node) bool {
	switch key {
	case "minItems":
		return float64(len(items)) >= k.num()
	case "maxItems":
		return float64(len(items)) <= k.num()
	case "prefixItems":
		n := min(len(items), len(k.kids))
		return slices.EqualFunc(k.kids[:n], items[:n], c.accepts)
	case "items":
		rest := items[min(len(items), len(schema.get("prefixItems").list())):]
		return !slices.ContainsFunc(rest, func(item *node) bool { return !c.accepts(k, item) })
	case "uniqueItems":
		for i, item := range items {
			if k.is('t') && (!c.spend(i) || slices.ContainsFunc(items[:i], item.equal)) {
				return false
			}
		}
	case "contains", "unevaluatedItems":
		return c.unsure()
	}
	return true
}

func (c *checker) object(schema *node, key string, k, v *node) bool {
	hasAll := func(names *node) bool {
		return !slices.ContainsFunc(names.list(), func(name *node) bool { return v.get(name.text) == nil })
	}
	var allows func(name string, value *node) bool
	switch key {
	case "required":
		return hasAll(k)
	case "minProperties":
		return float64(len(v.keys)) >= k.num()
	case "maxProperties":
		return float64(len(v.keys)) <= k.num()
	case "properties":
		allows = func(name string, value *node) bool { return c.accepts(k.get(name), value) }
	case "propertyNames":
		allows = func(name string, _ *node) bool { return c.accepts(k, text(name)) }
	case "dependentRequired":
		allows = func(name string, _ *node) bool { return hasAll(k.get(name)) }
	case "dependentSchemas":
		allows = func(name string, _ *node) bool { return c.accepts(k.get(name), v) }
	case "patternProperties":
		allows = func(string, *node) bool { return c.unsure() }
	case "additionalProperties", "unevaluatedProperties":
		allows = func(name string, value *node) bool {
			if schema.get("properties").get(name) != nil || c.accepts(k, value) {
				return true
			}
			c.doubt = c.doubt || key == "unevaluatedProperties" || schema.get("patternProperties") != nil
			return false
		}
	default:
		return true
	}
	return slices.EqualFunc(v.keys, v.kids, allows)
}
