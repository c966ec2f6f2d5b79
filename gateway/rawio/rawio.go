// Package rawio reads and writes sockets and pipes without telling Go's scheduler of
// each system call.
//
// Such a call never blocks, since the waiting is left to the runtime's poller. Yet the
// scheduler wakes its monitor thread for it, and may hand the processor to another thread.
// For a lone caller, that is a fifth of the gateway's CPU time. The price is that the
// monitor, which preempts goroutines, sleeps on until the next timer or ordinary system call.
//
// Only Linux has this shortcut, and elsewhere each function returns what it is given.
package rawio

import "net"

// Listener returns l with each accepted connection passed through [Conn].
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return Conn(c), err
}
