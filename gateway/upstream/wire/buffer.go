package wire

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"mcpgw/gateway/budget"
)

const (
	// largeBytes is the size past which a message counts against maxBufferedBytes.
	largeBytes = budget.Small
	// envelopeBytes is how much a reply may take besides its result.
	envelopeBytes = 4 << 10
)

// Limits bounds the memory that the messages of one session take while they are read.
type Limits struct {
	MaxResultBytes func() int64 // returns 0 for no limit
	Memory         *budget.Memory

	lastLargeSize atomic.Int64
}

// CheckResult returns an error if a result of this size is past maxResultBytes.
func (l *Limits) CheckResult(size int) error {
	if limit := l.MaxResultBytes(); limit > 0 && int64(size) > limit {
		return fmt.Errorf("a result past the limit of %d bytes (maxResultBytes)", limit)
	}
	return nil
}

// buffer gathers a message that comes in pieces: in memory or, once there is no
// room, in a file. Past maxResultBytes it drops the pieces, and reports each reply
// that it finds in them.
type buffer struct {
	reader       Reader
	size         int
	text         []byte
	spilled      []budget.Piece  // in place of text
	memory       *budget.Account // nil until the message is large
	expectedSize int             // not positive if unknown
	skimmer      *skimmer        // if not nil, it reads every piece
	spansLines   bool            // an object is known to go on past the first line
	exceeded     error           // nil while the message is within maxResultBytes
}

func (b *buffer) add(piece []byte) {
	if b.size += len(piece); b.exceeded == nil && b.size > envelopeBytes {
		b.exceeded = b.reader.Limits.CheckResult(b.size - envelopeBytes)
	}
	inMemory := b.exceeded == nil && b.spilled == nil && b.grow()
	if !inMemory && b.skimmer == nil {
		b.skimmer = new(skimmer)
		b.skimmer.read(b.text)
	}
	if b.skimmer != nil {
		b.skimmer.read(piece)
	}
	switch {
	case inMemory:
		b.text = append(b.text, piece...)
	case b.exceeded == nil:
		b.spill(piece)
	default:
		b.drop()
	}
}

// grow makes room for the whole size in text, and reports false if the budget has none.
func (b *buffer) grow() bool {
	if b.size <= cap(b.text) || len(b.text) == 0 && b.size <= largeBytes {
		return true
	}
	capacity := b.capacityFor(b.size)
	if capacity > largeBytes {
		if b.memory == nil {
			b.memory = b.reader.Limits.Memory.NewAccount("") // whose reply it is may show only at its end
		}
		if b.memory.EndUse(); !b.memory.TryUse(int64(capacity)) {
			return false
		}
	}
	b.text = append(make([]byte, 0, capacity), b.text...)
	return true
}

// capacityFor guesses the final size of the message, since a good guess saves
// every later copy. A large message tends to be as large as the last one.
func (b *buffer) capacityFor(size int) int {
	guess := b.expectedSize
	if guess < size {
		guess = int(b.reader.Limits.lastLargeSize.Load()) + envelopeBytes
	}
	if guess < size || size < envelopeBytes {
		guess = 2 * size
	}
	return min(guess, 64*size)
}

// spill adds a piece to the file. Short pieces are gathered in text first.
func (b *buffer) spill(piece []byte) {
	if b.spilled == nil {
		b.spilled, b.text = []budget.Piece{b.memory.Spill(b.text)}, nil
	}
	if b.text = append(b.text, piece...); len(b.text) >= largeBytes {
		b.spilled, b.text = append(b.spilled, b.memory.Spill(b.text)), b.text[:0]
	}
}

// drop discards all that has come.
func (b *buffer) drop() {
	if b.memory != nil {
		b.memory.Close()
	}
	b.text, b.spilled, b.memory = nil, nil, nil
	for _, id := range b.skimmer.replyIDs {
		b.reader.Receiver.BadReply(id, b.exceeded)
	}
	b.skimmer.replyIDs = nil
}

// finish makes the buffer ready for the next message, and then gives this one to
// handle. The text is empty if it was dropped, or if the Receiver has taken it in its file.
func (b *buffer) finish(handle func(text []byte)) {
	m := *b
	*b = buffer{reader: m.reader}
	switch {
	case m.exceeded != nil:
		m.reader.Receiver.Logf("Dropped %v", m.exceeded)
	case m.spilled != nil:
		defer m.memory.Close()
		m.text = m.unspill()
	case m.memory != nil:
		m.memory.Close() // whoever keeps the message counts it
		if cap(m.text) > len(m.text)+len(m.text)/4 {
			m.text = bytes.Clone(m.text) // or it would hold far more than they count
		}
	}
	if m.exceeded == nil && m.size > largeBytes {
		m.reader.Limits.lastLargeSize.Store(int64(m.size))
	}
	handle(m.text)
}

// unspill leaves a lone reply to its caller, so that the messages behind it need
// not wait. It loads anything else.
func (b *buffer) unspill() []byte {
	b.spilled = append(b.spilled, b.memory.Spill(b.text))
	pieces, k := b.spilled, b.skimmer
	isLoneReply := k.objects == 1 && k.depth == 0 && k.hasVersion && len(k.replyIDs) == 1
	if isLoneReply && b.reader.Receiver.SpilledReply(k.replyIDs[0], b.memory, pieces) {
		return nil
	}
	text, err := b.memory.Load(pieces...)
	if err != nil {
		for _, id := range k.replyIDs {
			b.reader.Receiver.BadReply(id, err)
		}
	}
	return text
}
