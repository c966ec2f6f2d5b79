package demo

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json" // mcp-go's types are written for this package
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const maxMessage = 256 << 20

var errWithdrawn = errors.New("the client cancelled the request")

// A connection is the session of one client on a pair of streams. It stands in
// for mcp-go's stdio server, which runs at most 100 calls at once and stops
// reading when its queue is full.
type connection struct {
	server        *server.MCPServer
	notifications chan mcp.JSONRPCNotification
	initialized   atomic.Bool
	lastID        atomic.Int64

	running sync.Map // the id of a client's request, to its context.CancelCauseFunc
	asking  sync.Map // the id of our request, to the chan message for its answer

	mu  sync.Mutex // guards out
	out *json.Encoder
}

type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  mcp.MCPMethod   `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

func newConnection(s *server.MCPServer, out io.Writer) *connection {
	c := &connection{server: s, notifications: make(chan mcp.JSONRPCNotification, 16), out: json.NewEncoder(out)}
	c.out.SetEscapeHTML(false)
	return c
}

func (c *connection) serve(ctx context.Context, in io.Reader) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(c.server.WithContext(ctx, c))
	defer cancel()

	lines, scanner := make(chan []byte), bufio.NewScanner(in)
	scanner.Buffer(nil, maxMessage)
	go func() { // a read cannot be interrupted, so nobody waits for this
		defer close(lines)
		for scanner.Scan() {
			select {
			case lines <- bytes.Clone(scanner.Bytes()):
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case notification := <-c.notifications:
			c.send(notification)
		case line, ok := <-lines:
			if !ok {
				return scanner.Err()
			}
			c.dispatch(ctx, line, &handlers)
		}
	}
}

func (c *connection) dispatch(ctx context.Context, line []byte, handlers *sync.WaitGroup) {
	var m message
	err := json.Unmarshal(line, &m)
	switch id := string(m.ID); {
	case len(bytes.TrimSpace(line)) == 0:
	case m.Result != nil || m.Error != nil:
		if answer, ok := c.asking.LoadAndDelete(id); ok {
			answer.(chan message) <- m
		}
	case m.Method == mcp.MethodNotificationCancelled:
		var params struct{ RequestID json.RawMessage }
		_ = json.Unmarshal(m.Params, &params) // then no id matches
		if cancel, ok := c.running.Load(string(params.RequestID)); ok {
			cancel.(context.CancelCauseFunc)(errWithdrawn)
		}
	case err != nil || m.ID == nil || m.Method == mcp.MethodInitialize:
		c.handle(ctx, line)
	default:
		ctx, cancel := context.WithCancelCause(ctx)
		c.running.Store(id, cancel)
		handlers.Go(func() {
			defer cancel(nil)
			defer c.running.Delete(id)
			c.handle(ctx, line)
		})
	}
}

func (c *connection) handle(ctx context.Context, line []byte) {
	if reply := c.server.HandleMessage(ctx, line); reply != nil && !errors.Is(context.Cause(ctx), errWithdrawn) {
		c.send(reply)
	}
}

// send ignores a failure: a client that is gone also ends the input.
func (c *connection) send(m mcp.JSONRPCMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.out.Encode(m)
}

// progress bypasses the queue of notifications, so as to come before the result.
func (c *connection) progress(report mcp.ProgressNotificationParams) {
	if params, err := json.Marshal(report); err == nil {
		c.send(message{JSONRPC: mcp.JSONRPC_VERSION, Method: "notifications/progress", Params: params})
	}
}

func (c *connection) RequestElicitation(ctx context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	params, err := json.Marshal(request.Params)
	if err != nil {
		return nil, err
	}
	id, answer := strconv.FormatInt(c.lastID.Add(1), 10), make(chan message, 1)
	c.asking.Store(id, answer)
	defer c.asking.Delete(id)
	c.send(message{JSONRPC: mcp.JSONRPC_VERSION, ID: []byte(id), Method: mcp.MethodElicitationCreate, Params: params})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case m := <-answer:
		if m.Error != nil {
			return nil, fmt.Errorf("the client would not ask: %s", m.Error)
		}
		result := new(mcp.ElicitationResult)
		return result, json.Unmarshal(m.Result, result)
	}
}

func (c *connection) SessionID() string { return "stdio" }
func (c *connection) Initialize()       { c.initialized.Store(true) }
func (c *connection) Initialized() bool { return c.initialized.Load() }

func (c *connection) NotificationChannel() chan<- mcp.JSONRPCNotification { return c.notifications }
