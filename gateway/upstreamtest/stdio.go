package upstreamtest

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const childFlag = "-upstreamtest"

// Main serves on stdio and exits, if this process was started as a [Server].
// Otherwise it returns at once. Call it first in TestMain.
func Main() {
	if len(os.Args) < 3 || os.Args[1] != childFlag {
		return
	}
	j := journal(os.Args[2])
	var o Options
	options, err := os.ReadFile(j.path("options"))
	if err == nil {
		err = json.Unmarshal(options, &o, lenient)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		exit(1)
	}
	if o.Stubborn {
		signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
	}
	j.note("start", fmt.Sprint("pid ", os.Getpid()))
	_, _ = os.Stdout.WriteString(o.Stdout)
	_, _ = os.Stderr.WriteString(o.Stderr)
	if o.ExitStatus == 0 && (serveStdio(&o, j) || o.Stubborn) {
		time.Sleep(10 * time.Minute) // not for ever, in case a failed test leaves it behind
	}
	exit(o.ExitStatus)
}

// exit skips the second that the race detector waits in os.Exit.
func exit(status int) { syscall.Exit(status) }

// serveStdio returns at the end of input, or when told to read no more.
func serveStdio(o *Options, j journal) (deaf bool) {
	s := newSession(o, j, func() { exit(3) })
	var mu sync.Mutex
	send := func(message string) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = os.Stdout.WriteString(message + "\n")
	}
	for in := bufio.NewReaderSize(os.Stdin, 64<<10); !s.deaf; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return false
		}
		r, err := parse(bytes.TrimSpace(line))
		if err != nil {
			send(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`)
			continue
		}
		r.send, r.finish = send, send
		go s.accept(s.ctx, r)()
	}
	return true
}
