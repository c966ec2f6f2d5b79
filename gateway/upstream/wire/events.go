package wire

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// IsEventStream reports whether a response declares itself an event stream.
func IsEventStream(resp *http.Response) bool {
	return strings.Contains(strings.ToLower(resp.Header.Get("Content-Type")), api.EventStream)
}

// Position is where an event stream can be resumed, and how soon.
type Position struct {
	LastEventID string
	Retry       time.Duration
}

// ReadEvents hands every event of a stream to handle, which may keep the data.
// An event that is past a limit, or a reply that the Receiver took, has no data.
// ReadEvents keeps at up to date, and
// returns nil if the stream ended without an error.
func (r Reader) ReadEvents(body io.Reader, at *Position, handle func(name string, data []byte)) error {
	events := eventReader{data: buffer{reader: r}, at: at, id: at.LastEventID, handle: handle}
	defer events.end()
	return readPieces(body, func(piece []byte) bool {
		events.add(piece)
		return true
	})
}

// ReadResponse hands on the messages in the response to the request with the
// given id. If the body is an event stream, it calls afterEvent after each
// event. The body's first byte decides that, since Content-Type is often wrong.
func (r Reader) ReadResponse(resp *http.Response, id int64, at *Position, afterEvent func()) error {
	events := eventReader{data: buffer{reader: r}, at: at, id: at.LastEventID, handle: func(_ string, data []byte) {
		r.Parse(data)
		afterEvent()
	}}
	whole := buffer{reader: r, expectedSize: int(resp.ContentLength)}
	isFirst, isStream := true, false
	err := readPieces(resp.Body, func(piece []byte) bool {
		if isFirst {
			startsField := strings.IndexByte("deir:", piece[0]) >= 0 // data, event, id, retry or a comment
			isFirst, isStream = false, startsField || piece[0] != '{' && piece[0] != '[' && IsEventStream(resp)
		}
		if isStream {
			events.add(piece)
		} else {
			whole.add(piece)
		}
		return whole.exceeded == nil
	})
	events.end()
	if whole.exceeded != nil {
		r.Receiver.BadReply(id, whole.exceeded)
	}
	whole.finish(func(text []byte) {
		if err == nil || jsontext.Value(text).IsValid(api.Lenient) {
			r.Parse(text)
		}
	})
	return err
}

const pieceBytes = 16 << 10

var pieceBuffers = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

// readPieces hands a body to add, until add returns false. A piece is a line with
// its CR or LF, or a part of a longer line, and is valid only during the call. A
// byte order mark and blank space at the start are left out.
func readPieces(body io.Reader, add func(piece []byte) bool) error {
	buf := pieceBuffers.Get().(*[pieceBytes]byte)
	defer pieceBuffers.Put(buf)
	pieces := bufio.NewScanner(body)
	pieces.Buffer(buf[:], pieceBytes)
	pieces.Split(splitPiece)
	for atStart := true; pieces.Scan(); {
		piece := pieces.Bytes()
		if atStart {
			piece = bytes.TrimLeft(piece, "\uFEFF \t\r\n")
			atStart = len(piece) == 0
		}
		if !atStart && !add(piece) {
			break
		}
	}
	return pieces.Err()
}

func splitPiece(data []byte, atEOF bool) (int, []byte, error) {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	line, _, _ = bytes.Cut(line, []byte("\r"))
	if len(data) == 0 || len(line) == len(data) && len(data) < pieceBytes && !atEOF {
		return 0, nil, nil
	}
	n := min(len(line)+1, len(data))
	return n, data[:n], nil
}

// eventReader gathers server-sent events from the pieces of a body. Libraries
// hold each event whole, so they cannot drop one that is too large and go on.
type eventReader struct {
	at     *Position
	handle func(name string, data []byte)

	name, id string
	data     buffer
	hasData  bool
	inData   bool // the current line is a data field
	midLine  bool // the last piece did not end its line
	afterCR  bool // the last piece ended in CR, so an LF that comes next belongs to it
}

func (e *eventReader) add(piece []byte) {
	text := bytes.TrimRight(piece, "\r\n")
	switch {
	case e.afterCR && piece[0] == '\n':
	case e.midLine && e.inData:
		e.data.add(text)
	case e.midLine: // other fields are cut short
	case len(text) > 0:
		name, value, _ := bytes.Cut(text, []byte(":"))
		e.addField(name, bytes.TrimPrefix(value, []byte(" ")))
	default: // a blank line ends the event
		e.at.LastEventID = e.id
		if e.hasData {
			e.data.finish(func(data []byte) { e.handle(e.name, data) })
		}
		e.name, e.hasData = "", false
	}
	e.midLine, e.afterCR = len(text) == len(piece), piece[len(piece)-1] == '\r'
}

func (e *eventReader) addField(name, value []byte) {
	e.inData = false
	switch string(name) {
	case "data":
		if e.hasData {
			e.data.add([]byte("\n"))
		}
		e.data.add(value)
		e.hasData, e.inData = true, true
	case "event":
		e.name = string(value)
	case "id":
		e.id = string(value)
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
			e.at.Retry = time.Duration(ms) * time.Millisecond
		}
	}
}

// end hands on a last event that lacks its blank line, as some servers' do.
func (e *eventReader) end() {
	e.data.finish(func(data []byte) {
		if len(data) > 0 && jsontext.Value(data).IsValid(api.Lenient) {
			e.handle(e.name, data)
		}
	})
}
