//go:build !linux

package cli

import "net"

// stopHandshakes needs a socket filter, which only Linux has.
func stopHandshakes(net.Listener) {}
