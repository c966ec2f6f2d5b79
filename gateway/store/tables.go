package store

import (
	"bytes"
	"cmp"
	"database/sql"
	"errors"
	"time"

	"mcpgw/gateway/budget"
)

const (
	// chunkSize is near the size of a page of a result, since a read loads whole chunks.
	chunkSize = 16 << 10
	// smallBlob is the most data that a blob keeps in its own row.
	smallBlob = 2 << 10

	// sweepSize is how many expired calls or old files are deleted at a time, so
	// that nobody waits for a whole day's worth.
	sweepSize = 1000

	// These statements are used in more than one place.
	selectCall         = `SELECT record, mirrored FROM calls WHERE name = ? AND expires >= ?`
	putLink            = `REPLACE INTO links (name, share, expires, record) VALUES (?, ?, ?, ?)`
	removeExpiredCalls = `DELETE FROM calls WHERE id IN (SELECT id FROM calls WHERE expires < ? LIMIT ?)`
)

func now() int64 { return time.Now().UnixMilli() }

func (d *disk) claim(call entry, limit budget.Limit) (prior []byte, err error) {
	err = d.change(func(c *connection) error {
		if err := c.admitCall(call.share, limit); err != nil {
			return err
		}
		err := c.alter(`INSERT INTO calls (name, share, started, expires, record) VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO NOTHING`,
			call.name, call.share, call.started.UnixMicro(), call.expires.UnixMilli(), call.record)
		if !errors.Is(err, ErrNotFound) {
			c.totals.count(call.share, usage{calls: 1})
			return err
		}
		if err := d.refreshMirrors(c, `mirrored AND name = ?`, call.name); err != nil {
			return err
		}
		if err := c.query(selectCall, call.name, now()).scan(&prior, new(bool)); !errors.Is(err, ErrNotFound) {
			return err
		}
		return c.putCall(call, false)
	})
	if err == nil {
		return prior, nil
	} else if d.db.Load() == nil {
		return nil, err
	}
	// A repeat needs no write, so it is answered even past the limit, or when the disk is full or locked.
	if prior, readErr := d.call(call.name); readErr == nil && !bytes.Equal(prior, call.record) {
		return prior, nil
	}
	return nil, err
}

// putCall stores a call in place of any that has its name, whose blobs it removes.
func (c *connection) putCall(call entry, mirrored bool) error {
	c.totals.count(call.share, usage{calls: 1})
	return c.exec(`REPLACE INTO calls (name, share, started, expires, record, mirrored) VALUES (?, ?, ?, ?, ?, ?)`,
		call.name, call.share, call.started.UnixMicro(), call.expires.UnixMilli(), call.record, mirrored)
}

func (d *disk) save(call entry, b *blob) error {
	if b == nil {
		return d.change(func(c *connection) error { return d.updateCall(c, call) })
	}
	return d.submit(&change{blob: b, bytes: b.size(), apply: func(c *connection) error {
		err := c.admitBlob(call.name, b)
		switch {
		case err != nil:
		case call.record != nil:
			err = d.updateCall(c, call)
		default:
			err = c.findCall(call.name)
		}
		if err != nil {
			return err
		}
		return c.putBlob(call.name, b)
	}})
}

// findCall returns ErrNotFound unless an unexpired call has the name.
func (c *connection) findCall(name string) error {
	return c.query(`SELECT id FROM calls WHERE name = ? AND expires >= ?`, name, now()).scan(new(int64))
}

// updateCall first tries to leave the times as they are, since setting one rewrites its index.
func (d *disk) updateCall(c *connection, call entry) error {
	args := []any{call.record, call.started.UnixMicro(), call.expires.UnixMilli(), call.name, now(), []byte(d.mark)}
	const held = `name = ?4 AND expires >= ?5 AND instr(record, ?6)`
	err := c.alter(`UPDATE calls SET record = ?1 WHERE started = ?2 AND +expires = ?3 AND `+held, args...)
	if errors.Is(err, ErrNotFound) {
		err = c.alter(`UPDATE calls SET record = ?1, started = ?2, expires = ?3 WHERE `+held, args...)
	}
	return err
}

func (d *disk) remove(name, _ string, record []byte) error {
	return d.exec(`DELETE FROM calls WHERE name = ? AND record = ?`, name, record)
}

func (d *disk) call(name string) (record []byte, err error) {
	var mirrored bool
	if err := d.query(selectCall, name, now()).scan(&record, &mirrored); err != nil || !mirrored {
		return record, err
	}
	if err := d.change(func(c *connection) error { return d.refreshMirrors(c, `mirrored AND name = ?`, name) }); err != nil {
		return nil, err
	}
	err = d.query(selectCall, name, now()).scan(&record, &mirrored)
	return record, err
}

