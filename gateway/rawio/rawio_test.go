package rawio

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) (client, server net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	client, err = net.Dial("tcp", l.Addr().String())
	must(t, err)
	server, err = Listener(l).Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return Conn(client), server
}

// carries sends more than the kernel's buffers hold, so that both ends must wait.
func carries(t *testing.T, w io.Writer, end io.Closer, r io.Reader) {
	sent := make([]byte, 24<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	var writer errgroup.Group
	writer.Go(func() error {
		_, err := w.Write(sent)
		return errors.Join(err, end.Close())
	})
	got, err := io.ReadAll(r)
	must(t, errors.Join(err, writer.Wait()))
	if !bytes.Equal(got, sent) {
		t.Errorf("the %d bytes that came are not the %d that were sent", len(got), len(sent))
	}
}

func TestAConnectionCarriesEveryByte(t *testing.T) {
	client, server := connect(t)
	carries(t, client, client, server)
}

func TestAPipeCarriesEveryByte(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	carries(t, Pipe(w), w, Pipe(r))
}

func TestADeadlineEndsAWriteThatSaysHowFarItCame(t *testing.T) {
	client, server := connect(t)
	must(t, client.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	n, err := client.Write(make([]byte, 64<<20))
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Fatalf("got %v, and no timeout", err)
	}
	must(t, client.Close())
	if got, _ := io.Copy(io.Discard, server); got != int64(n) {
		t.Errorf("%d bytes came, and %d were reported", got, n)
	}
}

func TestClosingEndsARead(t *testing.T) {
	client, _ := connect(t)
	time.AfterFunc(10*time.Millisecond, func() { _ = client.Close() })
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestAWriteWithNoReaderFails(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, errors.Join(err, r.Close()))
	defer w.Close()
	if n, err := Pipe(w).Write([]byte("x")); n != 0 || err == nil || runtime.GOOS != "windows" && !errors.Is(err, syscall.EPIPE) {
		t.Errorf("got %d, %v", n, err)
	}
}
