package tree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxYAMLValues bounds what aliases expand to, cycles included.
const maxYAMLValues = 200_000

// onlyDocument returns the one document in text.
func onlyDocument(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var found *yaml.Node
	for {
		doc := new(yaml.Node)
		switch err := decoder.Decode(doc); {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, errors.New("the file holds no settings")
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // its name may be a secret
			return nil, errors.New("a value starts with * but names no anchor; put it in quotes")
		case err != nil:
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		case doc.Content[0].ShortTag() == "!!null": // a stray ---
		case found != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; the file may hold only one", doc.Line)
		default:
			found = doc
		}
	}
}

func parseYAML(text []byte) (*Node, error) {
	doc, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	values := 0
	// owner is y's key, or the document. It is nil in a list and behind an alias, where nothing is edited.
	var convert func(owner, y *yaml.Node) *Node
	convert = func(owner, y *yaml.Node) *Node {
		n := &Node{Line: y.Line}
		if values++; values > maxYAMLValues {
			err = cmp.Or(err, fmt.Errorf("line %d: the file expands to more than %d values", y.Line, maxYAMLValues))
		}
		if owner != nil && (y.Kind == yaml.MappingNode || y.Tag == "!!null") {
			n.editor = yamlEditor{text, doc, owner, y}
		}
		switch y = cmp.Or(y.Alias, y); {
		case err != nil:
		case y.Kind == yaml.SequenceNode:
			n.Kind = List
			for _, element := range y.Content {
				n.Children = append(n.Children, convert(nil, element))
			}
		case y.Kind == yaml.MappingNode:
			n.Kind = Object
			var merged []*Node
			for pair := range slices.Chunk(y.Content, 2) {
				key := pair[0]
				if n.editor == nil {
					key = nil
				}
				child := convert(key, pair[1])
				child.Key, child.Line = cmp.Or(pair[0].Alias, pair[0]).Value, pair[0].Line
				if child.Key == "cwd" && child.Text == "~" { // the home folder, not null
					child.Kind = Quoted
				}
				switch {
				case pair[0].ShortTag() != "!!merge":
					n.Children = append(n.Children, child)
				case child.Is(List):
					merged = append(merged, child.Children...)
				default:
					merged = append(merged, child)
				}
			}
			for _, other := range merged {
				n.inherit(other)
			}
		case !strings.HasPrefix(y.ShortTag(), "!!"): // the tag would silently drop out of the value
			err = fmt.Errorf("line %d: a value starts with !, which marks a YAML tag; put it in quotes", y.Line)
		case y.ShortTag() == "!!null":
			n.Text = y.Value
		case slices.Contains([]string{"!!int", "!!float", "!!bool"}, y.ShortTag()):
			n.Kind, n.Text = Bare, y.Value
		default:
			n.Kind, n.Text = Quoted, y.Value
		}
		return n
	}
	root := convert(doc, doc.Content[0])
	return root, err
}

// yamlEditor edits mapping, the value of owner in doc, which was parsed from text.
type yamlEditor struct {
	text                []byte
	doc, owner, mapping *yaml.Node
}

func (e yamlEditor) add(members []*Node) ([]byte, error) {
	mapping, indent := e.mapping, e.indent()
	if len(mapping.Content) == 0 { // {} or null
		mapping.Kind, mapping.Tag, mapping.Value, mapping.Style = yaml.MappingNode, "", "", 0
	}
	added := (&Node{Kind: Object, Children: members}).yaml().Content
	added[0].HeadComment, mapping.LineComment = mapping.LineComment, ""
	mapping.Content = append(mapping.Content, added...)
	return e.encode(indent)
}

func (e yamlEditor) remove(key string) ([]byte, error) {
	owner, mapping, indent := e.owner, e.mapping, e.indent()
	i := 0
	for i < len(mapping.Content) && mapping.Content[i].Value != key {
		i += 2
	}
	if i == len(mapping.Content) { // the member is merged in from elsewhere
		return nil, errNotEditable
	}
	gone := mapping.Content[i]
	mapping.Content = slices.Delete(mapping.Content, i, i+2)
	around := func(before, after string) string {
		return strings.Join(slices.DeleteFunc([]string{before, gone.HeadComment, gone.FootComment, after}, func(s string) bool { return s == "" }), "\n")
	}
	switch {
	case i < len(mapping.Content):
		mapping.Content[i].HeadComment = around("", mapping.Content[i].HeadComment)
	case i > 0:
		mapping.Content[i-2].FootComment = around(mapping.Content[i-2].FootComment, "")
	default:
		owner.FootComment = around("", owner.FootComment)
		mapping.Style, mapping.LineComment, owner.LineComment = yaml.FlowStyle, cmp.Or(owner.LineComment, mapping.LineComment), ""
	}
	return e.encode(indent)
}

// indent returns how far the mapping's members are indented, before it is edited.
func (e yamlEditor) indent() int {
	if len(e.mapping.Content) == 0 || e.mapping.Style == yaml.FlowStyle {
		return 2
	}
	return max(2, e.mapping.Content[0].Column-e.owner.Column)
}

func (e yamlEditor) encode(indent int) ([]byte, error) {
	avoidEncoderFaults(e.doc)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(indent)
	err := cmp.Or(encoder.Encode(e.doc), encoder.Close())
	return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte(newlineOf(e.text))), err
}

// avoidEncoderFaults changes what the encoder would write wrongly: it spells out
// the tag of <<, and can add lines to a folded scalar.
func avoidEncoderFaults(y *yaml.Node) {
	if y.Tag == "!!merge" {
		y.Tag = ""
	}
	if y.Style == yaml.FoldedStyle {
		y.Style = yaml.LiteralStyle
	}
	for _, child := range y.Content {
		avoidEncoderFaults(child)
	}
}

func (n *Node) yaml() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case Quoted:
		y.Tag = "!!str"
		if n.Text == "<<" || strings.ContainsAny(n.Text, "\r\n") {
			y.Style = yaml.DoubleQuotedStyle
		}
	case List:
		y.Kind, y.Style = yaml.SequenceNode, yaml.FlowStyle
	case Object:
		y.Kind = yaml.MappingNode
	}
	for _, child := range n.Children {
		if n.Kind == Object {
			y.Content = append(y.Content, NewText("", child.Key).yaml())
		}
		y.Content = append(y.Content, child.yaml())
	}
	return y
}
