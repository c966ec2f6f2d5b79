package tree

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/scanner"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

const maxDepth = 1000

// StandardJSON turns JSON with comments and trailing commas into standard JSON,
// leaving every value as written. Its error names the line and shows no value.
func StandardJSON(text []byte) ([]byte, error) {
	if jsontext.Value(text).IsValid() {
		return bytes.TrimSpace(text), nil
	}
	value, err := parseHuJSON(text)
	if err != nil {
		return nil, err
	}
	value.Standardize()
	return bytes.TrimSpace(value.Pack()), nil
}

// parseHuJSON works on a copy of text with a final newline, without which hujson
// rejects a comment on the last line.
func parseHuJSON(text []byte) (hujson.Value, error) {
	if err := checkDepth(text); err != nil {
		return hujson.Value{}, err
	}
	value, err := hujson.Parse(append(slices.Clip(text), '\n'))
	if err == nil {
		value.AfterExtra = bytes.TrimSuffix(value.AfterExtra, []byte("\n"))
		return value, nil
	}
	message := strings.TrimPrefix(err.Error(), "hujson: ")
	if place, _, ok := strings.Cut(message, "invalid literal"); ok { // what follows may be a secret
		message = place + `not a JSON value; text needs double quotes, one line, and \\ for each backslash`
	}
	return value, errors.New(message)
}

// checkDepth refuses text that nests past maxDepth. hujson recurses with no limit,
// and a stack overflow cannot be recovered. Go's scanner serves to skip strings and
// comments, which are written alike in both languages.
func checkDepth(text []byte) error {
	var s scanner.Scanner
	s.Init(bytes.NewReader(text))
	s.Mode = scanner.ScanStrings | scanner.ScanComments | scanner.SkipComments
	s.Error = func(*scanner.Scanner, string) {} // hujson reports what is wrong
	for depth := 0; depth <= maxDepth; {
		switch s.Scan() {
		case scanner.EOF:
			return nil
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	return fmt.Errorf("line %d: nested more than %d deep", s.Line, maxDepth)
}

func parseJSON(text []byte) (*Node, error) {
	root, err := parseHuJSON(text)
	if err != nil {
		return nil, err
	}
	line, counted := 1, 0
	var convert func(value *hujson.Value, start int) *Node
	convert = func(value *hujson.Value, start int) *Node {
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		n := &Node{Line: line}
		switch v := value.Value.(type) {
		case *hujson.Object:
			n.Kind, n.editor = Object, jsonEditor{text, &root, value}
			for i, m := range v.Members {
				child := convert(&v.Members[i].Value, m.Name.StartOffset)
				child.Key = memberName(m)
				n.Children = append(n.Children, child)
			}
		case *hujson.Array:
			n.Kind = List
			for _, element := range v.Elements {
				n.Children = append(n.Children, convert(&element, element.StartOffset))
			}
		case hujson.Literal:
			switch v.Kind() {
			case '"':
				n.Kind, n.Text = Quoted, v.String()
			case 'n':
				n.editor = jsonEditor{text, &root, value}
			default:
				n.Kind, n.Text = Bare, string(v)
			}
		}
		return n
	}
	return convert(&root, root.StartOffset), nil
}

func memberName(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// jsonEditor edits value, which is a part of root, which was parsed from text.
type jsonEditor struct {
	text        []byte
	root, value *hujson.Value
}

func (e jsonEditor) add(members []*Node) ([]byte, error) {
	if e.value.Value.Kind() == 'n' {
		e.value.Value = new(hujson.Object)
	}
	obj := e.value.Value.(*hujson.Object)
	outer, step := indentAt(e.text, e.value.StartOffset), "  "
	var trailingComma hujson.Extra // hujson writes one if this is not nil
	if n := len(obj.Members); n > 0 {
		if deeper, ok := strings.CutPrefix(indentAt(e.text, obj.Members[n-1].Name.StartOffset), outer); ok && deeper != "" {
			step = deeper
		}
		trailingComma = obj.Members[n-1].Value.AfterExtra[:0]
	}
	closing := newlineOf(e.text) + outer
	for _, member := range members {
		obj.Members = append(obj.Members, hujson.ObjectMember{
			// Comments before the closing brace stay with what they follow.
			Name:  hujson.Value{BeforeExtra: joinExtra(obj.AfterExtra, hujson.Extra(closing+step)), Value: hujson.String(member.Key)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal(member.json(closing+step, step)), AfterExtra: trailingComma},
		})
		obj.AfterExtra = hujson.Extra(closing)
	}
	return e.root.Pack(), nil
}

func (e jsonEditor) remove(key string) ([]byte, error) {
	obj := e.value.Value.(*hujson.Object)
	i := slices.IndexFunc(obj.Members, func(m hujson.ObjectMember) bool { return memberName(m) == key })
	gone := obj.Members[i]
	obj.Members = slices.Delete(obj.Members, i, i+1)
	following := &obj.AfterExtra
	if i < len(obj.Members) {
		following = &obj.Members[i].Name.BeforeExtra
	}
	*following = joinExtra(gone.Name.BeforeExtra, joinExtra(gone.Value.AfterExtra, *following))
	switch {
	case len(obj.Members) == 0 && obj.AfterExtra.IsStandard():
		obj.AfterExtra = nil
	case i > 0 && i == len(obj.Members) && gone.Value.AfterExtra != nil && obj.Members[i-1].Value.AfterExtra == nil:
		obj.Members[i-1].Value.AfterExtra = hujson.Extra{} // it inherits the trailing comma
	}
	return e.root.Pack(), nil
}

// joinExtra returns the comments of a, and then b.
func joinExtra(a, b hujson.Extra) hujson.Extra {
	if !bytes.HasPrefix(bytes.TrimLeft(b, " \t\r"), []byte("\n")) && !a.IsStandard() {
		return slices.Concat(a, b) // a may end in a line comment, which needs its newline
	}
	return slices.Concat(bytes.TrimRight(a, " \t\r\n"), b)
}

// indentAt returns the indentation of the line that holds offset.
func indentAt(text []byte, offset int) string {
	line := text[bytes.LastIndexByte(text[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// json writes n as people do: a member on each line, and a list on one line.
// start is the newline and indentation of n's own line.
func (n *Node) json(start, step string) string {
	var parts []string
	switch {
	case n.Kind == Null && n.Text == "":
		return "null"
	case n.Kind == List:
		for _, child := range n.Children {
			parts = append(parts, child.json(start, step))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case n.Kind == Object && len(n.Children) == 0:
		return "{}"
	case n.Kind == Object:
		for _, child := range n.Children {
			parts = append(parts, start+step+string(hujson.String(child.Key))+": "+child.json(start+step, step))
		}
		return "{" + strings.Join(parts, ",") + start + "}"
	case n.Kind != Quoted && hujson.Literal(n.Text).IsValid():
		return n.Text
	}
	return string(hujson.String(n.Text))
}
