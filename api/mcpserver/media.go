package mcpserver

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// carriesMedia reports whether an operation's data can hold content blocks. One
// in a definition, say as a schema's example, is not content.
func carriesMedia(op *api.Operation) bool {
	return slices.ContainsFunc(op.Results, func(t reflect.Type) bool {
		return t == reflect.TypeFor[api.ToolResult]() || t == reflect.TypeFor[api.BatchReport]() || t == reflect.TypeFor[api.PromptResult]()
	})
}

// lift moves images and audio out of an envelope into blocks that follow it.
// In the envelope, "data" gives way to "block": the index in the result's content.
// Blocks are found at any depth, since batches and jq move them about.
func lift(envelope []byte) ([]byte, []mcp.Content) {
	if !bytes.Contains(envelope, []byte(`"mimeType"`)) {
		return envelope, nil
	}
	l := lifter{d: jsontext.NewDecoder(bytes.NewBuffer(envelope), api.Lenient), indexes: map[medium]int{}}
	if err := l.walk(); err != nil || l.cuts == nil {
		return envelope, nil
	}
	slices.SortFunc(l.cuts, func(a, b cut) int { return cmp.Compare(a.start, b.start) })
	var kept []byte
	var from int64
	for _, c := range l.cuts {
		kept = append(append(kept, envelope[from:c.start]...), `"block":`+strconv.Itoa(c.index)...)
		from = c.end
	}
	return append(kept, envelope[from:]...), l.blocks
}

type lifter struct {
	d       *jsontext.Decoder
	cuts    []cut
	blocks  []mcp.Content
	indexes map[medium]int // servers repeat a block in structuredContent
}

type medium struct{ kind, mimeType, data string }

// cut is the span of a "data" member.
type cut struct {
	start, end int64
	index      int
}

// walk reads one value.
func (l *lifter) walk() error {
	switch l.d.PeekKind() {
	case '{':
		return l.object()
	case '[':
		_, err := l.d.ReadToken()
		for err == nil && l.d.PeekKind() != ']' {
			err = l.walk()
		}
		return l.leave(err)
	}
	return l.d.SkipValue()
}

func (l *lifter) object() error {
	var m medium
	var data cut
	_, err := l.d.ReadToken()
	for err == nil && l.d.PeekKind() != '}' {
		var name jsontext.Value
		if name, err = l.d.ReadValue(); err != nil {
			break
		}
		start := l.d.InputOffset() - int64(len(name))
		switch name := string(name); {
		case l.d.PeekKind() != '"':
			err = l.walk()
		case name == `"type"`:
			err = json.UnmarshalDecode(l.d, &m.kind)
		case name == `"mimeType"`:
			err = json.UnmarshalDecode(l.d, &m.mimeType)
		case name == `"data"`:
			err = json.UnmarshalDecode(l.d, &m.data)
			data = cut{start: start, end: l.d.InputOffset()}
		default:
			err = l.d.SkipValue()
		}
	}
	if m.valid() {
		data.index = l.add(m)
		l.cuts = append(l.cuts, data)
	}
	return l.leave(err)
}

func (l *lifter) leave(err error) error {
	if err == nil {
		_, err = l.d.ReadToken()
	}
	return err
}

// valid is strict, because a client refuses a whole result for one bad block.
func (m medium) valid() bool {
	if m.kind != "image" && m.kind != "audio" || m.mimeType == "" || m.data == "" {
		return false
	}
	_, err := base64.StdEncoding.DecodeString(m.data)
	return err == nil
}

func (l *lifter) add(m medium) int {
	if l.indexes[m] == 0 {
		var block mcp.Content = mcp.NewImageContent(m.data, m.mimeType)
		if m.kind == "audio" {
			block = mcp.NewAudioContent(m.data, m.mimeType)
		}
		l.blocks = append(l.blocks, block)
		l.indexes[m] = len(l.blocks)
	}
	return l.indexes[m]
}
