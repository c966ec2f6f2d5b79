package process

import (
	"fmt"
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Suspended reports whether a signal such as SIGSTOP has stopped the server. Under a
// wrapper such as npx or a shell, that is a descendant which shares the child's
// output. Any other may be a program that the server has paused on purpose.
func (p *Process) Suspended() bool {
	output, _ := p.Stdout.Stat()
	all, _ := procfs.AllProcs() // without /proc, nothing is seen
	for _, other := range all {
		if session, _ := unix.Getsid(other.PID); session != p.group.id {
			continue
		}
		if stat, err := other.Stat(); err != nil || stat.State != "T" {
			continue
		}
		if its, _ := os.Stat(fmt.Sprintf("/proc/%d/fd/1", other.PID)); os.SameFile(its, output) {
			return true
		}
	}
	return false
}