func (d *disk) recent(owner string, limit int) ([]string, error) {
	return d.query(`
		SELECT name FROM calls WHERE substr(name, 1, 16) = ? AND expires >= ?
		ORDER BY started DESC LIMIT ?`, owner, now(), limit).strings()
}

// putBlob stores a blob that [connection.admitBlob] has let in, and evicts what is in its way. The named call must exist.
func (c *connection) putBlob(name string, b *blob) error {
	const remove = `DELETE FROM blobs WHERE call = (SELECT id FROM calls WHERE name = ?) AND part = ?`
	fits, err := c.fits(b)
	if err == nil && !fits {
		if err = c.exec(remove, name, b.part); err == nil {
			err = c.evict(b)
		}
	}
	if err != nil {
		return err
	}
	var whole, chunked []byte
	if len(b.data) > smallBlob {
		chunked = b.data
	} else {
		whole = b.data
	}
	// With REPLACE, SQLite would first copy each page that it changes, and with a
	// SELECT in place of VALUES it would make a temporary table.
	insert := func() error {
		return c.alter(`
			INSERT INTO blobs (call, part, share, size, whole)
			VALUES ((SELECT id FROM calls WHERE name = ?), ?, ?, ?, nullif(?, x'')) ON CONFLICT DO NOTHING`, name, b.part, b.share, b.size(), whole)
	}
	if err = insert(); errors.Is(err, ErrNotFound) {
		if err = c.exec(remove, name, b.part); err == nil {
			err = insert()
		}
	}
	c.totals.count(b.share, usage{bytes: b.size()})
	for start := 0; start < len(chunked) && err == nil; start += chunkSize {
		chunk := chunked[start:min(start+chunkSize, len(chunked))]
		err = c.exec(`INSERT INTO chunks (blob, start, data) VALUES ((SELECT max(id) FROM blobs), ?, ?)`, start, chunk)
	}
	return err
}

func (d *disk) read(name, part string, offset, n int64) (data []byte, size int64, err error) {
	var start int64
	var chunk sql.RawBytes
	collect := func() {
		if data == nil {
			data = make([]byte, max(0, min(n, size-offset)))
		}
		copy(data[max(0, start-offset):], chunk[min(max(0, offset-start), int64(len(chunk))):])
	}
	// The outer join yields a row with the size even if no chunk is in range. The
	// size of a chunk is no part of the format, so the first one is looked up.
	err = d.query(`
		SELECT size, coalesce(start, 0), coalesce(whole, data) FROM calls
		JOIN blobs ON call = calls.id
		LEFT JOIN chunks ON blob = blobs.id AND start >= (SELECT max(start) FROM chunks WHERE blob = blobs.id AND start <= ?) AND start < ?
		WHERE name = ? AND part = ? AND expires >= ?`, offset, offset+n, name, part, now()).each(collect, &size, &start, &chunk)
	return data, size, err
}

func (d *disk) putLink(link entry, maxLinks int) error {
	return d.change(func(c *connection) error {
		var others int
		err := c.query(`SELECT count(*) FROM links WHERE share = ? AND expires >= ?`, link.share, now()).scan(&others)
		if err != nil || maxLinks > 0 && others >= maxLinks {
			return cmp.Or(err, errFull)
		}
		return c.exec(putLink, link.name, link.share, link.expires.UnixMilli(), link.record)
	})
}

func (d *disk) link(name string) (record []byte, err error) {
	err = d.query(`SELECT record FROM links WHERE name = ?`, name).scan(&record)
	return record, err
}

func (d *disk) deleteLink(name, _ string) error {
	return d.exec(`DELETE FROM links WHERE name = ?`, name)
}

// sweep removes expired calls and links. If there are none, it takes no lock.
func (db *database) sweep() error {
	var due bool
	err := db.reader.query(`
		SELECT EXISTS (SELECT 1 FROM calls WHERE expires < ?1) OR EXISTS (SELECT 1 FROM links WHERE expires < ?1)`, now()).scan(&due)
	if err != nil || !due {
		return err
	}
	return db.write(func(c *connection) error {
		if err := c.exec(removeExpiredCalls, now(), sweepSize); err != nil {
			return err
		}
		return c.exec(`DELETE FROM links WHERE expires < ?; DELETE FROM shares WHERE calls = 0 AND bytes = 0`, now())
	})
}
