package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"mcpgw/api"
	"mcpgw/config/state"
	"mcpgw/config/tree"
)

const pollInterval = 200 * time.Millisecond

// fileDigests records all that a load depends on: by path, what each file held when
// it was first read (a digest, or the error), and whether the config was trusted.
type fileDigests map[string]string

// trustEntry is the one key of a fileDigests that is not a path.
const trustEntry = ""

// readTrusted returns the config file's bytes, unless it lacks the trust that it needs.
func (s Source) readTrusted(home string, files fileDigests) ([]byte, error) {
	data, err := files.read(s.Path)
	if err != nil {
		return nil, readError(s.Path, err)
	}
	if s.Project {
		err = state.CheckTrust(home, s.Path, data)
		files[trustEntry] = fmt.Sprint(err)
	}
	return data, err
}

func (d fileDigests) read(path string) ([]byte, error) {
	data, err := readFile(path)
	if _, seen := d[path]; !seen {
		d[path] = fmt.Sprint(state.Digest(data), err)
	}
	return data, err
}

// Watcher reloads a config when its files change. It polls their contents, because
// file events and timestamps miss changes: renames and swapped links, writes on
// mounted volumes, and two writes in one clock tick.
type Watcher struct {
	source Source
	home   string
	flags  *pflag.FlagSet
	apply  func(*Config, error)

	mu         sync.Mutex // guards what follows, and is held during apply
	closed     bool
	loaded     fileDigests // as the last load found them
	polled     fileDigests // as the last poll found them
	hadServers bool
	keys       []Key      // of the last config that was accepted
	keyList    *tree.Node // gateway.keys as it was last written, in an accepted config or not
}

// RejectedError is why a config cannot replace one that has named keys. It takes away
// keys and rights all the same, so that no unrelated mistake keeps a key working.
type RejectedError struct {
	Err  error
	Keys []Key // what is left of the keys of the last config that was accepted
}

func (e *RejectedError) Error() string { return e.Err.Error() }

func (e *RejectedError) Unwrap() error { return e.Err }

// Watch is like [Source.Load], and also returns a watcher of the files that it read.
func (s Source) Watch(home string, flags *pflag.FlagSet) (*Config, *Watcher, error) {
	w := &Watcher{source: s, home: home, flags: flags}
	c, err := w.load()
	return c, w, err
}

// Start comes before any other use of w. From then on, w calls apply, never concurrently,
// each time that the file, its trust or a file that it refers to differs from the last
// load. A file that is missing, empty or broken gives apply an error. apply must not call w.
func (w *Watcher) Start(apply func(*Config, error)) {
	w.apply = apply
	time.AfterFunc(pollInterval, w.poll)
}

// Sync applies any change now. If there is none, it reads the files but parses nothing.
func (w *Watcher) Sync() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reloadIfChanged(w.look())
}

// Close stops the watcher. Once it returns, apply is not called again.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
}

func (w *Watcher) poll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	now := w.look()
	if maps.Equal(now, w.polled) { // waiting for two equal looks lets a writer finish
		w.reloadIfChanged(now)
	}
	w.polled = now
	time.AfterFunc(pollInterval, w.poll)
}

// look returns the present state of all that the last load depended on.
func (w *Watcher) look() fileDigests {
	now := fileDigests{}
	_, _ = w.source.readTrusted(w.home, now)
	for path := range w.loaded {
		if path != trustEntry && path != w.source.Path {
			_, _ = now.read(path)
		}
	}
	return now
}

func (w *Watcher) reloadIfChanged(now fileDigests) {
	if !w.closed && !maps.Equal(now, w.loaded) {
		w.apply(w.load())
	}
}

func (w *Watcher) load() (*Config, error) {
	r := newReader(w.source.Path)
	w.loaded = r.files
	c, err := w.read(r)
	switch {
	case err == nil:
		w.keys = c.Gateway.Keys
	case w.keys != nil:
		// Even if the file cannot be parsed, the files that hold its keys are read and watched.
		err = &RejectedError{err, narrowKeys(w.keys, r.keys(w.keyList))}
	}
	return c, err
}

func (w *Watcher) read(r *reader) (*Config, error) {
	root, err := w.source.open(w.home, r.files)
	if err != nil {
		return nil, err
	}
	w.keyList = cmp.Or(root.Member("gateway").Member("keys"), w.keyList)
	// A YAML file that is only half written still parses, and must not stop every server.
	if w.hadServers && !slices.ContainsFunc(sections(r.path, root), func(s section) bool { return !s.Unset() }) {
		return nil, api.Errorf(api.ConfigInvalid, `%s has lost its "servers"; to remove them all, write "servers": {}`, r.path)
	}
	c, err := r.config(root, w.flags)
	if err == nil && w.apply == nil { // once the gateway runs, taking out the last server must stop it
		err = requireServers(c, root)
	}
	if err == nil {
		w.hadServers = len(c.Servers) > 0
	}
	return c, err
}
