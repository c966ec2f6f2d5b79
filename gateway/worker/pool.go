// Package worker runs the code that callers send, which is jq and scripts. Such
// code can loop or allocate without end, and Go cannot stop a goroutine. So each
// task has a child process to itself, which gives up at the task's limits.
//
// [Pool] is the gateway's side, and [Serve] is the child's.
package worker

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpgw/gateway/budget"
)

const idleTimeout = 15 * time.Second

// The errors of [Pool.Run], beside [ErrCrowded].
var (
	ErrTime   = errors.New("it passed its limit of time")
	ErrMemory = errors.New("it passed its limit of memory")
	ErrClosed = errors.New("the gateway is shutting down")
)

// Limits bound one task.
type Limits struct {
	CPU    time.Duration // of computing; waiting is free
	Memory int64         // in bytes, for the whole process
}

// A Task is one piece of work for a worker.
type Task struct {
	Command string // the one argument with which this program becomes a worker for such tasks
	// Memory says whom the task runs for, and is using its result when Run returns. It
	// ends its use after each OnMessage. If it is nil, nothing is counted.
	Memory  *budget.Account
	Limits  Limits
	Timeout time.Duration // if not zero, how long it may have its worker
	Request Message

	// AtOnce is how many tasks of this command run at once; others wait, and callers get
	// fair shares. If tasks can wait for something slow, set PerCaller: each caller then has
	// AtOnce of its own, within a fair share of as many as maxWorkerMemory has room for.
	AtOnce    int
	PerCaller bool

	// OnMessage gets what the worker sends before its result, in Run's goroutine.
	// It may call reply only from another goroutine. A reply that comes after
	// the task's end is dropped.
	OnMessage func(m Message, reply func(Message))
}

// A Pool starts workers, and keeps them warm for a short while. A worker ends
// with its standard input, so none outlives this process by more than one task.
// It is safe for concurrent use.
type Pool struct {
	maxMemory atomic.Int64 // of all workers together, or 0 for no limit

	lifetime context.Context // ends at Close, and kills every worker
	cancel   context.CancelFunc

	mu        sync.Mutex
	queues    map[queueName]*queue
	idle      []*child
	living    map[*child]struct{} // idle or not
	measuring bool                // [Pool.measure] is running
	children  sync.WaitGroup      // added to under mu
}

type queueName struct {
	command, caller string
	perCaller       bool
}

// A queue holds the tasks that share a limit.
type queue struct {
	budget.Queue
	tasks int // running or waiting; guarded by Pool.mu
}

type child struct {
	command    string
	pid        int
	holder     string      // of its latest task; guarded by Pool.mu
	crowdedOut atomic.Bool // it was killed to keep within maxWorkerMemory
	in         *bufio.Writer
	out        *bufio.Reader
	kill       context.CancelFunc
	idleTimer  *time.Timer // set while it is idle
}

// NewPool returns a Pool that has no worker yet.
func NewPool() *Pool {
	p := &Pool{queues: map[queueName]*queue{}, living: map[*child]struct{}{}}
	p.lifetime, p.cancel = context.WithCancel(context.Background())
	return p
}

// Run waits for the task's turn, and returns its result. It kills the worker if ctx
// ends first. Beside ErrTime or ErrMemory, the result is what the task made of being
// stopped, or empty if it could not be.
func (p *Pool) Run(ctx context.Context, t *Task) (Message, error) {
	tooLarge := ErrMemory
	if all := p.maxMemory.Load(); all > 0 && all < t.Limits.Memory { // the worker then collects its garbage in time
		t.Limits.Memory, tooLarge = all, ErrCrowded
	}
	if int64(len(t.Request.Data)) > t.Limits.Memory {
		return Message{}, tooLarge
	}
	if t.Memory == nil {
		t.Memory = new(budget.Memory).NewAccount("")
	}
	last, failure := p.run(ctx, t)
	if errors.Is(failure, ErrMemory) {
		failure = tooLarge
	}
	result, err := last.load(t.Memory) // only now, so that no worker stands idle while this waits
	return result, cmp.Or(err, failure)
}

func (p *Pool) run(ctx context.Context, t *Task) (keptFrame, error) {
	release, err := p.acquire(ctx, t)
	if err != nil {
		return keptFrame{}, err
	}
	defer release()
	if t.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, t.Timeout, ErrTime)
		defer cancel()
	}
	for ctx.Err() == nil {
		c, warm, err := p.take(t.Command, t.Memory.Holder())
		if err != nil {
			return keptFrame{}, err
		}
		cancelKill := context.AfterFunc(ctx, c.kill)
		last, heard, err := c.converse(t)
		if cancelKill() && err == nil && last.role == roleResult {
			p.putIdle(c)
			return last, nil
		}
		c.kill()
		switch {
		case err == nil:
			return last, map[role]error{roleOverTime: ErrTime, roleOverMemory: ErrMemory}[last.role]
		case p.lifetime.Err() != nil:
			return keptFrame{}, ErrClosed
		case c.crowdedOut.Load():
			return keptFrame{}, ErrCrowded
		case ctx.Err() == nil && (heard || !warm):
			return keptFrame{}, fmt.Errorf("its process died: %w", err)
		}
		// A warm worker may have died while it was idle, and a task that has sent nothing has no effects to repeat.
	}
	return keptFrame{}, context.Cause(ctx)
}

