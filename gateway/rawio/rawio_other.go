//go:build !linux

package rawio

import (
	"io"
	"net"
	"os"
)

// Conn returns c.
func Conn(c net.Conn) net.Conn { return c }

// Pipe returns f.
func Pipe(f *os.File) io.ReadWriter { return f }
