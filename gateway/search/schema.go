package search

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A node is a JSON value that keeps its members in order. Its methods accept
// nil, which stands for anything absent or malformed.
type node struct {
	kind     jsontext.Kind
	name     string // as a member of its parent
	text     string // of a scalar
	children []*node
}

func parseSchema(schema []byte) *node {
	dec := jsontext.NewDecoder(bytes.NewBuffer(schema), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return parseNode(dec)
}

func parseNode(dec *jsontext.Decoder) *node {
	tok, err := dec.ReadToken()
	if err != nil {
		return nil
	}
	n := &node{kind: tok.Kind()}
	if n.kind != '{' && n.kind != '[' {
		n.text = tok.String()
		return n
	}
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var name string
		if n.kind == '{' {
			if tok, err = dec.ReadToken(); err != nil {
				return nil
			}
			name = tok.String()
		}
		child := parseNode(dec)
		if child == nil {
			return nil
		}
		child.name = name
		n.children = append(n.children, child)
	}
	if _, err := dec.ReadToken(); err != nil {
		return nil
	}
	return n
}

func (n *node) get(name string) *node {
	for _, child := range n.list('{') {
		if child.name == name {
			return child
		}
	}
	return nil
}

// list returns the children of n if it is of the given kind.
func (n *node) list(kind jsontext.Kind) []*node {
	if n == nil || n.kind != kind {
		return nil
	}
	return n.children
}

func (n *node) string() string {
	if n == nil || n.kind != '"' {
		return ""
	}
	return n.text
}

// A resolver follows references within one schema. It follows a fixed number
// in all, which ends cycles and keeps the work linear in the schema's size.
type resolver struct {
	root    *node
	steps   int
	wrapped bool // the schema has one parameter, so that one's fields get the room
}

const maxSteps = 512

// parts returns n and every schema that applies with it through $ref and allOf.
func (r *resolver) parts(n *node) []*node {
	if n == nil {
		return nil
	}
	parts := []*node{n}
	for i := 0; i < len(parts); i++ {
		for _, next := range append([]*node{r.target(parts[i])}, parts[i].get("allOf").list('[')...) {
			if next != nil && r.steps < maxSteps && !slices.Contains(parts, next) {
				r.steps++
				parts = append(parts, next)
			}
		}
	}
	return parts
}

// target returns what the local $ref of n points to.
func (r *resolver) target(n *node) *node {
	pointer, local := strings.CutPrefix(n.get("$ref").string(), "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || r.steps >= maxSteps {
		return nil
	}
	r.steps++
	at := r.root
	for name := range jsontext.Pointer(pointer).Tokens() {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(at.list('[')) {
			at = at.children[i]
		} else {
			at = at.get(name)
		}
	}
	return at
}

// keyword returns the first value that any of the parts gives to a keyword.
func keyword(parts []*node, name string) *node {
	for _, part := range parts {
		if value := part.get(name); value != nil {
			return value
		}
	}
	return nil
}

type parameter struct {
	name   string
	schema *node
}

// parameters returns the properties of an object, each list in the schema's order.
func parameters(parts []*node) (required, optional []parameter) {
	var declared, undeclared []parameter
	needed, seen := map[string]bool{}, map[string]bool{}
	for _, part := range parts {
		for _, property := range part.get("properties").list('{') {
			declared = append(declared, parameter{property.name, property})
		}
		for _, name := range part.get("required").list('[') {
			if name.kind == '"' {
				needed[name.text] = true
				undeclared = append(undeclared, parameter{name: name.text})
			}
		}
	}
	for _, p := range append(declared, undeclared...) {
		switch {
		case seen[p.name]:
		case needed[p.name]:
			required = append(required, p)
		default:
			optional = append(optional, p)
		}
		seen[p.name] = true
	}
	return required, optional
}

// Required returns the names of a tool's required parameters, in the schema's order.
func Required(schema []byte) []string {
	r := resolver{root: parseSchema(schema)}
	required, _ := parameters(r.parts(r.root))
	var names []string
	for _, p := range required {
		names = append(names, p.name)
	}
	return names
}
