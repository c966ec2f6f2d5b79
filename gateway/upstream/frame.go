package upstream

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"time"

	"mcpgw/api"
)

const (
	// largeBytes is the size past which a message counts against maxBufferedBytes.
	largeBytes = 64 << 10
	// framingBytes is what a reply may take besides its result.
	framingBytes = 4 << 10

	tooLarge = "sent a result past the limit of %d bytes (%s)"
)

// frame gathers a message that comes in pieces. Once it is past a limit it
// drops the pieces, and fails each request that they turn out to answer.
type frame struct {
	s    *Session
	buf  []byte
	held int64 // of Host.Bytes
	size int   // what it is expected to grow to, or 0

	skim      *skimmer // if not nil, it follows every piece
	limit     int64    // the limit that it is past
	limitName string   // empty while it is within all
}

func (f *frame) add(piece []byte) {
	if !f.dropping() && !f.reserve(int64(len(f.buf)+len(piece))) {
		if f.skim == nil {
			f.skim = new(skimmer)
			f.follow(f.buf)
		}
		f.take()
	}
	if f.skim != nil {
		f.follow(piece)
	}
	if f.dropping() {
		for _, id := range f.skim.replies {
			f.refuse(id)
		}
		f.skim.replies = nil
		return
	}
	if need := len(f.buf) + len(piece); need > cap(f.buf) && len(f.buf) > 0 {
		// Large messages tend to be as large as the last, and a good guess saves every later copy.
		guess := f.size
		if guess < need {
			guess = int(f.s.lastSize.Load()) + framingBytes
		}
		if guess < need || need < framingBytes {
			guess = 2 * need
		}
		f.buf = append(make([]byte, 0, min(guess, 64*need)), f.buf...)
	}
	f.buf = append(f.buf, piece...)
}

func (f *frame) dropping() bool { return f.limitName != "" }

func (f *frame) refuse(id int64) { f.s.reject(id, api.ResultTooLarge, tooLarge, f.limit, f.limitName) }

func (f *frame) follow(text []byte) {
	for len(text) > 0 {
		text = text[f.skim.object(text):]
	}
}

// reserve reports whether the frame may grow to size, and notes the limit if not.
func (f *frame) reserve(size int64) bool {
	if size <= framingBytes {
		return true
	}
	budget := &f.s.srv.host.Bytes
	switch limit := f.s.srv.limits().MaxResultBytes; {
	case limit > 0 && size-framingBytes > limit:
		f.limit, f.limitName = limit, "maxResultBytes"
	case size <= largeBytes:
	case budget.Take(size - f.held):
		f.held = size
	default:
		f.limit, f.limitName = budget.Limit(), "maxBufferedBytes"
	}
	return !f.dropping()
}

// take hands over what was gathered, which no longer counts against the budget.
func (f *frame) take() []byte {
	text := f.buf
	if f.held > 0 {
		f.s.srv.host.Bytes.Give(f.held)
		f.s.lastSize.Store(f.held)
	}
	f.buf, f.held = nil, 0
	return text
}

// end is take, and readies the frame for the next message.
func (f *frame) end() []byte {
	text := f.take()
	if f.dropping() {
		f.s.srv.Logf("Dropped a message past the limit of %d bytes (%s)", f.limit, f.limitName)
	}
	*f = frame{s: f.s}
	return text
}

// linePatience is how long an object that spans lines may pause before it
// counts as cut off.
const linePatience = 2 * time.Second

// lineReader frames a child's stdout: one message a line, but for servers that
// print theirs over several.
type lineReader struct {
	mu    sync.Mutex
	frame frame
	pause *time.Timer // not nil between the lines of an object
}

// readLines receives messages from r until it ends.
func (s *Session) readLines(r io.Reader) {
	lines := &lineReader{frame: frame{s: s}}
	for br := bufio.NewReaderSize(r, largeBytes); ; {
		piece, err := br.ReadSlice('\n')
		last := err != nil && !errors.Is(err, bufio.ErrBufferFull)
		lines.add(piece, err == nil, last)
		if last {
			return
		}
	}
}

func (l *lineReader) add(piece []byte, endsLine, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := &l.frame
	if l.pause != nil {
		l.pause.Stop()
		l.pause = nil
		if len(piece) > 0 && piece[0] == '{' { // an inner line would be indented
			f.s.receive(f.end(), origin{})
		}
	}
	f.add(piece)
	switch {
	case last: // a reply that the server's death cut short is lost, not malformed
		f.s.skip(f.s.receive(f.end(), origin{more: true}))
	case !endsLine:
	case f.skim == nil || f.skim.depth == 0:
		if unfinished := f.s.receive(f.end(), origin{more: true}); unfinished != nil {
			f.skim = new(skimmer)
			f.add(unfinished)
			l.wait()
		}
	default:
		l.wait()
	}
}

func (l *lineReader) wait() {
	var pause *time.Timer
	pause = time.AfterFunc(linePatience, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.pause == pause {
			l.pause = nil
			l.frame.s.receive(l.frame.end(), origin{})
		}
	})
	l.pause = pause
}
