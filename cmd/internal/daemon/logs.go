package daemon

import (
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"mcpgw/gateway/timed"
)

// NewLogger returns a logger that writes text to a terminal, and JSON elsewhere.
func NewLogger(out io.Writer, terminal bool, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if terminal {
		return slog.New(slog.NewTextHandler(out, options))
	}
	return slog.New(slog.NewJSONHandler(out, options))
}

const (
	logFlushDelay   = 20 * time.Millisecond
	logCloseTimeout = 2 * time.Second
	maxLogBacklog   = 4 << 20 // past it, lines are dropped and counted
	maxLogFileSize  = 2 << 20 // past it, the background log is rotated
)

// logBuffer gathers whole lines and writes them shortly after, so that no
// request waits for the log's reader.
type logBuffer struct {
	out      io.Writer
	terminal bool // out is a terminal

	writing sync.Mutex // held by flush; guards out and spare
	spare   []byte     // the last buffer written, for reuse

	mu      sync.Mutex // guards what follows
	pending []byte
	dropped int
}

func (b *logBuffer) logger(level slog.Leveler) *slog.Logger { return NewLogger(b, b.terminal, level) }

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pending) == 0 {
		time.AfterFunc(logFlushDelay, b.flush)
	}
	if len(b.pending) < maxLogBacklog {
		b.pending = append(b.pending, line...)
	} else {
		b.dropped++
	}
	return len(line), nil
}

func (b *logBuffer) flush() {
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mu.Lock()
	lines, dropped := b.pending, b.dropped
	b.pending, b.dropped, b.spare = b.spare, 0, nil
	b.mu.Unlock()

	if len(lines) > 0 {
		_, _ = b.out.Write(lines) // there is nowhere to report a failure
	}
	if dropped > 0 {
		NewLogger(b.out, b.terminal, nil).Warn("the log's reader fell behind", "dropped", dropped)
	}
	if cap(lines) <= 256<<10 {
		b.spare = lines[:0]
	}
}

// Close writes what is pending, but does not let a stalled reader hold up an exit.
func (b *logBuffer) Close() {
	flushed := make(chan struct{})
	go func() {
		b.flush()
		close(flushed)
	}()
	timed.Wait(flushed, logCloseTimeout)
}

// logFile is the path of a bounded log. Each write opens it anew, so that
// several gateways can share it.
type logFile string

func (path logFile) open() (*os.File, error) {
	if info, err := os.Stat(string(path)); err == nil && info.Size() > maxLogFileSize {
		if os.Rename(string(path), string(path)+".1") != nil {
			_ = os.Truncate(string(path), 0) // Windows renames no open file
		}
	}
	return os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func (path logFile) Write(lines []byte) (int, error) {
	f, err := path.open()
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Write(lines)
}
