package store

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// This file keeps the database within its disk. SQLite cannot recover from a disk
// that its own log has filled, since even a removal must be logged. So room is
// made before a commit, and not after one has failed.

const (
	// spareBytes stay free, for records and for the commits that evict.
	spareBytes = 512 << 10
	// changeBytes is about the most that a change writes besides its blob.
	changeBytes = 32 << 10

	pageBytes = 4 << 10
	// shrinkPages is the most that one commit gives back to the file system.
	shrinkPages = 4096
)

// room returns how many bytes of new data the disk has room for. Each is written
// twice, to the log and then to the database, as is all that is in the log now.
func (db *database) room() int64 {
	free := freeBytes(filepath.Dir(db.path))
	if log, err := os.Stat(db.path + "-wal"); err == nil {
		free -= log.Size()
	}
	return (free - spareBytes) / 2
}

// makeRoom evicts for a change's blob, which may be nil, as if the limit were
// what the disk can hold. The caller holds writerMu.
func (db *database) makeRoom(b *blob, deadline time.Time) error {
	wanted := blob{part: resultDigest} // a record may evict as a result does
	if b != nil {
		wanted = *b
	}
	if err := db.shrinkAll(deadline); err != nil || db.room() >= wanted.size() {
		return err
	}
	evict := &change{apply: func(c *connection) error {
		all, err := c.usageOf(allShares)
		if err != nil {
			return err
		}
		wanted.limit.Max = all.bytes + 2*db.room() - wanted.size()
		if err := c.admitBlob("", &wanted); err != nil {
			return err
		}
		return c.evict(&wanted)
	}}
	if err := db.transact(deadline, evict); err != nil {
		return err
	}
	if evict.err != nil && b != nil { // a record is tried anyway, as the spare bytes may hold it
		return fmt.Errorf("the disk is full: %w", evict.err)
	}
	return db.shrinkAll(deadline)
}

// shrinkAll empties the log, and gives every unused page back to the file system.
// The caller holds writerMu.
func (db *database) shrinkAll(deadline time.Time) error {
	for {
		if err := db.emptyLog(deadline); err != nil {
			return err
		}
		if unused, err := db.writer.unusedPages(); err != nil || unused == 0 {
			return err
		}
		pages := min(shrinkPages, max(16, db.room()/pageBytes)) // each that moves is logged
		if err := db.transact(deadline, &change{apply: func(c *connection) error { return c.shrink(pages) }}); err != nil {
			return err
		}
	}
}

func (db *database) emptyLog(deadline time.Time) error {
	return whileLocked(deadline, func() (locked bool, err error) {
		err = db.writer.query(`PRAGMA wal_checkpoint(TRUNCATE)`).scan(&locked, new(int), new(int))
		return locked, err
	})
}

// checkpoint copies the log into the database, so that emptying it later takes no
// space, which another program may have used up by then.
func (db *database) checkpoint() error {
	db.writerMu.Lock()
	defer db.writerMu.Unlock()
	return db.writer.exec(`PRAGMA wal_checkpoint(PASSIVE)`)
}

func (c *connection) unusedPages() (n int, err error) {
	err = c.query(`PRAGMA freelist_count`).scan(&n)
	return n, err
}

// shrink gives back up to so many unused pages.
func (c *connection) shrink(pages int64) error {
	_, err := c.pool.Exec(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, pages))
	return err
}

// shrink gives back some unused pages, with what they held. If there are none, it takes no lock.
func (db *database) shrink() error {
	if unused, err := db.reader.unusedPages(); err != nil || unused == 0 {
		return err
	}
	return db.submit(&change{apply: func(c *connection) error { return c.shrink(shrinkPages) }, bytes: shrinkPages * pageBytes})
}
