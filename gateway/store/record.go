package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
)

// recordFormat is the format of a record, wherever it is kept.
const recordFormat = 1

var errUnreadable = errors.New("a stored record cannot be read")

// A record is a Call, a Link or Pins as it is stored.
type record[T any] struct {
	Format int    `json:"format"`
	Serial uint64 `json:"serial,omitzero"` // tells apart the records that one holder writes
	Value  *T     `json:",embed"`
}

// holderMark is the text by which a backend knows the records of a holder, without parsing them.
func holderMark(holder string) string { return `"holder":"` + holder + `"` }

// decode takes the results of reading a record. It returns ErrNotFound for one that has expired.
func decode[T interface{ expiry() time.Time }](data []byte, readErr error) (*T, error) {
	if readErr != nil {
		return nil, readErr
	}
	r := record[T]{Value: new(T)}
	parseErr := json.Unmarshal(data, &r, api.Lenient)
	h := header{Format: r.Format, Expires: (*r.Value).expiry()}
	ok := h.valid()
	if parseErr != nil { // another format may give a field another type
		h, ok = peek(data)
	}
	switch {
	case ok && expired(h.Expires):
		return nil, ErrNotFound
	case h.Format > recordFormat:
		return nil, fmt.Errorf("%w: a newer mcpgw wrote it, in format %d", errUnreadable, h.Format)
	case !ok || parseErr != nil:
		return nil, fmt.Errorf("%w: it is damaged", errUnreadable)
	}
	return r.Value, nil
}

func (c Call) expiry() time.Time { return c.Expires }

func (l Link) expiry() time.Time { return l.Expires }

// A header is the part of a record that the store itself uses. Every format has Format and Expires.
type header struct {
	Format  int       `json:"format"`
	Serial  uint64    `json:"serial"`
	Holder  string    `json:"holder"`
	Share   string    `json:"share"`
	Started time.Time `json:"started"`
	Expires time.Time `json:"expires"`
}

func peek(data []byte) (h header, ok bool) {
	err := json.Unmarshal(data, &h, api.Lenient)
	return h, err == nil && h.valid()
}

func (h header) valid() bool { return h.Format > 0 && !h.Expires.IsZero() }

// expired counts in whole milliseconds, as the indexes do.
func expired(expires time.Time) bool { return expires.UnixMilli() < now() }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	var digits [32]byte
	hex.Encode(digits[:], sum[:16])
	return string(digits[:])
}

func shortDigest(text string) string { return digest(text)[:16] }

// shareName returns the SHARE of a call.
func shareName(share, owner string) string { return shortDigest(cmp.Or(share, owner)) }

func (c *Call) share() string { return shareName(c.Share, c.Owner) }

func (r Ref) name() string {
	owner := digest(r.Owner)
	return owner[:16] + digest(owner+r.ID)
}
