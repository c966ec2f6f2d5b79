package jq

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxChildren = 4
	keepWarm    = 15 * time.Second

	// patience is for a child that is too stuck to keep its own time limit.
	patience = timeLimit + 8*time.Second
)

var errClosed = errors.New("jq is shut down")

// A Runner runs expressions in a few children, which it keeps warm for a short
// while. A child ends with its standard input, so none outlives this process
// by more than one run. The zero value is ready for concurrent use.
type Runner struct {
	once   sync.Once
	slots  chan struct{}
	life   context.Context // ends at Close, and kills every child
	cancel context.CancelFunc

	mu       sync.Mutex
	idle     []*child
	children sync.WaitGroup // added to under mu
}

type child struct {
	in     *bufio.Writer
	out    *bufio.Reader
	kill   context.CancelFunc
	retire *time.Timer // while it is idle
}

func (r *Runner) prepare() {
	r.once.Do(func() {
		r.slots = make(chan struct{}, min(maxChildren, runtime.GOMAXPROCS(0)+1))
		r.life, r.cancel = context.WithCancel(context.Background())
	})
}

// Run returns each output of expr over input as compact JSON. Together, with a
// byte between each two, they may have maxOutput bytes.
func (r *Runner) Run(ctx context.Context, expr string, input jsontext.Value, maxOutput int64) ([]jsontext.Value, error) {
	if len(input) > memoryLimit {
		return nil, errMemory
	}
	r.prepare()
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errTime)
	defer cancel()
	reply, err := r.ask(ctx, message{maxOutput, []byte(expr), input})
	if err != nil {
		return nil, err
	}
	if reply.number != succeeded {
		return nil, errors.New(string(reply.text))
	}
	var outputs []jsontext.Value
	for line := range bytes.Lines(reply.data) {
		outputs = append(outputs, slices.Clip(line[:len(line)-1]))
	}
	return outputs, nil
}

func (r *Runner) ask(ctx context.Context, request message) (message, error) {
	for ctx.Err() == nil {
		c, warm, err := r.take()
		if err != nil {
			return message{}, err
		}
		spare := context.AfterFunc(ctx, c.kill)
		var reply message
		if err = request.write(c.in); err == nil {
			reply, err = readMessage(c.out)
		}
		if spare() && err == nil && reply.number != exhausted {
			r.keep(c)
			return reply, nil
		}
		c.kill()
		switch {
		case err == nil:
			return reply, nil
		case !warm && ctx.Err() == nil && r.life.Err() == nil:
			return message{}, fmt.Errorf("the jq process died: %w", err)
		}
		// A warm child may have died while idle, and a run has no effects to repeat.
	}
	return message{}, context.Cause(ctx)
}

// take returns the child that was used last, or a new one.
func (r *Runner) take() (c *child, warm bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life.Err() != nil {
		return nil, false, errClosed
	}
	if last := len(r.idle) - 1; last >= 0 {
		c, r.idle = r.idle[last], r.idle[:last]
		c.retire.Stop()
		return c, true, nil
	}
	if c, err = r.start(); err != nil {
		return nil, false, fmt.Errorf("the jq process did not start: %w", err)
	}
	return c, false, nil
}

func (r *Runner) start() (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, Command)
	cmd.Env = []string{}
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	life, kill := context.WithCancel(r.life)
	r.children.Go(func() {
		<-life.Done() // not sooner, since Wait discards a reply that is still unread
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return &child{in: bufio.NewWriter(in), out: bufio.NewReader(out), kill: kill}, nil
}

func (r *Runner) keep(c *child) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, c)
	c.retire = time.AfterFunc(keepWarm, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.idle, c); i >= 0 {
			r.idle = slices.Delete(r.idle, i, i+1)
			c.kill()
		}
	})
}

// Close kills the children and waits until they are gone. Runs fail from then on.
func (r *Runner) Close() {
	r.prepare()
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.children.Wait()
}
