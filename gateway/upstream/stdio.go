package upstream

import (
	"bufio"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"mcpgw/api"
	"mcpgw/gateway/process"
	"mcpgw/gateway/rawio"
	"mcpgw/gateway/timed"
)

const (
	// batchBytes bounds one write to what a pipe holds, so that requests behind
	// a blocked write stay in the queue, where they can be withdrawn.
	batchBytes = 64 << 10
	// maxOneWayQueue bounds the queue of a child that sends requests and reads no answers.
	maxOneWayQueue = 1 << 14

	// exitTimeout is how long a child may take to exit after its input has
	// closed, before it gets SIGTERM.
	exitTimeout = 500 * time.Millisecond
	// terminateTimeout is how long it may take after SIGTERM, before it is killed.
	terminateTimeout = 2 * time.Second
	// lastOutputTimeout is how far apart its exit and the end of its output may be.
	lastOutputTimeout = time.Second
)

// stdio is the transport to a child process. One goroutine writes, one reads
// each output, and one waits for the end.
type stdio struct {
	s          *Session
	child      *process.Process
	stderrTail logRing

	work       chan struct{} // woken when there is something for the writer to do
	stop       chan struct{} // closed to end the child
	stdoutDone chan struct{} // closed when stdout has ended
	outputDone chan struct{} // closed when stdout and stderr have ended
	writerDone chan struct{}
	stopped    chan struct{} // closed when nothing of the child is left

	mu       sync.Mutex
	queue    []*exchange
	closing  bool
	offset   int64 // bytes taken from the queue
	written  int64 // bytes that the pipe took; only the writer uses it until writerDone
	consumed int64 // bytes that the child read, once it is dead; -1 until then
}

func (s *Session) useStdio(pl *place) *failure {
	child, err := process.Start(&s.srv.conn, s.pool.Environment.Load())
	if err != nil {
		code := api.ServerConnectionFailed
		if errors.Is(err, process.ErrArgument) {
			code = api.ConfigInvalid
		}
		return undelivered(s.srv.errorf(code, "could not be started: %v", err))
	}
	t := &stdio{
		s: s, child: child, stderrTail: logRing{limit: 2 * lineBytes}, consumed: -1,
		work: make(chan struct{}, 1), stop: make(chan struct{}), stdoutDone: make(chan struct{}),
		outputDone: make(chan struct{}), writerDone: make(chan struct{}), stopped: make(chan struct{}),
	}
	s.transport = t
	pl.launch(child)
	s.pool.stderr.Store(&t.stderrTail)
	go func() {
		defer close(t.stdoutDone)
		s.reader(nil).ReadLines(rawio.Pipe(child.Stdout))
	}()
	go t.readStderr()
	go t.write()
	go t.supervise()
	return nil
}

func (t *stdio) send(x *exchange) {
	t.mu.Lock()
	if !t.closing && (x.id != 0 || len(t.queue) < maxOneWayQueue) {
		t.queue = append(t.queue, x)
	}
	t.mu.Unlock()
	wake(t.work)
	if x.id == 0 {
		wake(x.changed)
	}
}

func (t *stdio) reachedServer(x *exchange) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.closing || x.endOffset > 0 && !t.child.HasUnreadInput()
}

func (t *stdio) withdraw(x *exchange) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if x.endOffset == 0 {
		if i := slices.Index(t.queue, x); i >= 0 {
			t.queue = slices.Delete(t.queue, i, i+1)
		}
		return false
	}
	// A server may act on a request before it has read the newline.
	return t.consumed < 0 || t.consumed >= x.endOffset-int64(len("\n"))
}

// write sends whatever has queued up in one system call.
func (t *stdio) write() {
	defer close(t.writerDone)
	defer t.child.Stdin.Close()
	stdin := rawio.Pipe(t.child.Stdin)
	var buf []byte
	for range t.work {
		if t.s.load.Load() > 1 {
			runtime.Gosched() // lets other callers join this write
		}
		batch, closing := t.nextBatch(&buf)
		for ; len(batch) > 0; batch, closing = t.nextBatch(&buf) {
			n, err := stdin.Write(batch)
			if t.written += int64(n); err != nil {
				return
			}
		}
		if closing {
			return
		}
	}
}

// nextBatch takes messages from the queue, and joins them in buf.
func (t *stdio) nextBatch(buf *[]byte) (batch []byte, closing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := 0
	for _, x := range t.queue {
		if n > 0 && len(batch)+len(x.body) > batchBytes {
			break
		}
		if len(x.body) > batchBytes {
			batch = x.body // too large to be worth copying
		} else {
			*buf = append((*buf)[:len(batch)], x.body...)
			batch = *buf
		}
		t.offset += int64(len(x.body))
		x.endOffset, x.body = t.offset, nil
		n++
	}
	t.queue = slices.Delete(t.queue, 0, n)
	return batch, t.closing
}

func (t *stdio) readStderr() {
	defer func() {
		<-t.stdoutDone
		close(t.outputDone)
	}()
	r := bufio.NewReaderSize(t.child.Stderr, maskWindow)
	for {
		line, err := r.ReadSlice('\n')
		if len(line) > 0 {
			t.stderrTail.add(fromStderr, t.s.srv.record(fromStderr, line))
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
	<-t.stopped
}

// endInput has the writer close the child's input when the queue is empty.
func (t *stdio) endInput() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closing = true
	wake(t.work)
}

// supervise waits for the child to die or be stopped, removes every trace of
// it, and ends the session.
func (t *stdio) supervise() {
	defer close(t.stopped)
	child, how := t.child, ""
	select {
	case <-child.Exited:
	case <-t.stdoutDone:
		if !timed.Wait(child.Exited, lastOutputTimeout) {
			how = "closed its output"
		}
	case <-t.stop:
		how = "was stopped"
		t.endInput()
		if !t.endsWithin(exitTimeout) {
			child.Terminate()
			t.endsWithin(terminateTimeout)
		}
	}
	child.Kill()
	t.endInput()
	_ = child.Stdin.Close()
	<-t.writerDone
	// What is still in the pipe was never read, so those requests cannot have run.
	unread := child.DiscardInput()
	t.mu.Lock()
	t.consumed = t.written - unread
	t.mu.Unlock()

	timed.Wait(t.outputDone, lastOutputTimeout)
	child.Close()
	<-t.outputDone

	details := api.Details{Stderr: t.stderrTail.String()}
	if how == "" {
		status, text := child.ExitStatus()
		how, details.ExitStatus = "exited ("+text+")", &status
	}
	cause := t.s.srv.errorf(api.ServerConnectionFailed, "%s", how)
	cause.Details = details
	t.s.end(cause)
}

// endsWithin waits for the child, and for whatever else holds its output: the
// real server, if the child is only a wrapper.
func (t *stdio) endsWithin(d time.Duration) bool {
	deadline := time.Now().Add(d)
	return timed.Wait(t.child.Exited, d) && timed.Wait(t.stdoutDone, time.Until(deadline))
}
