package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// message is a JSON object read as JSON-RPC. Its values are slices of the text.
type message struct {
	id, method, params, result, failure jsontext.Value

	versioned  bool // it has "jsonrpc"
	foreign    bool // it has a member that JSON-RPC does not
	isError    bool
	needsInput bool
}

// isRPC tells a message from a JSON log line. A request behind other text
// counts only if servers send such, since some log each request that they get.
func (m *message) isRPC(glued bool) bool {
	if glued && m.method != nil && present(m.id) {
		method := decode[mcp.MCPMethod](m.method)
		return m.versioned && (method == mcp.MethodElicitationCreate || method == mcp.MethodListRoots || method == mcp.MethodSamplingCreateMessage)
	}
	return m.versioned || !m.foreign && m.id != nil && m.method == nil && (m.result.Kind() == '{' || m.failure.Kind() == '{')
}

// parseID reads one of our ids, which a server may echo as a string or a
// float. It returns 0 for anything else.
func parseID(v []byte) int64 {
	f, err := strconv.ParseFloat(string(bytes.Trim(v, "\" \t\r\n")), 64)
	if err != nil || f < 1 || f > 1<<53 || f != float64(int64(f)) {
		return 0
	}
	return int64(f)
}

// nextObject returns where the first thing that looks like a JSON object
// begins, or -1.
func nextObject(text []byte) int {
	for at := 0; ; {
		i := bytes.IndexByte(text[at:], '{')
		if i < 0 {
			return -1
		}
		at += i + 1
		if at < len(text) && text[at] == '"' {
			return at - 1
		}
		if rest := bytes.TrimLeft(text[at:], " \t\r\n"); len(rest) == 0 || rest[0] == '"' {
			return at - 1
		}
	}
}

// scanner walks text in place: a Decoder does not copy from a bytes.Buffer.
type scanner struct {
	text []byte
	buf  bytes.Buffer
	dec  jsontext.Decoder
	err  error
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// scan validates the object at the start of text, picks out its parts in the
// same pass, and returns its length.
func scan(text []byte) (m message, n int, err error) {
	s := scanners.Get().(*scanner)
	if len(text) <= largeBytes { // a pooled scanner keeps its text alive
		defer scanners.Put(s)
	}
	s.text, s.buf, s.err = text, *bytes.NewBuffer(text), nil
	s.dec.Reset(&s.buf, api.Lenient)
	if s.dec.PeekKind() != '{' {
		return m, 0, errors.New("not an object")
	}
	for s.token(); s.more(); {
		switch string(s.value()) {
		case `"jsonrpc"`:
			m.versioned = s.value() != nil
		case `"id"`:
			m.id = s.value()
		case `"method"`:
			if m.method = s.value(); !present(m.method) {
				m.method = nil
			}
		case `"params"`:
			m.params = s.value()
		case `"error"`:
			m.failure = s.value()
		case `"result"`:
			s.result(&m)
		default:
			m.foreign = s.value() != nil
		}
	}
	if n = s.token(); s.err == nil && m.versioned {
		m.dropUnset()
	}
	return m, n, s.err
}

// dropUnset clears the members that a server writes only because one struct
// serves for all its messages.
func (m *message) dropUnset() {
	if string(m.method) == `""` {
		m.method = nil
	}
	if m.failure.Kind() == '{' && (m.method != nil || m.result.Kind() == '{') &&
		decode[int](api.Member(m.failure, "code")) == 0 && textOf(api.Member(m.failure, "message")) == "" {
		m.failure = nil
	}
	if m.result.Kind() == '{' || m.failure.Kind() == '{' {
		m.method = nil
	}
}

func (s *scanner) result(m *message) {
	m.isError, m.needsInput = false, false
	if s.dec.PeekKind() != '{' {
		m.result = s.value()
		return
	}
	start := s.token() - 1
	for s.more() {
		switch name, value := s.value(), s.value(); string(name) {
		case `"isError"`:
			m.isError = string(value) == "true"
		case `"resultType"`:
			m.needsInput = string(value) == `"input_required"`
		}
	}
	if end := s.token(); s.err == nil {
		m.result = s.text[start:end:end]
	}
}

func (s *scanner) more() bool { return s.err == nil && s.dec.PeekKind() != '}' }

// token reads a brace, and returns the offset after it.
func (s *scanner) token() int {
	if s.err == nil {
		_, s.err = s.dec.ReadToken()
	}
	return int(s.dec.InputOffset())
}

func (s *scanner) value() (v jsontext.Value) {
	if s.err == nil {
		v, s.err = s.dec.ReadValue()
	}
	if s.err != nil {
		return nil
	}
	end := int(s.dec.InputOffset())
	return s.text[end-len(v) : end : end]
}

// repair mends what real servers get wrong in JSON. NaN and Infinity, which
// Python writes, become null as they do in JavaScript, and control characters
// in strings are escaped.
func repair(text []byte) []byte {
	out := make([]byte, 0, len(text))
	var lex lexer
	for len(text) > 0 {
		c, n := text[0], 1
		switch inString := lex.step(c); {
		case inString && c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		case inString || nonNumber(text) == 0:
			out = append(out, c)
		default:
			out, n = append(out, "null"...), nonNumber(text)
		}
		text = text[n:]
	}
	return out
}

// nonNumber returns the length of the NaN or Infinity that text begins with, or 0.
func nonNumber(text []byte) int {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if len(text) >= len(word) && string(text[:len(word)]) == word {
			return len(word)
		}
	}
	return 0
}

// lexer tracks whether JSON text is inside a string.
type lexer struct{ inString, escaped bool }

// step reports whether c is part of a string, quotes included.
func (l *lexer) step(c byte) bool {
	switch {
	case l.escaped:
		l.escaped = false
	case c == '"':
		l.inString = !l.inString
		return true
	case c == '\\':
		l.escaped = l.inString
	}
	return l.inString
}

// skimmer follows the outline of text that is too large or too broken to scan.
// It keeps none of it, and finds the ids of the replies in it.
type skimmer struct {
	replies []int64
	depth   int

	lex     lexer
	word    []byte // the start of the top-level name or value being read
	inID    bool
	id      int64
	isReply bool
}

// object reads text up to the end of the next top-level object, and returns how
// much that is.
func (k *skimmer) object(text []byte) int {
	const longestWord = 32
	for i, c := range text {
		if k.depth == 0 {
			if c == '{' {
				*k = skimmer{replies: k.replies, depth: 1, word: k.word[:0]}
			}
			continue
		}
		if !k.lex.step(c) {
			switch c {
			case '{', '[':
				k.depth++
			case '}', ']':
				if k.depth--; k.depth == 0 {
					k.endWord(c)
					return i + 1
				}
			case ':', ',':
				if k.depth == 1 {
					k.endWord(c)
					continue
				}
			}
		}
		if k.depth == 1 && (c > ' ' || k.lex.inString) && len(k.word) < longestWord {
			k.word = append(k.word, c)
		}
	}
	return len(text)
}

func (k *skimmer) endWord(delimiter byte) {
	known := k.isReply && k.id != 0
	switch {
	case delimiter == ':':
		k.inID = string(k.word) == `"id"`
		k.isReply = k.isReply || string(k.word) == `"result"` || string(k.word) == `"error"`
	case k.inID:
		k.inID, k.id = false, parseID(k.word)
	}
	if k.word = k.word[:0]; !known && k.isReply && k.id != 0 {
		k.replies = append(k.replies, k.id)
	}
}
