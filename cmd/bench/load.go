package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// load runs clients at once. Each repeats its step, with a number that no other
// step gets, until d has passed, most steps have begun or one fails.
func load(ctx context.Context, clients int, d time.Duration, most int, step func(client, n int) error) (steps int, took time.Duration, err error) {
	group, failed := errgroup.WithContext(ctx)
	var begun atomic.Int64
	start := time.Now()
	for client := range clients {
		group.Go(func() error {
			for n := int(begun.Add(1)); n <= most; n = int(begun.Add(1)) {
				if err := step(client, n); err != nil || time.Since(start) >= d {
					return err
				}
				if failed.Err() != nil {
					return ctx.Err()
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return min(int(begun.Load()), most), time.Since(start), err
}

// A probe does something once, checks the outcome, and says how long the part
// that is measured took. It gets a new number each time.
type probe func(n int) (time.Duration, error)

// median runs p once to warm up, then for about d, and returns its median time.
func (p probe) median(ctx context.Context, d time.Duration) (time.Duration, error) {
	const most = 2000
	if _, err := p(0); err != nil {
		return 0, err
	}
	var times []time.Duration
	_, _, err := load(ctx, 1, d, most, func(_, n int) error {
		took, err := p(n)
		times = append(times, took)
		return err
	})
	return median(times), err
}

// A conn is one HTTP/1.1 connection. It costs a fraction of what net/http's
// client does, which matters when it shares two cores with what it measures.
type conn struct {
	addr, headers string

	socket net.Conn
	in     *bufio.Reader
	out    []byte
	body   bytes.Buffer
}

func (c *conn) dial() (err error) {
	if c.socket == nil {
		c.socket, err = net.Dial("tcp", c.addr)
		c.in = bufio.NewReader(c.socket)
	}
	return err
}

func (c *conn) close() {
	if c.socket != nil {
		c.socket.Close()
		c.socket = nil
	}
}

// do returns a response, whose body is valid until the next one.
func (c *conn) do(method, target string, body []byte) (status int, _ []byte, err error) {
	if err = c.send(method, target, body); err == nil {
		status, err = c.receive()
	}
	if err != nil {
		c.close()
		return 0, nil, fmt.Errorf("%s %s: %w", method, target, err)
	}
	return status, c.body.Bytes(), nil
}

// fetch is do for a request that must succeed.
func (c *conn) fetch(method, target string, body []byte) ([]byte, error) {
	status, body, err := c.do(method, target, body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s: status %d: %.400s", method, target, status, body)
	}
	return body, err
}

func (c *conn) send(method, target string, body []byte) error {
	if err := c.dial(); err != nil {
		return err
	}
	if err := c.socket.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	c.out = c.out[:0]
	for _, part := range [...]string{
		method, " ", target, " HTTP/1.1\r\nHost: ", c.addr, "\r\n", c.headers,
		"Content-Type: application/json\r\nContent-Length: ", strconv.Itoa(len(body)), "\r\n\r\n",
	} {
		c.out = append(c.out, part...)
	}
	_, err := (&net.Buffers{c.out, body}).WriteTo(c.socket)
	return err
}

func (c *conn) receive() (status int, err error) {
	size := -1
	for {
		line, err := c.in.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		if line = bytes.TrimSpace(line); len(line) == 0 {
			break
		}
		if rest, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok {
			status, _ = strconv.Atoi(string(rest[:min(3, len(rest))]))
		} else if rest, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			size, _ = strconv.Atoi(string(rest))
		}
	}
	c.body.Reset()
	if size >= 0 {
		c.body.Grow(size + bytes.MinRead)
		_, err = io.CopyN(&c.body, c.in, int64(size))
	} else if _, err = c.body.ReadFrom(httputil.NewChunkedReader(c.in)); err == nil {
		_, err = c.in.Discard(len("\r\n"))
	}
	return status, err
}

// expect checks that body holds the parts, one straight after another.
func expect(body []byte, first string, rest ...[]byte) error {
	_, after, ok := bytes.Cut(body, []byte(first))
	for _, part := range rest {
		if ok {
			after, ok = bytes.CutPrefix(after, part)
		}
	}
	if !ok {
		return fmt.Errorf("expected %.100s%.100s in these %d bytes: %.400s", first, slices.Concat(rest...), len(body), body)
	}
	return nil
}

// expectText checks that the first text in body is the nonce and then the filler, and no more.
func expectText(body []byte, nonce string, filler []byte) error {
	return expect(body, `"text":"`, []byte(nonce), filler, []byte(`"`))
}

// expectCount checks that body holds the marker this many times.
func expectCount(body []byte, marker string, want int) error {
	if got := bytes.Count(body, []byte(marker)); got != want {
		return fmt.Errorf("expected %s %d times, got %d: %.400s", marker, want, got, body)
	}
	return nil
}

// listing returns a probe of a document that holds the marker count times.
func (c *conn) listing(target, marker string, count int) probe {
	return func(int) (time.Duration, error) {
		start := time.Now()
		body, err := c.fetch("GET", target, nil)
		took := time.Since(start)
		return took, cmp.Or(err, expectCount(body, marker, count))
	}
}
