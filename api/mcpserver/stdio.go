package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json" // which mcp-go's types are written for
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"mcpgw/api/client"
)

// maxMessage bounds a line. It is well above the default maxRequestBytes, so
// that the usual refusal is the gateway's own envelope.
const maxMessage = 64 << 20

// ServeStdio serves one client until in ends and every request has its answer.
// If ctx ends or out fails first, it cancels what is running; only the latter is
// an error. A Read of in may then still be waiting.
//
// The framing is ours because mcp-go's runs at most 100 calls at once, has no
// limit on a line, and keeps its session in a global.
func ServeStdio(ctx context.Context, c *client.Client, o Options, in io.Reader, out io.Writer) error {
	inner, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &stdio{server: newServer(o), gateway: c, out: out, stop: stop, running: map[string]context.CancelFunc{}}
	lines := make(chan []byte)
	go s.read(inner, in, lines)
	for open := true; open; {
		var line []byte
		select {
		case line, open = <-lines:
			if len(bytes.TrimSpace(line)) > 0 {
				s.dispatch(inner, line)
			}
		case <-inner.Done():
			open = false
		}
	}

	// A client that has stopped reading must not keep us from ending.
	answered := make(chan struct{})
	go func() {
		s.requests.Wait()
		close(answered)
	}()
	select {
	case <-answered:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(inner)
}

type stdio struct {
	server   *server.MCPServer
	gateway  *client.Client
	stop     context.CancelCauseFunc
	requests sync.WaitGroup

	writing sync.Mutex // guards out
	out     io.Writer

	mu      sync.Mutex // guards running
	running map[string]context.CancelFunc
}

// read sends on each line that is within the limit, and then closes lines.
func (s *stdio) read(ctx context.Context, in io.Reader, lines chan<- []byte) {
	defer close(lines)
	for r := bufio.NewReaderSize(in, 64<<10); ; {
		line, size, err := readLine(r)
		if size > maxMessage {
			s.write(ctx, refusal(mcp.INVALID_REQUEST, fmt.Sprintf("The message is over %d bytes", maxMessage)))
			line = nil
		}
		select {
		case lines <- line:
		case <-ctx.Done():
			return
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.stop(err)
			}
			return
		}
	}
}

// readLine reads a whole line, but stops keeping it past maxMessage.
func readLine(r *bufio.Reader) (line []byte, size int, err error) {
	var parts [][]byte // one growing slice would be copied many times over
	for {
		part, err := r.ReadSlice('\n')
		size += len(part)
		switch {
		case !errors.Is(err, bufio.ErrBufferFull):
			return slices.Concat(append(parts, part)...), size, err
		case size <= maxMessage:
			parts = append(parts, bytes.Clone(part))
		default:
			parts = nil
		}
	}
}

// dispatch runs in the order of arrival, so a cancellation cannot overtake its request.
func (s *stdio) dispatch(ctx context.Context, line []byte) {
	m := parse(line)
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.method == string(mcp.MethodNotificationCancelled) && m.id == nil {
		if cancel := s.running[string(m.requestID)]; cancel != nil {
			cancel()
		}
		return
	}
	if m.method == "" && m.id != nil && m.response { // it answers nothing of ours, and must not be answered
		return
	}
	ctx, cancel := context.WithCancel(withCall(ctx, s.gateway, m))
	s.running[string(m.id)] = cancel
	s.requests.Go(func() {
		defer cancel()
		reply := s.answer(ctx, m)
		s.mu.Lock()
		delete(s.running, string(m.id))
		s.mu.Unlock()
		if reply != nil {
			s.write(ctx, reply)
		}
	})
}

// answer returns a message's reply, once its notifications are written.
func (s *stdio) answer(ctx context.Context, m message) (reply mcp.JSONRPCMessage) {
	notes := make(exchange, 64)
	go func() {
		defer close(notes)
		defer func() {
			if cause := recover(); cause != nil {
				var id mcp.RequestId
				_ = json.Unmarshal(m.id, &id) // or it stays null
				reply = mcp.NewJSONRPCError(id, mcp.INTERNAL_ERROR, fmt.Sprint(cause), nil)
			}
		}()
		reply = s.server.HandleMessage(s.server.WithContext(ctx, notes), m.rest)
	}()
	for note := range notes {
		s.write(ctx, note)
	}
	return reply
}

// write sends one message, unless its request was cancelled.
func (s *stdio) write(ctx context.Context, v mcp.JSONRPCMessage) {
	line, err := json.Marshal(v)
	s.writing.Lock()
	defer s.writing.Unlock()
	if err == nil && ctx.Err() == nil {
		err = callOf(ctx).write(s.out, append(line, '\n'))
	}
	if err != nil {
		s.stop(err)
	}
}

// exchange is the session of a single request: its notifications, and no state.
type exchange chan mcp.JSONRPCNotification

func (exchange) Initialize()                                           {}
func (exchange) Initialized() bool                                     { return true }
func (exchange) SessionID() string                                     { return "" }
func (e exchange) NotificationChannel() chan<- mcp.JSONRPCNotification { return e }
