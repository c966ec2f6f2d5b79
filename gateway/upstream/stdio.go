package upstream

import (
	"bufio"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"mcpgw/api"
)

const (
	// batchBytes bounds one write to what a pipe holds, so that requests behind
	// a blocked write stay in the queue, where they can be withdrawn.
	batchBytes = 64 << 10
	// maxNotes bounds the queue of a child that asks things and reads no answers.
	maxNotes = 1 << 14

	stdinGrace = 500 * time.Millisecond // from the end of its input to SIGTERM
	termGrace  = 2 * time.Second        // from SIGTERM to SIGKILL
	pipeGrace  = time.Second            // for the last output of a dead child
)

// stdio is the transport to a child process. One goroutine writes, one reads
// each output, and one waits for the end.
type stdio struct {
	s      *Session
	child  *process
	stderr logRing // the tail

	wake    chan struct{} // there is something for the writer to do
	stop    chan struct{} // closed to end the child
	silent  chan struct{} // closed when stdout has ended
	drained chan struct{} // closed when stdout and stderr have
	wrote   chan struct{} // closed when the writer has returned
	gone    chan struct{}

	mu       sync.Mutex
	queue    []*exchange
	closing  bool
	offset   int64 // bytes taken from the queue
	written  int64 // bytes that the pipe took; the writer's until wrote is closed
	consumed int64 // bytes that the child read, once it is dead; -1 until then
}

func (s *Session) useStdio() *api.Error {
	processes := &s.srv.host.Processes
	if !processes.Take(1) {
		return s.srv.errorf(api.ServerBusy, "cannot start while %d processes are running (maxProcesses)", processes.Limit())
	}
	child, err := startProcess(&s.srv.conn)
	if err != nil {
		processes.Give(1)
		return s.srv.errorf(api.ServerConnectionFailed, "could not be started: %v", err)
	}
	t := &stdio{
		s: s, child: child, stderr: logRing{limit: 2 * lineBytes}, consumed: -1,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), silent: make(chan struct{}),
		drained: make(chan struct{}), wrote: make(chan struct{}), gone: make(chan struct{}),
	}
	s.wire = t
	go func() {
		defer close(t.silent)
		s.readLines(child.stdout)
	}()
	go t.readStderr()
	go t.write()
	go t.supervise()
	return nil
}

func (t *stdio) send(x *exchange) {
	t.mu.Lock()
	if !t.closing && (x.id != 0 || len(t.queue) < maxNotes) {
		t.queue = append(t.queue, x)
	}
	t.mu.Unlock()
	nudge(t.wake)
	if x.id == 0 {
		nudge(x.wake)
	}
}

func (t *stdio) taken(x *exchange) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.closing || x.end > 0 && !t.child.hasUnreadInput()
}

func (t *stdio) withdraw(x *exchange) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if x.end == 0 {
		if i := slices.Index(t.queue, x); i >= 0 {
			t.queue = slices.Delete(t.queue, i, i+1)
		}
		return false
	}
	return t.consumed < 0 || t.consumed >= x.end-int64(len("\n"))
}

// write sends whatever has queued up in one system call.
func (t *stdio) write() {
	defer close(t.wrote)
	defer t.child.stdin.Close()
	var buf []byte
	for range t.wake {
		if t.s.load.Load() > 1 {
			runtime.Gosched() // lets other callers join this write
		}
		for {
			batch, closing := t.nextBatch(&buf)
			if len(batch) == 0 && closing {
				return
			}
			if len(batch) == 0 {
				break
			}
			n, err := t.child.stdin.Write(batch)
			if t.written += int64(n); err != nil {
				return
			}
		}
	}
}

// nextBatch takes messages from the queue: one as it is, or several joined in buf.
func (t *stdio) nextBatch(buf *[]byte) (batch []byte, closing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := 0
	for _, x := range t.queue {
		switch {
		case n == 0:
			batch = x.body
		case len(batch)+len(x.body) > batchBytes:
			t.queue = slices.Delete(t.queue, 0, n)
			return batch, t.closing
		case n == 1:
			*buf = append(append((*buf)[:0], batch...), x.body...)
			batch = *buf
		default:
			*buf = append(*buf, x.body...)
			batch = *buf
		}
		t.offset += int64(len(x.body))
		x.end, x.body = t.offset, nil
		n++
	}
	t.queue = slices.Delete(t.queue, 0, n)
	return batch, t.closing
}

func (t *stdio) readStderr() {
	defer func() {
		<-t.silent
		close(t.drained)
	}()
	r := bufio.NewReaderSize(t.child.stderr, maskWindow)
	for {
		line, err := r.ReadSlice('\n')
		if len(line) > 0 {
			t.stderr.add(fromStderr, t.s.srv.record(fromStderr, line))
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.ReadSlice('\n')
		}
		if err != nil {
			return
		}
	}
}

func (t *stdio) close() {
	close(t.stop)
	<-t.gone
}

// endInput has the writer close the child's input when the queue is empty.
func (t *stdio) endInput() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closing = true
	nudge(t.wake)
}

// supervise waits for the child to die or be stopped, removes every trace of
// it, and ends the session.
func (t *stdio) supervise() {
	defer close(t.gone)
	child, how := t.child, ""
	select {
	case <-child.exited:
	case <-t.silent:
		if !within(pipeGrace, child.exited) {
			how = "closed its output"
		}
	case <-t.stop:
		how = "was stopped"
		t.endInput()
		if !t.endsWithin(stdinGrace) {
			child.terminate()
			t.endsWithin(termGrace)
		}
	}
	child.kill()
	t.endInput()
	_ = child.stdin.Close()
	<-t.wrote
	// What is still in the pipe was never read, so those requests cannot have run.
	unread, _ := io.Copy(io.Discard, child.input)
	t.mu.Lock()
	t.consumed = t.written - unread
	t.mu.Unlock()

	within(pipeGrace, t.drained)
	child.closePipes()
	<-t.drained
	t.s.srv.host.Processes.Give(1)

	details := api.Details{Stderr: t.stderr.String()}
	if how == "" {
		how, details.ExitStatus = "exited ("+child.cmd.ProcessState.String()+")", new(exitStatus(child.cmd.ProcessState))
	}
	cause := t.s.srv.errorf(api.ServerConnectionFailed, "%s", how)
	cause.Details = details
	t.s.end(cause)
}

// endsWithin waits for the child, and for whatever else holds its output: the
// real server, if the child is only a wrapper.
func (t *stdio) endsWithin(d time.Duration) bool {
	deadline := time.Now().Add(d)
	return within(d, t.child.exited) && within(time.Until(deadline), t.silent)
}
