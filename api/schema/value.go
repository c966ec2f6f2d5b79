package schema

import (
	"bytes"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// A value is valid JSON with no space around it, read in place.
type value []byte

// kinds is a set of JSON types.
type kinds uint8

const (
	str kinds = 1 << iota
	integer
	fraction
	boolean
	array
	object
	null

	number = integer | fraction
	scalar = str | number | boolean | null
)

func kindNamed(name string) kinds {
	switch name {
	case "string":
		return str
	case "integer":
		return integer
	case "number":
		return number
	case "boolean":
		return boolean
	case "array":
		return array
	case "object":
		return object
	case "null":
		return null
	}
	return 0
}

func (k kinds) String() string {
	var names []string
	for i, name := range []string{"a string", "an integer", "a number", "a boolean", "an array", "an object", "null"} {
		if one := kinds(1) << i; k&one != 0 && (one != integer || k&fraction == 0) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// kind returns number for any number, and 0 for no value.
func (v value) kind() kinds {
	if len(v) == 0 {
		return 0
	}
	switch v[0] {
	case '"':
		return str
	case '{':
		return object
	case '[':
		return array
	case 't', 'f':
		return boolean
	case 'n':
		return null
	}
	return number
}

func (v value) hasType(types kinds) bool {
	if k := v.kind(); k != number {
		return types&k != 0
	}
	return types&fraction != 0 || types&integer != 0 && v.isInteger()
}

// hasPlainSpelling reports whether v is a scalar in its simplest spelling. Two
// such values are equal only if their bytes are.
func (v value) hasPlainSpelling() bool {
	if v.kind() == number {
		const exactDigits = 15 // what a float always holds
		return len(v) <= exactDigits && !bytes.ContainsAny(v, ".eE") && string(v) != "-0"
	}
	return v.kind()&scalar != 0 && bytes.IndexByte(v, '\\') < 0
}

// text returns the content of a string, and nil for anything else.
func (v value) text() []byte {
	if v.kind() != str {
		return nil
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // half a surrogate pair becomes U+FFFD
	return text
}

// elements yields the items of an array, and nothing for anything else.
func (v value) elements() iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		if v.kind() != array {
			return
		}
		item, rest := next(v[1:])
		for i := 0; item != nil && yield(i, item); i++ {
			item, rest = next(rest)
		}
	}
}

// members yields the names and values of an object, and nothing for anything else.
func (v value) members() iter.Seq2[value, value] {
	return func(yield func(value, value) bool) {
		if v.kind() != object {
			return
		}
		for name, rest := next(v[1:]); name != nil; name, rest = next(rest) {
			var member value
			if member, rest = next(rest); !yield(name, member) {
				return
			}
		}
	}
}

// children yields the members of an object or the items of an array, each with the step to it.
func (v value) children() iter.Seq2[step, value] {
	return func(yield func(step, value) bool) {
		for name, member := range v.members() {
			if !yield(step{name: name.text()}, member) {
				return
			}
		}
		for i, item := range v.elements() {
			if !yield(step{index: i}, item) {
				return
			}
		}
	}
}

// has reports whether an object has a member of that name.
func (v value) has(name string) bool {
	for quoted := range v.members() {
		if string(quoted.text()) == name {
			return true
		}
	}
	return false
}

// next cuts the first value from the inside of an array or object. At the
// closing bracket, it returns nil.
func next(b []byte) (v value, rest []byte) {
	for len(b) > 0 && (b[0] <= ' ' || b[0] == ',' || b[0] == ':') {
		b = b[1:]
	}
	if len(b) == 0 || b[0] == ']' || b[0] == '}' {
		return nil, nil
	}
	size := len(api.NewCursor(b).Value())
	return b[:size], b[size:]
}

// equals compares v with a value from a schema.
func (v value) equals(other *Node) bool {
	if v.kind() == number && other.Is('0') {
		order, ok := v.compare(other)
		return ok && order == 0
	}
	if !other.Is(jsontext.Kind(v[0])) || string(v.text()) != other.Text() {
		return false
	}
	n := 0
	for i, item := range v.elements() {
		if n++; i == len(other.values) || !item.equals(other.values[i]) {
			return false
		}
	}
	for name, member := range v.members() {
		if n++; !member.equals(other.Get(string(name.text()))) {
			return false
		}
	}
	return n == len(other.values)
}
