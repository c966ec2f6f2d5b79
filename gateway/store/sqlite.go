package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// lockTimeout limits the wait for a lock that another process holds.
const lockTimeout = 2500 * time.Millisecond

// leastLockWait is how long a commit waits for the lock even if its changes have waited that long already.
const leastLockWait = 100 * time.Millisecond

var errLocked = fmt.Errorf("another mcpgw process has kept it locked for %s; it may be stopped, or upgrading the store", lockTimeout)

var errDeleted = errors.New("its database was deleted")

// pragmas set up a connection. A commit reaches the disk before it returns, and
// what it deletes is wiped.
var pragmas = []string{
	"synchronous = FULL",
	"fullfsync = ON",
	"secure_delete = FAST",
	"wal_autocheckpoint = 4000", // pages; the longer the log, the fewer times a busy page is copied from it
	"journal_size_limit = 20971520",
	"foreign_keys = ON",
	"recursive_triggers = ON", // or REPLACE would not count what it deletes
	"temp_store = MEMORY",
}

// A database is an SQLite file that several processes share. It is safe for
// concurrent use, and its reads do not wait for its writes.
type database struct {
	file   fs.FileInfo // tells whether the path still names this database
	path   string
	reader *connection

	writerMu sync.Mutex // held for a transaction, and taken before queueMu
	writer   *connection
	written  int64 // bytes of data since releaseCache last emptied the cache

	queueMu    sync.Mutex
	queue      []*change // of the next commit
	queued     time.Time // when the first of them came
	nextCommit func()    // makes that commit once, and returns to every caller after it
}

// A change is one caller's part of a commit.
type change struct {
	apply func(*connection) error
	blob  *blob // that it stores, if any
	bytes int64 // of data that it writes
	err   error // its outcome
}

// openDatabase opens or creates a database. The caller holds the folder's lock.
func openDatabase(path string) (*database, error) {
	// SQLite gives its other files the mode of this one. An existing file must
	// not be opened here, as closing it would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return &database{file: file, path: path, reader: connect(path), writer: connect(path)}, nil
}

// deleted reports whether its path names another file, or none.
func (db *database) deleted() bool {
	file, err := os.Stat(db.path)
	return err != nil || !os.SameFile(file, db.file)
}

// write applies a change and returns once it is on disk. Changes that queue up
// during one commit share the next, which one of their callers makes.
//
// To refuse its change, apply returns ErrNotFound, errFull or errNoRoom, and what
// it did until then stands. Any other error fails every change of the commit.
func (db *database) write(apply func(*connection) error) error {
	return db.submit(&change{apply: apply})
}

func (db *database) submit(c *change) error {
	db.queueMu.Lock()
	if db.queue == nil {
		db.nextCommit, db.queued = sync.OnceFunc(db.commit), time.Now()
	}
	commit := db.nextCommit
	db.queue = append(db.queue, c)
	db.queueMu.Unlock()
	commit()
	return c.err
}

func (db *database) commit() {
	db.writerMu.Lock()
	defer db.writerMu.Unlock()
	db.queueMu.Lock()
	changes, deadline := db.queue, db.queued.Add(lockTimeout)
	db.queue = nil
	db.queueMu.Unlock()
	if db.deleted() {
		for _, c := range changes {
			c.err = errDeleted
		}
		return
	}
	var bytes int64
	for _, c := range changes {
		bytes += c.bytes + changeBytes
		db.written += c.bytes
	}
	defer db.releaseCache()
	if bytes <= db.room() {
		_ = db.transact(deadline, changes...) // each change has its outcome
		return
	}
	// On a disk that is nearly full, each change has its own room made, and its own commit.
	var err error
	for _, c := range changes {
		if !errors.Is(err, errLocked) {
			err = db.makeRoom(c.blob, deadline)
		}
		if c.err = err; err == nil {
			err = db.transact(deadline, c)
		}
	}
}

// releaseCache empties SQLite's cache of pages once the writer may have filled it.
// Connections share that cache, and the reader cannot take a page back from the
// writer, so it would read every page of every query from the file. The caller holds writerMu.
func (db *database) releaseCache() {
	const cacheBytes = 2 << 20 // about what SQLite allows each connection
	if db.written >= cacheBytes {
		db.written = 0
		_ = db.writer.exec(`PRAGMA shrink_memory`) // only speed depends on it
	}
}

