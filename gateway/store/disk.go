package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// lockWait bounds the wait for a process that stalls with the folder locked.
	lockWait = 10 * time.Second

	// Expired calls are removed a few at each claim and more at each tick, so
	// that nobody waits for a whole day's worth.
	sweepPerClaim = 8
	sweepPerTick  = 256
)

// disk is the backend in a folder. Reads take no lock, and files are flushed
// before the lock is taken, so it is held for microseconds.
type disk struct {
	folder

	mu       sync.Mutex // taken before the folder's lock; guards the rest
	ledger   ledger
	presence *flock.Flock // nil until this process first writes
	tidied   time.Time
	closed   bool
}

func newDisk(dir, holder string) *disk {
	f := folder{dir: dir, home: "holders/" + holder}
	return &disk{folder: f, ledger: ledger{folder: f}}
}

// lock takes the folder's lock. The caller holds mu.
func (d *disk) lock(ctx context.Context) (io.Closer, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockWait)
	defer cancel()
	lock := flock.New(d.path("lock"))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return lock, nil
}

// change runs do with the folder locked and the ledger up to date.
func (d *disk) change(ctx context.Context, do func() error) error {
	if err := d.join(ctx); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	lock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer d.ledger.close()
	if err := d.ledger.open(); err != nil {
		return err
	}
	return do()
}

// changeWith is like change, with data staged for do to rename.
func (d *disk) changeWith(ctx context.Context, data []byte, do func(staged string) error) error {
	if err := d.join(ctx); err != nil {
		return err
	}
	staged, err := d.stage(data)
	if err != nil {
		return err
	}
	defer d.discard(staged)
	return d.change(ctx, func() error { return do(staged) })
}

func (d *disk) claim(ctx context.Context, call entry, maxCalls int) (prior []byte, err error) {
	// A repeat needs no write, so it is answered even when the disk is full.
	if prior, err := d.taken(call.name); prior != nil || err != nil {
		return prior, err
	}
	err = d.changeWith(ctx, call.record, func(staged string) (err error) {
		if prior, err = d.taken(call.name); prior != nil || err != nil {
			return err
		}
		if err := d.drop(call.name); err != nil {
			return err
		}
		if err := d.sweep(func(n int) bool { return n < sweepPerClaim || len(d.ledger.calls) >= maxCalls }); err != nil {
			return err
		}
		if len(d.ledger.calls) >= maxCalls {
			return errFull
		}
		if err := d.file(call, staged); err != nil {
			return errors.Join(err, d.drop(call.name))
		}
		return nil
	})
	if prior != nil || err != nil {
		return prior, err
	}
	return nil, d.sync("calls")
}

// taken returns the record under a name, unless there is none or it is known
// to have expired.
func (d *disk) taken(name string) ([]byte, error) {
	record, err := d.folder.read("calls/" + name)
	if h, ok := peek(record); errors.Is(err, ErrNotFound) || ok && h.expired() {
		return nil, nil
	}
	return record, err
}

// file indexes a staged call and puts it in place.
func (d *disk) file(call entry, staged string) error {
	started, expires := call.started.UnixMicro(), call.expires.UnixMilli()
	if known := d.ledger.calls[call.name]; known == nil || known.started != started || known.expires != expires {
		if err := d.ledger.add(callLine(call.name, started, expires)); err != nil {
			return err
		}
	}
	return d.rename(staged, "calls/"+call.name)
}

// drop removes a call and its blobs.
func (d *disk) drop(name string) error {
	call := d.ledger.calls[name]
	if call == nil {
		return d.folder.remove("calls/" + name)
	}
	for _, e := range call.blobs {
		if err := d.folder.remove(blobFile(name, e.Value.(indexedBlob).part)); err != nil {
			return err
		}
	}
	if err := d.folder.remove("calls/" + name); err != nil {
		return err
	}
	return d.ledger.add(dropLine(name))
}

// sweep removes expired calls while more, given how many it has seen, says so.
func (d *disk) sweep(more func(n int) bool) (err error) {
	now := time.Now().UnixMilli()
	for n := 0; err == nil && d.ledger.overdue(now) != nil && more(n); n++ {
		name := d.ledger.overdue(now).name
		record, _ := d.folder.read("calls/" + name)
		if h, ok := peek(record); ok && !h.expired() { // the ledger lost an extension
			err = d.ledger.add(callLine(name, h.Started.UnixMicro(), h.Expires.UnixMilli()))
		} else {
			err = d.drop(name)
		}
	}
	return err
}

func (d *disk) replace(ctx context.Context, call entry) error {
	return d.changeWith(ctx, call.record, func(staged string) error {
		if _, err := d.call(ctx, call.name); err != nil {
			return err
		}
		return d.file(call, staged)
	})
}

func (d *disk) remove(ctx context.Context, name string, record []byte) error {
	return d.change(ctx, func() error {
		if stored, err := d.call(ctx, name); err != nil || !bytes.Equal(stored, record) {
			return err
		}
		return d.drop(name)
	})
}

func (d *disk) call(_ context.Context, name string) ([]byte, error) {
	return d.folder.read("calls/" + name)
}

func (d *disk) recent(ctx context.Context, owner string, limit int) (names []string, err error) {
	if _, err := os.Stat(d.path("calls")); err != nil {
		return nil, unlessMissing(err)
	}
	err = d.change(ctx, func() error {
		names = d.ledger.recent(owner, limit, time.Now().UnixMilli())
		return nil
	})
	return names, err
}

func blobFile(name, part string) string { return "blobs/" + name + "." + part }

func (d *disk) write(ctx context.Context, name, part string, data []byte, maxBytes int64) error {
	return d.changeWith(ctx, data, func(staged string) error {
		if call := d.ledger.calls[name]; call == nil || call.expires < time.Now().UnixMilli() {
			return ErrNotFound
		}
		if err := d.ledger.add(blobLine(name, part, int64(len(data)))); err != nil {
			return err
		}
		// Expired blobs make room before live ones do.
		err := d.sweep(func(n int) bool { return n < sweepPerTick && d.ledger.bytes > maxBytes })
		for err == nil && d.ledger.bytes > maxBytes {
			oldest := d.ledger.blobs.Front().Value.(indexedBlob)
			if err = d.folder.remove(blobFile(oldest.call.name, oldest.part)); err == nil {
				err = d.ledger.add(dropLine(oldest.call.name, oldest.part))
			}
		}
		if err != nil {
			return err
		}
		return d.rename(staged, blobFile(name, part))
	})
}

func (d *disk) read(_ context.Context, name, part string, offset, n int64) ([]byte, int64, error) {
	return d.readRange(blobFile(name, part), offset, n)
}

func (d *disk) putLink(ctx context.Context, link entry) error {
	err := d.changeWith(ctx, link.record, func(staged string) error { return d.rename(staged, "links/"+link.name) })
	if err != nil {
		return err
	}
	return d.sync("links")
}

func (d *disk) link(_ context.Context, name string) ([]byte, error) {
	return d.folder.read("links/" + name)
}

func (d *disk) deleteLink(_ context.Context, name string) error {
	return errors.Join(d.folder.remove("links/"+name), d.sync("links"))
}

func (d *disk) tend(ctx context.Context) error {
	d.mu.Lock()
	sweep := d.ledger.overdue(time.Now().UnixMilli()) != nil
	tidy := d.presence != nil && time.Since(d.tidied) > time.Hour
	d.mu.Unlock()
	if !sweep && !tidy {
		return nil
	}
	return d.change(ctx, func() error {
		if tidy {
			d.tidy(ctx)
		}
		return d.sweep(func(n int) bool { return n < sweepPerTick })
	})
}
