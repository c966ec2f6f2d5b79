package openapi

import (
	"bytes"
	"iter"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// node is a JSON value that keeps its digits and the order of its keys, both of
// which kin-openapi's own schema type loses. A nil node is an absent value, and
// reads as empty.
type node struct {
	kind  jsontext.Kind
	text  string         // a string's value, or the spelling of another scalar
	keys  []string       // an object's names
	kids  []*node        // an object's values, or an array's elements
	index map[string]int // positions in keys, once there are many
}

// unfit is the kind of a value that would keep consumers from loading the whole
// document: one nested past maxDepth, or a number beyond a float64.
const unfit jsontext.Kind = '!'

// verbatim is the kind of a value whose text is its finished JSON.
const verbatim jsontext.Kind = '='

const maxDepth = 64

// parse returns nil for malformed JSON. The last of a repeated name wins.
func parse(raw []byte) *node {
	n, _ := decode(jsontext.NewDecoder(bytes.NewBuffer(raw), api.Lenient))
	return n
}

func decode(d *jsontext.Decoder) (*node, error) {
	if d.StackDepth() > maxDepth {
		return &node{kind: unfit}, d.SkipValue()
	}
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind()}
	if n.kind != '{' && n.kind != '[' {
		n.text = token.String()
		if n.kind == '0' {
			if _, err := strconv.ParseFloat(n.text, 64); err != nil {
				n.kind = unfit
			}
		}
		return n, nil
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var key string
		if n.kind == '{' {
			if token, err = d.ReadToken(); err != nil {
				return nil, err
			}
			key = token.String()
		}
		kid, err := decode(d)
		switch {
		case err != nil:
			return nil, err
		case n.kind == '{':
			n.set(key, kid)
		default:
			n.kids = append(n.kids, kid)
		}
	}
	_, err = d.ReadToken()
	return n, err
}

func object() *node             { return &node{kind: '{'} }
func array(kids ...*node) *node { return &node{kind: '[', kids: kids} }
func text(s string) *node       { return &node{kind: '"', text: s} }
func null() *node               { return &node{kind: 'n', text: "null"} }
func typed(name string) *node   { return object().set("type", text(name)) }

func boolean(b bool) *node {
	s := strconv.FormatBool(b)
	return &node{kind: jsontext.Kind(s[0]), text: s}
}

func number(f float64) *node {
	return &node{kind: '0', text: string(jsontext.AppendFloat(nil, f, 64))}
}

func texts[S ~string](list ...S) *node {
	n := array()
	for _, s := range list {
		n.kids = append(n.kids, text(string(s)))
	}
	return n
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }
func (n *node) isBool() bool               { return n.is('t') || n.is('f') }

// str returns a string's value, and "" for anything else.
func (n *node) str() string {
	if !n.is('"') {
		return ""
	}
	return n.text
}

// num returns a number's value, and 0 for anything else.
func (n *node) num() float64 {
	if !n.is('0') {
		return 0
	}
	f, _ := strconv.ParseFloat(n.text, 64)
	return f
}

// list returns an array's elements, and none for anything else.
func (n *node) list() []*node {
	if !n.is('[') {
		return nil
	}
	return n.kids
}

// members yields an object's members, and none for anything else.
func (n *node) members() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		for i := 0; n != nil && i < len(n.keys) && yield(n.keys[i], n.kids[i]); {
			i++
		}
	}
}

func (n *node) find(key string) int {
	const few = 16
	if n == nil {
		return -1
	}
	if len(n.keys) <= few {
		return slices.Index(n.keys, key)
	}
	if n.index == nil {
		n.index = map[string]int{}
	}
	for i := len(n.index); i < len(n.keys); i++ {
		n.index[n.keys[i]] = i
	}
	if i, ok := n.index[key]; ok {
		return i
	}
	return -1
}

func (n *node) get(key string) *node {
	if i := n.find(key); i >= 0 {
		return n.kids[i]
	}
	return nil
}

// set adds or replaces a member, unless v is absent, and returns n.
func (n *node) set(key string, v *node) *node {
	switch i := n.find(key); {
	case v == nil:
	case i >= 0:
		n.kids[i] = v
	default:
		n.keys, n.kids = append(n.keys, key), append(n.kids, v)
	}
	return n
}

// take removes a member and returns it.
func (n *node) take(key string) *node {
	i := n.find(key)
	if i < 0 {
		return nil
	}
	v := n.kids[i]
	n.keys, n.kids, n.index = slices.Delete(n.keys, i, i+1), slices.Delete(n.kids, i, i+1), nil
	return v
}

// add appends to the array at key, which it makes if need be, and returns n.
func (n *node) add(key string, v *node) *node {
	return n.set(key, array(append(n.get(key).list(), v)...))
}

// sort puts an object's members in the order of their names.
func (n *node) sort() {
	keys := slices.Sorted(slices.Values(n.keys))
	kids := make([]*node, len(keys))
	for i, key := range keys {
		kids[i] = n.get(key)
	}
	n.keys, n.kids, n.index = keys, kids, nil
}

// describe sets a description, unless it is empty, and returns n.
func (n *node) describe(description string) *node {
	if description != "" {
		n.set("description", text(description))
	}
	return n
}

// holds reports whether n or anything in it is of the given kind.
func (n *node) holds(kind jsontext.Kind) bool {
	return n != nil && (n.kind == kind || slices.ContainsFunc(n.kids, func(kid *node) bool { return kid.holds(kind) }))
}

func (n *node) equal(other *node) bool {
	switch {
	case other == nil || n.kind != other.kind || len(n.kids) != len(other.kids):
		return false
	case n.kind == '0':
		const exactDigits = 15
		return n.text == other.text || n.num() == other.num() && max(len(n.text), len(other.text)) <= exactDigits
	case n.kind == '[':
		return slices.EqualFunc(n.kids, other.kids, (*node).equal)
	}
	for key, kid := range n.members() {
		if !kid.equal(other.get(key)) {
			return false
		}
	}
	return n.text == other.text
}

// MarshalJSON lets a node stand wherever kin-openapi takes any value.
func (n *node) MarshalJSON() ([]byte, error) { return n.appendTo(nil), nil }

func (n *node) appendTo(buf []byte) []byte {
	end := byte(']')
	switch n.kind {
	case '"':
		buf, _ = jsontext.AppendQuote(buf, n.text) // bad UTF-8 becomes U+FFFD
		return buf
	case '{':
		end = '}'
	case '[':
	default:
		return append(buf, n.text...)
	}
	buf = append(buf, byte(n.kind))
	for i, kid := range n.kids {
		if i > 0 {
			buf = append(buf, ',')
		}
		if n.kind == '{' {
			buf, _ = jsontext.AppendQuote(buf, n.keys[i])
			buf = append(buf, ':')
		}
		buf = kid.appendTo(buf)
	}
	return append(buf, end)
}
