package jq

import (
	"bufio"
	"encoding/binary"
	"io"
)

// A message is a number and two byte strings, each after its length.
//
// In a request they are the limit on output, the expression and the input. In
// a reply they are a status, the text of an error, and the outputs, each ending
// in a newline.
type message struct {
	number     int64
	text, data []byte
}

// The statuses of a reply.
const (
	succeeded = iota
	failed
	exhausted // the child is exiting
)

func (m message) write(w *bufio.Writer) error {
	// A bufio.Writer keeps its first error for Flush.
	_ = binary.Write(w, binary.BigEndian, []int64{m.number, int64(len(m.text)), int64(len(m.data))})
	_, _ = w.Write(m.text)
	_, _ = w.Write(m.data)
	return w.Flush()
}

func readMessage(r io.Reader) (message, error) {
	head := make([]int64, 3)
	if err := binary.Read(r, binary.BigEndian, head); err != nil {
		return message{}, err
	}
	number, text, data := head[0], head[1], head[2]
	if min(text, data) < 0 || max(text, data) > memoryLimit {
		return message{}, errMemory
	}
	body := make([]byte, text+data)
	_, err := io.ReadFull(r, body)
	return message{number, body[:text], body[text:]}, err
}
