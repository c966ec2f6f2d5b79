//go:build !linux

package process

// MemoryLimit returns 0, since memory is measured only on Linux.
func MemoryLimit() int64 { return 0 }

// Resident returns 0 for each child.
func Resident(children []*Process) []int64 { return make([]int64, len(children)) }

// Private returns 0.
func Private(int) int64 { return 0 }

// Suspended always reports false, since only Linux has /proc to ask.
func (*Process) Suspended() bool { return false }
