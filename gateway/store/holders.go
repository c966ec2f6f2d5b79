package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// join makes the folder and this process's place in it, unless they are there.
// They may have been deleted under a running gateway.
func (d *disk) join(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errClosed
	}
	if d.presence != nil {
		if _, err := os.Stat(d.presence.Path()); err == nil {
			return nil
		}
		d.presence.Close()
		d.presence = nil
	}
	for _, name := range []string{"calls", "blobs", "links"} {
		if err := os.MkdirAll(d.path(name), 0o700); err != nil {
			return err
		}
	}
	// The lock keeps others from taking a home that is not yet locked for a dead one.
	lock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	d.tidy(ctx)
	if err := os.MkdirAll(d.path(d.home+"/signals"), 0o700); err != nil {
		return err
	}
	presence := flock.New(d.path(d.home + "/alive"))
	if err := presence.Lock(); err != nil {
		return err
	}
	d.presence = presence
	return d.sync(".")
}

// tidy removes what dead processes left, and expired links. What it cannot
// remove waits for the next time. The caller holds both locks.
func (d *disk) tidy(ctx context.Context) {
	d.tidied = time.Now()
	holders, _ := d.list("holders")
	for _, holder := range holders {
		if alive, err := d.alive(ctx, holder.Name()); err == nil && !alive {
			_ = os.RemoveAll(d.path("holders/" + holder.Name()))
		}
	}
	links, _ := d.list("links")
	for _, link := range links {
		record, _ := d.link(ctx, link.Name())
		if h, ok := peek(record); ok && h.expired() {
			_ = d.folder.remove("links/" + link.Name())
		}
	}
}

func (d *disk) alive(_ context.Context, holder string) (bool, error) {
	// A shared lock, so that two who ask at once do not take each other for the holder.
	probe := flock.New(d.path("holders/"+holder+"/alive"), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free, unlessMissing(err)
}

func (d *disk) send(ctx context.Context, holder string, signal []byte) error {
	if err := d.join(ctx); err != nil {
		return err
	}
	name := fmt.Sprintf("holders/%s/signals/%020d-%s", holder, time.Now().UnixNano(), rand.Text())
	return unlessMissing(d.put(name, signal))
}

func (d *disk) receive(context.Context) (signals [][]byte, err error) {
	files, err := d.list(d.home + "/signals")
	for _, file := range files {
		// Of two who read a signal at once, it goes to the one who removes it.
		name := d.home + "/signals/" + file.Name()
		if signal, err := d.folder.read(name); err == nil && os.Remove(d.path(name)) == nil {
			signals = append(signals, signal)
		}
	}
	return signals, err
}

func (d *disk) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.presence == nil {
		return nil
	}
	return errors.Join(d.presence.Close(), os.RemoveAll(d.path(d.home)))
}
