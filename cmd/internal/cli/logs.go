package cli

import (
	"io"
	"log/slog"
	"os"
	"sync"
	"time"
)

func newLogger(out io.Writer, terminal bool, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if terminal {
		return slog.New(slog.NewTextHandler(out, options))
	}
	return slog.New(slog.NewJSONHandler(out, options))
}

const (
	logDelay   = 20 * time.Millisecond
	logBacklog = 4 << 20 // past it, lines are dropped and counted
	logLimit   = 2 << 20 // of the background log, and of the one before it
)

// logBuffer gathers whole lines and writes them shortly after, so that no
// request waits for the log's reader.
type logBuffer struct {
	out     io.Writer
	writing sync.Mutex // held by flush; guards spare
	spare   []byte

	mu      sync.Mutex
	pending []byte
	dropped int
}

func newLogBuffer(out io.Writer) *logBuffer { return &logBuffer{out: out} }

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pending) == 0 {
		time.AfterFunc(logDelay, b.flush)
	}
	if len(b.pending) < logBacklog {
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
		newLogger(b.out, isTerminal(b.out), nil).Warn("the log's reader fell behind", "dropped", dropped)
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
	select {
	case <-flushed:
	case <-time.After(2 * time.Second):
	}
}

// logFile is the path of a bounded log. Each write opens it anew, so that
// several gateways can share it.
type logFile string

func (path logFile) open() (*os.File, error) {
	if info, err := os.Stat(string(path)); err == nil && info.Size() > logLimit {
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
