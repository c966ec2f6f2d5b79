package tree

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcpgw/api"
)

// UTF8 returns a file's bytes as UTF-8 with no byte order mark. The bytes are
// UTF-8, or UTF-16 with a mark.
func UTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil { // text ends at the fault
		return nil, fmt.Errorf("line %d: the text is not UTF-8; save the file as UTF-8", 1+bytes.Count(text, []byte("\n")))
	}
	return text, nil
}

// newlineOf returns the line ending that text uses.
func newlineOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// A syntax is one language in which a config may be written.
type syntax struct {
	parse func(text []byte) (*Node, error)
	blank []byte // a config with no servers
}

func syntaxOf(path string) syntax {
	switch {
	case isYAML(path):
		return syntax{parseYAML, []byte("servers: {}\n")}
	case IsTOML(path):
		return syntax{parseTOML, []byte("[servers]\n")}
	}
	return syntax{parseJSON, []byte("{\n  \"servers\": {}\n}\n")}
}

// Blank returns a config with no servers, in the syntax of a file at path.
func Blank(path string) []byte { return syntaxOf(path).blank }

func isYAML(path string) bool {
	return strings.EqualFold(filepath.Ext(path), ".yaml") || strings.EqualFold(filepath.Ext(path), ".yml")
}

// IsTOML reports whether the file at path is read as TOML.
func IsTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

// Document is a parsed config file.
type Document struct {
	Path string
	Text []byte
	Root *Node // an object
}

// pasteHint names what pasting often leaves in a file, and the parsers describe poorly.
func pasteHint(path string, text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		var hint string
		switch {
		case strings.HasPrefix(line, "```"):
			hint = "is a Markdown fence"
		case strings.Contains(line, "\u00a0"):
			hint = "has a no-break space"
		case strings.ContainsAny(line, "“”"):
			hint = "has curly quotes"
		case isYAML(path) && strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			hint = "is indented with a tab"
		default:
			continue
		}
		return fmt.Sprintf(" (line %d %s)", i+1, hint)
	}
	return ""
}

// ParseValue parses text that may hold any value. Its error starts with path, which decides the syntax.
func ParseValue(path string, text []byte) (*Node, error) {
	root, err := syntaxOf(path).parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", path, err, pasteHint(path, text))
	}
	return root, nil
}

// Parse parses the bytes of a config file, whose extension decides the syntax.
func Parse(path string, data []byte) (Document, error) {
	text, err := UTF8(data)
	if err != nil {
		return Document{}, api.Errorf(api.ConfigParseError, "%s: %v", path, err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return Document{}, api.Errorf(api.ConfigParseError, "%s is empty", path).
			Suggest("Try: mcpgw servers init --force --path " + api.ShellQuote(path))
	}
	root, err := ParseValue(path, text)
	if err != nil {
		return Document{}, api.Errorf(api.ConfigParseError, "%v", err)
	}
	if !root.Is(Object) {
		return Document{}, api.Errorf(api.ConfigParseError, `%s: line %d: the file must hold an object with "servers"`, path, max(1, root.Line))
	}
	return Document{path, text, root}, nil
}

// AlsoOn ends a message about a duplicate with the line of its twin, if that has one.
func AlsoOn(line int) string {
	if line == 0 {
		return ""
	}
	return fmt.Sprintf("; it is also on line %d", line)
}

// Add puts members at the end of an object or a null of the document. The nodes from before the edit no longer belong to it.
func (d *Document) Add(object *Node, members []*Node) error {
	return d.rewrite(object, func(e editor) ([]byte, error) { return e.add(members) })
}

// Remove takes out a member that the object has. It too replaces the document's nodes.
func (d *Document) Remove(object *Node, key string) error {
	return d.rewrite(object, func(e editor) ([]byte, error) { return e.remove(key) })
}

var errNotEditable = errors.New("the servers are not written out in place")

// rewrite edits an object and parses the result, which fails if the edit removed a
// YAML anchor that is in use.
func (d *Document) rewrite(n *Node, edit func(editor) ([]byte, error)) error {
	refuse := func(cause any) error {
		return api.Errorf(api.ConfigInvalid, "Cannot edit %s: %v", d.Path, cause).Suggest("Edit the file by hand")
	}
	if IsTOML(d.Path) {
		return refuse("mcpgw does not write TOML")
	}
	if n.editor == nil {
		return refuse(errNotEditable)
	}
	text, err := edit(n.editor)
	if err != nil {
		return refuse(err)
	}
	if d.Root, err = syntaxOf(d.Path).parse(text); err != nil {
		return refuse("other parts of the file depend on that entry")
	}
	d.Text = text
	return nil
}
