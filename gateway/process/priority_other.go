//go:build !linux

package process

// LowerPriority does nothing.
func (*Process) LowerPriority() bool { return true }
