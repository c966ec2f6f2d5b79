package search

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Sizes in a signature, in bytes.
const (
	maxSignature = 400 // even required parameters stop here
	maxOptional  = 72  // optional parameters stop here
	maxType      = 60  // a longer enum is given by its type alone
	maxNesting   = 4
)

// Signature renders an input schema in one line, such as
// "path, mode?:fast|safe, lines?:number[], …". Required parameters come first,
// and strings have no type. It is empty if the schema names no parameter.
func Signature(schema []byte) string {
	r := resolver{root: parseSchema(schema)}
	return r.fields(r.parts(r.root), 0, ", ", maxSignature, maxOptional)
}

// fields lists an object's parameters until the required or the optional ones pass their limit.
func (r *resolver) fields(parts []*node, depth int, separator string, requiredLimit, optionalLimit int) string {
	required, optional := parameters(parts)
	if depth > 0 {
		r.steps += (len(required) + len(optional)) / 8 // references may repeat a large object
	} else {
		r.wrapped = len(required)+len(optional) == 1
	}
	var fields []string
	size := 0
	for i, p := range append(required, optional...) {
		field, limit := quoted(p.name), requiredLimit
		if i >= len(required) {
			field += "?"
			if i > 0 {
				limit = optionalLimit
			}
		}
		if kind := r.kind(p.schema, depth); kind != "string" {
			field += ":" + kind
		}
		if size += len(field); size > limit {
			fields = append(fields, "…")
			break
		}
		size += len(separator)
		fields = append(fields, field)
	}
	return strings.Join(fields, separator)
}

// kind renders the type of a value.
func (r *resolver) kind(n *node, depth int) string {
	if depth > maxNesting || r.steps >= maxSteps {
		return "any"
	}
	r.steps++
	parts := r.parts(n)
	if values := literals(parts); values != "" {
		return values
	}
	var kinds []string
	for _, name := range typeNames(parts) {
		switch name {
		case "array":
			item := r.kind(keyword(parts, "items"), depth+1)
			if strings.Contains(item, "|") && !strings.HasPrefix(item, "{") {
				item = "(" + item + ")"
			}
			name = item + "[]"
		case "object":
			if depth > 1 {
				break
			}
			optionalLimit := maxType / 2
			if r.wrapped {
				optionalLimit = maxOptional
			}
			if fields := r.fields(parts, depth+2, ",", 2*maxType, optionalLimit); fields != "" && fields != "…" {
				name = "{" + fields + "}"
			}
		}
		kinds = append(kinds, name)
	}
	if len(kinds) == 0 {
		for _, choice := range cmp.Or(keyword(parts, "anyOf"), keyword(parts, "oneOf")).list('[') {
			kinds = append(kinds, r.kind(choice, depth+1))
		}
	}
	return union(kinds)
}

// typeNames returns the types that a schema states, or else those that it implies.
func typeNames(parts []*node) []string {
	stated := keyword(parts, "type")
	var names []string
	for _, name := range append([]*node{stated}, stated.list('[')...) {
		switch name.string() {
		case "string", "number", "integer", "boolean", "array", "object", "null":
			if !slices.Contains(names, name.text) {
				names = append(names, name.text)
			}
		}
	}
	switch {
	case names != nil:
		return names
	case keyword(parts, "properties") != nil:
		return []string{"object"}
	case keyword(parts, "items") != nil:
		return []string{"array"}
	}
	return nil
}

// union joins alternatives. It leaves out null, which callers can do without.
func union(kinds []string) string {
	var distinct []string
	size := 0
	for _, kind := range kinds {
		if kind == "null" && len(kinds) > 1 || slices.Contains(distinct, kind) {
			continue
		}
		if size += len(kind) + 1; size > maxType && distinct != nil {
			distinct = append(distinct, "…")
			break
		}
		distinct = append(distinct, kind)
	}
	return cmp.Or(strings.Join(distinct, "|"), "any")
}

// literals renders a const or a short enum of scalars, and nothing otherwise.
func literals(parts []*node) string {
	values := keyword(parts, "enum").list('[')
	if only := keyword(parts, "const"); only != nil {
		values = []*node{only}
	}
	var texts []string
	size := 0
	for _, value := range values {
		text := value.text
		if value.kind == '"' {
			text = quoted(text)
			// A lone string would read as a type, and these as other JSON values.
			_, err := strconv.ParseFloat(text, 64)
			if len(values) == 1 || err == nil || text == "true" || text == "false" || text == "null" {
				text = strconv.Quote(value.text)
			}
		}
		if size += len(text) + 1; size > maxType || text == "" {
			return ""
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "|")
}

// quoted quotes a name that could be taken for part of the notation.
func quoted(name string) string {
	if name == "" || strings.ContainsAny(name, ` ,:?|"{}[]()…`) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}
