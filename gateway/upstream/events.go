package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// position is where an event stream can be resumed, and how soon.
type position struct {
	id    string
	retry time.Duration
}

// eventReader reads an HTTP body, as server-sent events or as one message.
type eventReader struct {
	r       *bufio.Reader
	frame   frame
	at      *position
	afterCR bool // a line feed that comes next ends no line
}

var bodyReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 16<<10) }}

func newEventReader(s *Session, body io.Reader, at *position) *eventReader {
	e := &eventReader{r: bodyReaders.Get().(*bufio.Reader), frame: frame{s: s}, at: at}
	e.r.Reset(&stickyReader{r: body})
	return e
}

// stickyReader repeats its first error, which a bufio.Reader reports only once.
type stickyReader struct {
	r   io.Reader
	err error
}

func (s *stickyReader) Read(p []byte) (n int, _ error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}

func (e *eventReader) release() {
	e.frame.end()
	e.r.Reset(nil)
	bodyReaders.Put(e.r)
}

// peek waits for input, and returns all that is buffered.
func (e *eventReader) peek() ([]byte, error) {
	if _, err := e.r.Peek(1); err != nil {
		return nil, err
	}
	return e.r.Peek(e.r.Buffered())
}

func (e *eventReader) discard(n int) { _, _ = e.r.Discard(n) }

// firstByte skips a byte order mark and blank space, and returns what follows, or 0.
func (e *eventReader) firstByte() byte {
	for {
		buf, err := e.peek()
		if err != nil {
			return 0
		}
		if bytes.IndexByte([]byte("\uFEFF \t\r\n"), buf[0]) < 0 {
			return buf[0]
		}
		e.discard(1)
	}
}

// whole returns the rest of the body, which is the reply to the given request.
func (e *eventReader) whole(id, length int64) ([]byte, error) {
	for e.frame.size = int(length); !e.frame.dropping(); {
		buf, err := e.peek()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return e.frame.end(), err
		}
		e.frame.add(buf)
		e.discard(len(buf))
	}
	if e.frame.dropping() {
		e.frame.refuse(id)
	}
	return e.frame.end(), nil
}

// each hands every event to handle, which then owns the data; that of an event
// past a limit is empty. It returns nil if the stream ended in good order.
func (e *eventReader) each(handle func(name string, data []byte)) error {
	e.firstByte()
	name, id, hasData := "", e.at.id, false
	for {
		field, hasValue, err := e.field()
		var value []byte
		switch {
		case err != nil:
		case field == "" && !hasValue:
			e.at.id = id
			if data := e.frame.end(); hasData {
				handle(name, data)
			}
			name, hasData = "", false
		case field == "data":
			if hasData {
				e.frame.add([]byte("\n"))
			}
			if hasData = true; hasValue {
				err = e.value(e.frame.add)
			}
		case hasValue:
			err = e.value(func(piece []byte) { value = append(value, piece[:min(len(piece), framingBytes-len(value))]...) })
		}
		if err != nil {
			// Some servers leave out the blank line after their last event.
			if data := e.frame.end(); jsontext.Value(data).IsValid(api.Lenient) {
				handle(name, data)
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		switch field {
		case "event":
			name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.at.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}

// field reads a line up to its colon or its end. A name that is longer than
// any known one comes back cut short.
func (e *eventReader) field() (name string, hasValue bool, err error) {
	text := make([]byte, 0, 8)
	for {
		c, err := e.r.ReadByte()
		afterCR := e.afterCR
		e.afterCR = c == '\r'
		switch {
		case err != nil:
			return "", false, err
		case c == '\n' && afterCR:
		case c == ':', c == '\n', c == '\r':
			return string(text), c == ':', nil
		case len(text) < cap(text):
			text = append(text, c)
		}
	}
}

// value hands the rest of a line to add, in pieces.
func (e *eventReader) value(add func([]byte)) error {
	if buf, _ := e.peek(); len(buf) > 0 && buf[0] == ' ' {
		e.discard(1)
	}
	for {
		buf, err := e.peek()
		if err != nil {
			return err
		}
		piece, _, _ := bytes.Cut(buf, []byte("\n"))
		piece, _, _ = bytes.Cut(piece, []byte("\r"))
		add(piece)
		if len(piece) < len(buf) {
			e.afterCR = buf[len(piece)] == '\r'
			e.discard(len(piece) + 1)
			return nil
		}
		e.discard(len(piece))
	}
}
