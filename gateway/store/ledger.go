package store

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	ledgerTitle = "mcpgw ledger 1 "

	// slack is how many stale lines a ledger may hold, beyond one for each live one.
	slack = 1024

	// unknownLife is how long an id stays taken when nothing says for how long.
	unknownLife = 365 * 24 * time.Hour
)

// A ledger keeps the indexes of all processes in step. Its file is a title,
// unique to each rewrite, and then the lines of the index. The folder's lock
// guards every method.
//
// The files are the truth. A line is added before its file appears and dropped
// after the file is gone, so a crash can only leave a line too many, which
// expires like any other.
type ledger struct {
	folder folder
	index

	file   *os.File // between open and close
	title  string
	offset int64 // of the first line that is not yet applied
	lines  int
}

// open brings the index up to date.
func (l *ledger) open() (err error) {
	if l.file, err = l.folder.openLedger(); err != nil {
		return err
	}
	sound, err := l.catchUp()
	if err != nil {
		return err
	}
	if !sound {
		l.reset("")
	} else if l.lines <= 2*(len(l.calls)+l.blobs.Len())+slack {
		return nil
	}
	return l.rewrite()
}

func (l *ledger) close() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

func (l *ledger) reset(title string) {
	l.index = index{calls: map[string]*indexedCall{}}
	l.title, l.offset, l.lines = title, int64(len(title)), 0
}

// catchUp applies what other processes have added, and reports whether it made sense.
func (l *ledger) catchUp() (sound bool, err error) {
	head := make([]byte, 128)
	n, err := l.file.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	title, _, whole := strings.Cut(string(head[:n]), "\n")
	if !whole || !strings.HasPrefix(title, ledgerTitle) {
		return false, nil
	}
	size, err := l.file.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	if title += "\n"; title != l.title {
		l.reset(title)
	}
	if size <= l.offset {
		return size == l.offset, nil
	}
	for r := bufio.NewReader(io.NewSectionReader(l.file, l.offset, math.MaxInt64)); l.offset < size; {
		line, err := r.ReadString('\n')
		if errors.Is(err, io.EOF) { // a crash or a full disk cut the last line short
			return true, l.file.Truncate(l.offset)
		}
		if err != nil || !l.advance(line) {
			return false, err
		}
	}
	return true, nil
}

func (l *ledger) advance(line string) bool {
	l.offset += int64(len(line))
	l.lines++
	return l.apply(line)
}

func (l *ledger) add(line string) error {
	if _, err := l.file.WriteAt([]byte(line), l.offset); err != nil {
		return err
	}
	l.advance(line)
	return nil
}

// rewrite replaces the file with the shortest one that covers the folder.
func (l *ledger) rewrite() (err error) {
	l.close()
	l.title = "" // if this fails, the next open starts afresh
	if err := errors.Join(l.adoptCalls(), l.adoptBlobs()); err != nil {
		return err
	}
	title := ledgerTitle + rand.Text() + "\n"
	text := l.appendLines([]byte(title))
	if err := l.folder.put("ledger", text); err != nil {
		return err
	}
	l.title, l.offset, l.lines = title, int64(len(text)), len(l.calls)+l.blobs.Len()
	l.file, err = l.folder.openLedger()
	return err
}

// adoptCalls indexes the calls that the ledger has lost.
func (l *ledger) adoptCalls() error {
	files, err := l.folder.list("calls")
	for _, file := range files {
		if name := file.Name(); l.calls[name] == nil {
			record, _ := l.folder.read("calls/" + name)
			h, ok := peek(record)
			if !ok {
				h.Expires = time.Now().Add(unknownLife)
			}
			l.apply(callLine(name, h.Started.UnixMicro(), h.Expires.UnixMilli()))
		}
	}
	return err
}

// adoptBlobs indexes the blobs that the ledger has lost, and removes those of no call.
func (l *ledger) adoptBlobs() error {
	files, err := l.folder.list("blobs")
	var lost []fs.FileInfo
	for _, file := range files {
		name, part, _ := strings.Cut(file.Name(), ".")
		if call := l.calls[name]; call == nil && isDigest(name, shortLen+digestLen) {
			err = errors.Join(err, l.folder.remove("blobs/"+file.Name()))
		} else if call != nil && call.find(part) < 0 {
			if info, err := file.Info(); err == nil {
				lost = append(lost, info)
			}
		}
	}
	slices.SortFunc(lost, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range lost {
		name, part, _ := strings.Cut(info.Name(), ".")
		l.apply(blobLine(name, part, info.Size()))
	}
	return err
}
