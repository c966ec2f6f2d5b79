package budget

import (
	"bytes"
	"io"
	"os"

	"mcpgw/api"
)

// Piece is bytes that an account keeps, in memory or in its file. It can be read
// for as long as that account is open. The zero value is empty.
type Piece struct {
	data         []byte
	file         *os.File // nil if the bytes are in data
	offset, size int64
}

// Size returns the length of pieces together.
func Size(pieces []Piece) (size int64) {
	for _, p := range pieces {
		size += p.size
	}
	return size
}

// Keep holds data while the account waits: in memory if there is room, and else
// in a file. What the account was using counts as room. It never waits, and
// the caller must drop its own references to data.
func (a *Account) Keep(data []byte) Piece {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n := int64(len(data)); a.set(a.kept+n, max(0, a.working-n), false) {
		return Piece{data: data, size: n}
	}
	return a.spill(data)
}

// Spill is Keep for bytes that are not to stay in memory. The caller may reuse data.
func (a *Account) Spill(data []byte) Piece {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.spill(data)
}

func (a *Account) spill(data []byte) Piece {
	n := int64(len(data))
	if err := a.write(data); err != nil {
		// The bytes may be the result of a call that has run, so the limit gives way.
		a.set(a.kept+n, a.working, true)
		return Piece{data: bytes.Clone(data), size: n}
	}
	a.countSpilled(n)
	return Piece{file: a.file, offset: a.spilled - n, size: n}
}

func (a *Account) write(data []byte) (err error) {
	if a.users == 0 {
		return os.ErrClosed
	}
	if a.file == nil {
		if a.file, err = os.CreateTemp(a.memory.Dir, "spill-"); err != nil {
			return err
		}
		_ = os.Remove(a.file.Name()) // Windows refuses while the file is open, so closeFile does it again
	}
	_, err = a.file.WriteAt(data, a.spilled)
	return err
}

func (a *Account) countSpilled(n int64) {
	a.spilled += n
	a.memory.spilled.Force(a.holder, n)
	a.memory.spilledBytes.Add(n)
}

func (a *Account) closeFile() {
	if a.file != nil {
		_ = a.file.Close() // nothing will read it
		_ = os.Remove(a.file.Name())
		a.countSpilled(-a.spilled)
	}
}

// Free gives back the memory of one of the account's pieces, which the caller drops.
func (a *Account) Free(p Piece) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.set(a.kept-int64(len(p.data)), a.working, true)
}

// Receive reads n bytes of r for [Account.Load], and never waits for another account.
func (a *Account) Receive(r io.Reader, n int64) ([]Piece, error) {
	if a.OverLimit() || a.TryUse(n) {
		data := make([]byte, n)
		_, err := io.ReadFull(r, data)
		return []Piece{{data: data, size: n}}, err
	}
	var pieces []Piece
	for buf := make([]byte, Small); n > 0; n -= Small {
		part := buf[:min(n, Small)]
		if _, err := io.ReadFull(r, part); err != nil {
			return nil, err
		}
		pieces = append(pieces, a.Spill(part))
	}
	return pieces, nil
}

// Load returns the bytes of pieces, joined. If that takes memory, it does as Use does.
func (a *Account) Load(pieces ...Piece) ([]byte, error) {
	if len(pieces) == 1 && pieces[0].file == nil {
		return pieces[0].data, nil
	}
	size := Size(pieces)
	a.Use(size)
	data := make([]byte, size)
	rest := data
	for _, p := range pieces {
		if p.file == nil {
			copy(rest, p.data)
		} else if _, err := p.file.ReadAt(rest[:p.size], p.offset); err != nil {
			return nil, api.Errorf(api.StoreUnavailable, "A result that waited in a file could not be read back: %v", err).AfterSending()
		}
		rest = rest[p.size:]
	}
	return data, nil
}

// WriteTo writes the bytes without loading them.
func (p Piece) WriteTo(w io.Writer) (int64, error) {
	if p.file != nil {
		return io.Copy(w, io.NewSectionReader(p.file, p.offset, p.size))
	}
	n, err := w.Write(p.data)
	return int64(n), err
}
