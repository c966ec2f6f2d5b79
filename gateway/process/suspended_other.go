//go:build !linux

package process

// Suspended always reports false, since only Linux has /proc to ask.
func (*Process) Suspended() bool { return false }
