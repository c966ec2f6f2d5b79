// Package tree parses JSON with comments, YAML and TOML into one kind of tree, which keeps
// the order and the lines of the text. It edits JSON and YAML with their comments kept.
package tree

import (
	"cmp"
	"slices"
	"strings"
)

// Kind is the type of a value.
type Kind uint8

// The kinds.
const (
	Null   Kind = iota
	Quoted      // text
	Bare        // a number or a boolean
	List
	Object
)

// Node is a JSON, YAML or TOML value. A scalar keeps its text as written, and an object
// its order and any duplicate keys. A nil node is a key that was left out.
type Node struct {
	Key      string // its name in the object that holds it
	UserKey  string // what errors call it, if that is not Key
	Line     int    // 0 if it is not from the file
	Kind     Kind
	Text     string
	Expanded bool // the references in Text have been replaced already
	Children []*Node
	editor   editor // nil unless n is an object or a null that is written out in its place
}

// An editor changes the members of one object, and returns the new text of the whole
// file with all else kept. That text must be parsed before the next edit.
type editor interface {
	add(members []*Node) ([]byte, error)
	remove(key string) ([]byte, error)
}

// NewText returns a text that is not from a file.
func NewText(key, text string) *Node { return &Node{Key: key, Kind: Quoted, Text: text} }

// Label returns the name by which the user knows n.
func (n *Node) Label() string { return cmp.Or(n.UserKey, n.Key) }

// Is reports whether n is there, and of that kind.
func (n *Node) Is(k Kind) bool { return n != nil && n.Kind == k }

// Unset reports whether n is left out or null.
func (n *Node) Unset() bool { return n == nil || n.Kind == Null }

// Member returns the member with a fixed key, whatever its case, or nil.
func (n *Node) Member(key string) *Node {
	if n.Is(Object) {
		for _, child := range n.Children {
			if strings.EqualFold(child.Key, key) {
				return child
			}
		}
	}
	return nil
}

// FirstSet returns the first of these members that is there and not null, or nil.
func (n *Node) FirstSet(keys ...string) *Node {
	for _, key := range keys {
		if child := n.Member(key); !child.Unset() {
			return child
		}
	}
	return nil
}

// Set makes a copy of value the member with a fixed key. Errors about that member
// still name the key and the line that value had.
func (n *Node) Set(key string, value *Node) {
	member := *value
	member.Key, member.UserKey = key, value.Label()
	if i := slices.Index(n.Children, n.Member(key)); i >= 0 {
		n.Children[i] = &member
	} else {
		n.Children = append(n.Children, &member)
	}
}

// Remove deletes the members with a fixed key.
func (n *Node) Remove(key string) {
	n.Children = slices.DeleteFunc(n.Children, func(child *Node) bool { return strings.EqualFold(child.Key, key) })
}

// inherit adds the members of another object that n does not have yet.
func (n *Node) inherit(other *Node) {
	has := map[string]bool{}
	for _, child := range n.Children {
		has[child.Key] = true
	}
	n.Children = append(n.Children, slices.DeleteFunc(other.Children, func(child *Node) bool { return has[child.Key] })...)
}

// Clone returns a copy of n and of all that it holds.
func (n *Node) Clone() *Node {
	c := *n
	c.Children = make([]*Node, len(n.Children))
	for i, child := range n.Children {
		c.Children[i] = child.Clone()
	}
	return &c
}

// SetDefault sets a member that has no value yet. With a key such as "oauth.scopes",
// it creates the outer object, unless that is switched off.
func (n *Node) SetDefault(key string, value *Node) {
	outer, inner, nested := strings.Cut(key, ".")
	switch {
	case value.Unset():
	case !nested && n.FirstSet(key) == nil:
		n.Set(key, value)
	case nested:
		if m := n.FirstSet(outer); m == nil || m.Text == "true" {
			n.Set(outer, &Node{Key: outer, Line: value.Line, Kind: Object})
		}
		if m := n.Member(outer); m.Is(Object) {
			m.SetDefault(inner, value)
		}
	}
}

// RewriteTexts replaces the text of n and of all that it holds.
func (n *Node) RewriteTexts(rewrite func(string) string) {
	n.Text = rewrite(n.Text)
	for _, child := range n.Children {
		child.RewriteTexts(rewrite)
	}
}

// ForgetLines makes n a node that is not from a file.
func (n *Node) ForgetLines() {
	n.Line = 0
	for _, child := range n.Children {
		child.ForgetLines()
	}
}

// WithSource returns text that is not yet expanded, to stand in the place of n.
func (n *Node) WithSource(text string) *Node {
	return &Node{UserKey: n.Label(), Line: n.Line, Kind: Quoted, Text: text}
}

// WithSources is [Node.WithSource] for a list.
func (n *Node) WithSources(texts []string) *Node { return n.withList(texts, n.WithSource) }

// WithText returns expanded text to stand in the place of n.
func (n *Node) WithText(text string) *Node {
	return &Node{UserKey: n.Label(), Line: n.Line, Kind: Quoted, Text: text, Expanded: true}
}

// WithTexts is [Node.WithText] for a list.
func (n *Node) WithTexts(texts []string) *Node { return n.withList(texts, n.WithText) }

func (n *Node) withList(texts []string, element func(text string) *Node) *Node {
	replacement := &Node{UserKey: n.Label(), Line: n.Line, Kind: List}
	for _, text := range texts {
		replacement.Children = append(replacement.Children, element(text))
	}
	return replacement
}
