package rawio

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// Conn returns c with raw reads and writes, if it is a TCP connection.
func Conn(c net.Conn) net.Conn {
	if tcp, ok := c.(*net.TCPConn); ok {
		return conn{tcp, newStream(tcp)}
	}
	return c
}

type conn struct {
	*net.TCPConn
	stream *stream
}

func (c conn) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// Pipe returns raw reads and writes of an end of an [os.Pipe]. That end must still
// be non-blocking, which it is not once it has been given to a child.
func Pipe(f *os.File) io.ReadWriter {
	if f.SetDeadline(time.Time{}) != nil { // the poller did not take it, so it blocks
		return f
	}
	return newStream(f)
}

type stream struct{ in, out direction }

func newStream(c syscall.Conn) *stream {
	raw, _ := c.SyscallConn() // it fails only for nil
	s := &stream{
		in:  direction{name: "read", call: syscall.SYS_READ, poll: raw.Read},
		out: direction{name: "write", call: syscall.SYS_WRITE, poll: raw.Write},
	}
	s.in.boundTry, s.out.boundTry = s.in.try, s.out.try
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.in.move(p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (s *stream) Write(p []byte) (int, error) { return s.out.move(p) }

// direction is the reading or the writing half of a stream. It holds the state of the
// transfer under way, so that a transfer allocates nothing.
type direction struct {
	name     string
	call     uintptr
	poll     func(try func(fd uintptr) (done bool)) error // waits for the descriptor between tries
	boundTry func(fd uintptr) (done bool)

	mu    sync.Mutex
	buf   []byte
	moved int
	errno syscall.Errno
}

// move reads some of p, or writes all of it.
func (d *direction) move(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.buf, d.moved, d.errno = p, 0, 0
	err := d.poll(d.boundTry)
	if d.buf = nil; d.errno != 0 {
		err = &net.OpError{Op: d.name, Err: d.errno} // as net/http expects of a lost connection
	}
	return d.moved, err
}

func (d *direction) try(fd uintptr) (done bool) {
	for d.moved < len(d.buf) {
		n, _, errno := syscall.RawSyscall(d.call, fd, uintptr(unsafe.Pointer(&d.buf[d.moved])), uintptr(len(d.buf)-d.moved))
		switch errno {
		case syscall.EINTR:
		case syscall.EAGAIN:
			return false
		case 0:
			if d.moved += int(n); d.call == syscall.SYS_READ {
				return true
			}
		default:
			d.errno = errno
			return true
		}
	}
	return true
}