// acquire waits until the task may have a worker. Nothing else decides who gets one.
func (p *Pool) acquire(ctx context.Context, t *Task) (release func(), err error) {
	if t.Memory.OverLimit() { // others wait for it, and only one task at a time can be over the limit
		return func() {}, nil
	}
	all, holder := queueName{command: t.Command}, t.Memory.Holder()
	if !t.PerCaller {
		return p.enter(ctx, all, t.Memory.Share(int64(t.AtOnce)), holder)
	}
	leaveOwn, err := p.enter(ctx, queueName{t.Command, holder, true}, budget.Limit{Max: int64(t.AtOnce)}, holder)
	if err != nil {
		return nil, err
	}
	leaveAll, err := p.enter(ctx, all, t.Memory.Share((p.maxMemory.Load()+smallWorker-1)/smallWorker), holder)
	if err != nil {
		leaveOwn()
		return nil, err
	}
	return func() {
		leaveAll()
		leaveOwn()
	}, nil
}

// enter waits for a slot in the named queue.
func (p *Pool) enter(ctx context.Context, name queueName, limit budget.Limit, holder string) (release func(), err error) {
	leave, err := p.countTasks(name, 1).Enter(ctx, limit, holder)
	if err != nil {
		p.countTasks(name, -1)
		return nil, err
	}
	return func() {
		leave()
		p.countTasks(name, -1)
	}, nil
}

// countTasks returns the named queue, which exists only while it has tasks.
func (p *Pool) countTasks(name queueName, change int) *queue {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := cmp.Or(p.queues[name], new(queue))
	p.queues[name] = q
	if q.tasks += change; q.tasks == 0 {
		delete(p.queues, name)
	}
	return q
}

// converse gives the worker a task, and returns the frame that ends it. It also
// reports whether any message came before that.
func (c *child) converse(t *Task) (last keptFrame, heard bool, err error) {
	s := &sender{w: c.in}
	defer s.close()
	limits, _ := binary.Append(nil, binary.BigEndian, t.Limits) // its fields have fixed sizes
	// If this fails, the worker has exited, and its last frame may say why.
	_ = s.send(frame{roleLimits, Message{Data: limits}}, frame{roleMessage, t.Request})
	reply := func(m Message) { _ = s.send(frame{roleMessage, m}) }
	for ; ; heard = true {
		if last, err = receiveFrame(c.out, t.Limits.Memory, t.Memory); err != nil {
			c.kill() // or a reply might wait for it to read
		}
		if err != nil || last.role != roleMessage {
			return last, heard, err
		}
		m, err := last.load(t.Memory)
		if err != nil {
			c.kill()
			return keptFrame{}, true, err
		}
		t.OnMessage(m, reply)
		t.Memory.EndUse()
	}
}

// take returns the command's worker that was used last, or a new one.
func (p *Pool) take(command, holder string) (c *child, warm bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetime.Err() != nil {
		return nil, false, ErrClosed
	}
	for i, c := range slices.Backward(p.idle) {
		if c.command == command && c.idleTimer.Stop() {
			p.idle, c.holder = slices.Delete(p.idle, i, i+1), holder
			return c, true, nil
		}
	}
	if c, err = p.start(command); err != nil {
		return nil, false, fmt.Errorf("its process did not start: %w", err)
	}
	c.holder = holder
	return c, false, nil
}

// start starts a worker. The caller holds mu.
func (p *Pool) start(command string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, command)
	cmd.Env, cmd.SysProcAttr = []string{}, ownGroup()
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
	lifetime, kill := context.WithCancel(p.lifetime)
	c := &child{command: command, pid: cmd.Process.Pid, in: bufio.NewWriter(in), out: bufio.NewReader(out), kill: kill}
	p.enroll(c)
	p.children.Go(func() {
		<-lifetime.Done() // not sooner, since Wait discards a result that is still unread
		_ = cmd.Process.Kill()
		p.mu.Lock()
		delete(p.living, c)
		p.mu.Unlock()
		_ = cmd.Wait()
	})
	return c, nil
}

// putIdle keeps a worker for the next task, and kills it after idleTimeout.
func (p *Pool) putIdle(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.crowdedOut.Load() { // just as its task ended
		return
	}
	p.idle = append(p.idle, c)
	c.idleTimer = time.AfterFunc(idleTimeout, func() {
		c.kill()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = slices.DeleteFunc(p.idle, func(other *child) bool { return other == c })
	})
}

// Close kills the workers and waits until they are gone. Tasks fail from then on.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.children.Wait()
}