// transact applies changes in one transaction. Its failure is also that of each change.
func (db *database) transact(deadline time.Time, changes ...*change) (err error) {
	defer func() {
		for _, c := range changes {
			c.err = cmp.Or(err, c.err)
		}
	}()
	err = whileLocked(deadline, func() (bool, error) {
		err := db.writer.exec(`BEGIN IMMEDIATE`)
		e, ok := errors.AsType[*sqlite.Error](err)
		return ok && e.Code()&0xff == sqlite3.SQLITE_BUSY, err
	})
	if err != nil {
		return err
	}
	db.writer.totals.reset()
	for _, c := range changes {
		if c.err = c.apply(db.writer); !isRefusal(c.err) && c.err != nil {
			err = c.err
			break
		}
	}
	if err == nil {
		err = db.writer.saveTotals()
	}
	if err == nil {
		err = db.writer.exec(`COMMIT`)
	}
	if err != nil {
		_ = db.writer.exec(`ROLLBACK`) // it fails if SQLite has rolled back by itself
	}
	return err
}

func isRefusal(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, errFull) || errors.Is(err, errNoRoom)
}

// whileLocked tries each millisecond, because SQLite's own tries are up to 100 ms
// apart, and can all miss the pauses of a busy process.
func whileLocked(deadline time.Time, try func() (locked bool, err error)) error {
	for start := time.Now(); time.Since(start) < leastLockWait || time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if locked, err := try(); !locked {
			return err
		}
	}
	return errLocked
}

// close waits for the commit that is under way. Later ones fail.
func (db *database) close() error {
	db.writerMu.Lock()
	defer db.writerMu.Unlock()
	return errors.Join(db.reader.pool.Close(), db.writer.pool.Close())
}

// A connection runs one statement at a time, and prepares each only once.
type connection struct {
	pool     *sql.DB  // of one connection, so that a transaction can span statements
	prepared sync.Map // from SQL to its *sql.Stmt
	totals   totals   // of the commit that is under way
}

func connect(path string) *connection {
	options := url.Values{"mode": {"rw"}, "_busy_timeout": {fmt.Sprint(lockTimeout.Milliseconds())}, "_pragma": pragmas}
	pool, _ := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?"+options.Encode()) // a failure to connect comes at the first use
	pool.SetMaxOpenConns(1)
	return &connection{pool: pool, totals: totals{map[string]usage{}, map[string]usage{}}}
}

// exec runs statements whose rows, if any, are not wanted.
func (c *connection) exec(query string, args ...any) error {
	statement, err := c.prepare(query)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

// alter runs a statement, and returns ErrNotFound if it changes no row.
func (c *connection) alter(query string, args ...any) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	outcome, err := statement.Exec(args...)
	if err != nil {
		return err
	}
	if n, err := outcome.RowsAffected(); err != nil || n == 0 {
		return cmp.Or(err, ErrNotFound)
	}
	return nil
}

func (c *connection) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := c.prepared.Load(query); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := c.pool.Prepare(query)
	if err == nil {
		c.prepared.Store(query, statement)
	}
	return statement, err
}

// A result is the rows of a query, or its failure. One of its methods must be
// called, which frees the connection.
type result struct {
	rows *sql.Rows
	err  error
}

func (c *connection) query(query string, args ...any) result {
	statement, err := c.prepare(query)
	if err != nil {
		return result{err: err}
	}
	rows, err := statement.Query(args...)
	return result{rows, err}
}

// each scans each row into dest, and then calls visit. Without rows it returns ErrNotFound.
func (r result) each(visit func(), dest ...any) error {
	if r.err != nil {
		return r.err
	}
	defer r.rows.Close()
	missing := ErrNotFound
	for r.rows.Next() {
		if err := r.rows.Scan(dest...); err != nil {
			return err
		}
		missing = nil
		visit()
	}
	return cmp.Or(r.rows.Err(), missing)
}

// scan reads the only row into dest, or returns ErrNotFound.
func (r result) scan(dest ...any) error { return r.each(func() {}, dest...) }

// strings returns the values of the only column.
func (r result) strings() (values []string, err error) {
	var value string
	err = r.each(func() { values = append(values, value) }, &value)
	return values, unlessMissing(err)
}
