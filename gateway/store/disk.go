package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

// disk is the backend in a folder. This file opens and closes it, tables.go has
// its SQL, and holders.go has what processes tell each other through files.
//
// Locks are taken in this order: mu, the folder's lock, the database's.
type disk struct {
	dir    string
	holder string // as a digest
	mark   string // from holderMark

	db atomic.Pointer[database] // nil unless it is open; changed under mu

	mu       sync.Mutex // guards the rest
	presence *flock.Flock
	closed   bool
}

func (d *disk) path(names ...string) string { return filepath.Join(d.dir, filepath.Join(names...)) }

// query reads the database. Its result is ErrNotFound if nothing has ever been stored.
func (d *disk) query(query string, args ...any) result {
	if db := d.db.Load(); db != nil && !db.deleted() {
		return db.reader.query(query, args...)
	}
	if _, err := os.Stat(d.dir); errors.Is(err, fs.ErrNotExist) {
		return result{err: ErrNotFound}
	}
	db, err := d.database()
	if err != nil {
		return result{err: err}
	}
	return db.reader.query(query, args...)
}

// change applies a change durably, as [database.write] describes.
func (d *disk) change(apply func(*connection) error) error { return d.submit(&change{apply: apply}) }

// submit leaves it to the commit to notice a deleted database, once for all its changes.
func (d *disk) submit(c *change) error {
	if db := d.db.Load(); db != nil {
		if err := db.submit(c); !errors.Is(err, errDeleted) {
			return err
		}
	}
	db, err := d.database()
	if err != nil {
		return err
	}
	return db.submit(c)
}

// exec makes a change of one statement.
func (d *disk) exec(query string, args ...any) error {
	return d.change(func(c *connection) error { return c.exec(query, args...) })
}

// database opens the database at the first use, and again if it was deleted
// under a running gateway, which would otherwise claim ids where no other looks.
func (d *disk) database() (*database, error) {
	deadline := time.Now().Add(lockTimeout) // set first, so that callers do not each wait in turn
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, errors.New("it is closed")
	}
	if db := d.db.Load(); db != nil {
		if !db.deleted() {
			return db, nil
		}
		d.db.Store(nil)
		_ = db.close() // what it held is gone
	}
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return nil, err
	}
	if err := d.withFolderLock(deadline, d.open); err != nil {
		return nil, err
	}
	db := d.db.Load()
	_ = d.tidy(db) // a short-lived process has no later chance, and a failure loses nothing
	return db, nil
}

// open sets db. The caller holds mu and the folder's lock.
func (d *disk) open() error {
	if err := d.join(); err != nil {
		return err
	}
	db, err := openDatabase(d.path(databaseFile))
	if err != nil {
		return err
	}
	if err := d.migrate(db); err != nil {
		return errors.Join(err, db.close())
	}
	d.db.Store(db)
	return nil
}

// withFolderLock runs do while no other process opens or migrates the store,
// and no gateway of format 1 changes a call.
func (d *disk) withFolderLock(deadline time.Time, do func() error) error {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	lock := flock.New(d.path("lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return errLocked
	} else if err != nil {
		return err
	}
	return do()
}

func (d *disk) maintain() error {
	db := d.db.Load()
	if db == nil {
		return nil
	}
	return d.tidy(db)
}

// tidy ends a migration that can be ended, and removes some of what is no longer needed.
func (d *disk) tidy(db *database) (err error) {
	if d.filesAreUnused() {
		err = d.withFolderLock(time.Now().Add(lockTimeout), func() error { return d.retireFiles(db) })
	}
	d.deleteOldFiles()
	return errors.Join(err, db.sweep(), db.shrink(), db.checkpoint())
}

func (d *disk) close() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if db := d.db.Swap(nil); db != nil {
		_ = db.shrink() // or the next process does it
		err = db.close()
	}
	return errors.Join(err, d.leave())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
