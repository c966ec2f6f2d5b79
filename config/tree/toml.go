package tree

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxTOMLBrackets bounds how deep a file can nest. The parser recurses with no
// limit, and a stack overflow cannot be recovered.
const maxTOMLBrackets = 100_000

// tomlTree builds nodes from the parser's expressions. The library's decoder would
// lose their order and their lines. It gives them no editor, so TOML is never edited.
type tomlTree struct {
	text          []byte
	line, counted int // the line that holds the offset counted
	members       map[tomlPlace]*Node
	err           error
}

type tomlPlace struct {
	table *Node
	key   string
}

func parseTOML(text []byte) (*Node, error) {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxTOMLBrackets {
		return nil, fmt.Errorf("the file has more than %d brackets", maxTOMLBrackets)
	}
	t := tomlTree{text: text, line: 1, members: map[tomlPlace]*Node{}}
	root := &Node{Kind: Object, Line: 1}
	var parser unstable.Parser
	parser.Reset(text)
	for table := root; t.err == nil && parser.NextExpression(); {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table:
			table = t.open(root, expression.Key())
		case unstable.ArrayTable:
			tables := t.open(root, expression.Key())
			table = &Node{Kind: Object, Line: t.line}
			t.append(tables, table)
		default:
			t.assign(table, expression)
		}
	}
	if fault, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		t.advance(cap(text) - cap(fault.Highlight)) // Highlight is a part of text
		return nil, fmt.Errorf("line %d: %s", t.line, fault.Message)
	}
	return root, errors.Join(t.err, parser.Error())
}

// advance counts the lines up to offset.
func (t *tomlTree) advance(offset int) {
	offset = min(max(offset, t.counted), len(t.text))
	t.line += bytes.Count(t.text[t.counted:offset], []byte("\n"))
	t.counted = offset
}

// open returns the node at a dotted key, and creates the objects that are missing.
func (t *tomlTree) open(n *Node, keys unstable.Iterator) *Node {
	for depth := 0; t.err == nil && keys.Next(); depth++ {
		t.advance(int(keys.Node().Raw.Offset))
		if n.Is(List) && len(n.Children) > 0 { // [a.b] continues the latest [[a]]
			n = n.Children[len(n.Children)-1]
		}
		if !n.Is(Object) {
			t.duplicate(n)
		} else if depth == maxDepth {
			t.err = fmt.Errorf("line %d: nested more than %d deep", t.line, maxDepth)
		}
		place := tomlPlace{n, string(keys.Node().Data)}
		if t.members[place] == nil {
			t.members[place] = &Node{Key: place.key, Kind: Object, Line: t.line}
			n.Children = append(n.Children, t.members[place])
		}
		n = t.members[place]
	}
	return n
}

func (t *tomlTree) duplicate(n *Node) {
	if t.err == nil {
		t.err = fmt.Errorf("line %d: %q is a duplicate key%s", t.line, n.Key, AlsoOn(n.Line))
	}
}

// isNew reports whether open has only just created n.
func isNew(n *Node) bool { return n.Is(Object) && len(n.Children) == 0 }

func (t *tomlTree) append(tables, table *Node) {
	if !isNew(tables) && !tables.Is(List) {
		t.duplicate(tables)
	}
	tables.Kind, tables.Children = List, append(tables.Children, table)
}

func (t *tomlTree) assign(table *Node, pair *unstable.Node) {
	n := t.open(table, pair.Key())
	if !isNew(n) {
		t.duplicate(n)
	}
	t.fill(n, pair.Value())
}

func (t *tomlTree) fill(n *Node, value *unstable.Node) {
	switch value.Kind {
	case unstable.InlineTable:
		for pairs := value.Children(); pairs.Next(); {
			t.assign(n, pairs.Node())
		}
	case unstable.Array:
		n.Kind = List
		for elements := value.Children(); elements.Next(); {
			element := &Node{Kind: Object, Line: t.line}
			t.fill(element, elements.Node())
			n.Children = append(n.Children, element)
		}
	case unstable.String:
		n.Kind, n.Text = Quoted, string(value.Data)
	default: // a number may be written 1_000
		n.Kind, n.Text = Bare, strings.ReplaceAll(string(value.Data), "_", "")
	}
}
