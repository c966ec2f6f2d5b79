package process

import (
	"cmp"
	"fmt"
	"os"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// MemoryLimit returns the bytes that the container may use, or else the machine has.
var MemoryLimit = sync.OnceValue(func() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)                              // it fails only for a bad pointer
	container, _ := memlimit.FromCgroup()                // 0 if there is no limit
	machine := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // Totalram has 32 bits on some processors
	return int64(min(cmp.Or(container, machine), machine))
})

// Resident returns the resident bytes of each child together with all that it has
// started: its descendants, and the orphans that are left in its session.
func Resident(children []*Process) []int64 {
	sizes, index := make([]int64, len(children)), map[int]int{}
	for i, child := range children {
		index[child.cmd.Process.Pid] = i
	}
	stats := allProcesses()
	for _, stat := range stats {
		// The count of steps ends a loop, which ids that were reused during the scan could form.
		for ancestor, steps := stat, 0; ancestor != nil && steps < len(stats); ancestor, steps = stats[ancestor.PPID], steps+1 {
			if i, ok := index[ancestor.Session]; ok { // each child leads a session
				sizes[i] += int64(stat.ResidentMemory())
				break
			}
		}
	}
	return sizes
}

// Private returns one process's resident bytes without those that it shares, such as
// its program's code. It returns 0 if the process has ended.
func Private(pid int) int64 {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	pages, _ := proc.Statm()
	return int64(pages.Resident-pages.Shared) * int64(os.Getpagesize())
}

// Suspended reports whether a signal such as SIGSTOP has stopped the server. Under a
// wrapper such as npx or a shell, that is a descendant which shares the child's
// output. Any other may be a program that the server has paused on purpose.
func (p *Process) Suspended() bool {
	output, _ := p.Stdout.Stat()
	for pid, stat := range allProcesses() {
		if stat.Session != p.group.id || stat.State != "T" {
			continue
		}
		if its, _ := os.Stat(fmt.Sprintf("/proc/%d/fd/1", pid)); os.SameFile(its, output) {
			return true
		}
	}
	return false
}

// allProcesses returns the machine's processes by their ids. Without /proc, there are none.
func allProcesses() map[int]*procfs.ProcStat {
	all, _ := procfs.AllProcs()
	stats := make(map[int]*procfs.ProcStat, len(all))
	for _, p := range all {
		if stat, err := p.Stat(); err == nil { // or it has just ended
			stats[p.PID] = &stat
		}
	}
	return stats
}
