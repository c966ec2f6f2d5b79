package process

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// lowPriority is a nice value. Under it, some 28 processes weigh as much as one without.
const lowPriority = 15

// LowerPriority makes the child, and all that it starts, give way to other processes
// when the processors are busy. That cannot be undone without privileges. It reports
// false if it should be tried again.
func (p *Process) LowerPriority() bool {
	_ = unix.Setpriority(unix.PRIO_PGRP, p.group.id, lowPriority) // it fails if the child has ended, or is lower still
	// Outside a container, Linux may share the processors among sessions first, and each child leads one.
	err := os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", p.group.id), []byte(strconv.Itoa(lowPriority)), 0)
	return !errors.Is(err, unix.EAGAIN) // only ten such writes a second are taken
}
