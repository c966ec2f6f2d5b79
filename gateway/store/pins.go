package store

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// Pins are the approved definitions of one server's tools.
type Pins struct {
	// Tools is keyed by name. A tool has several pins if the server defines it
	// differently for different callers.
	Tools map[string][]Pin `json:"tools"`

	stored string // the record that they were read from
}

// Pin is one approved definition.
type Pin struct {
	Digest     string         `json:"digest"`     // of the definition as the server sent it
	Definition jsontext.Value `json:"definition"` // with secrets masked
}

func (s *common) Pins(_ context.Context, server string, known *Pins) (*Pins, error) {
	data, err := s.backend.pins(digest(server))
	if err != nil {
		return nil, s.failure(err)
	}
	if known != nil && known.stored == string(data) {
		return known, nil
	}
	r := record[Pins]{Value: &Pins{stored: string(data)}}
	if json.Unmarshal(data, &r, api.Lenient) != nil || r.Format != recordFormat {
		return nil, s.failure(fmt.Errorf("%w: its pins are damaged, or a newer mcpgw wrote them", errUnreadable))
	}
	return r.Value, nil
}

func (s *common) SwapPins(_ context.Context, server string, old *Pins, tools map[string][]Pin) (swapped bool, err error) {
	var before []byte
	if old != nil {
		before = []byte(old.stored)
	}
	err = s.backend.swapPins(digest(server), before, api.Marshal(record[Pins]{Format: recordFormat, Value: &Pins{Tools: tools}}))
	return err == nil, s.failure(unlessMissing(err))
}

func (d *disk) pins(name string) (record []byte, err error) {
	err = d.query(`SELECT record FROM pins WHERE name = ?`, name).scan(&record)
	return record, err
}

func (d *disk) swapPins(name string, old, record []byte) error {
	return d.change(func(c *connection) error {
		if old == nil {
			return c.alter(`INSERT OR IGNORE INTO pins (name, record) VALUES (?, ?)`, name, record)
		}
		return c.alter(`UPDATE pins SET record = ? WHERE name = ? AND record = ?`, record, name, old)
	})
}

func (r *redisBackend) pins(name string) ([]byte, error) { return r.get("pins:" + name) }

func (r *redisBackend) swapPins(name string, old, record []byte) error {
	return redisError(r.run("swap", prefix+"pins:"+name, old, record).Err())
}
