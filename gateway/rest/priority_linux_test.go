package rest

import (
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"mcpgw/gateway/testenv"
)

func TestAKeyWithManyBusyServersGivesWayToOthers(t *testing.T) {
	a, b, c, s := threeKeys(t, "")
	own, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	equal(t, err, nil)
	lowered := func() []int {
		return slices.DeleteFunc(s.PIDs(), func(pid int) bool {
			its, _ := unix.Getpriority(unix.PRIO_PROCESS, pid)
			return its == own
		})
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	defer s.Release()
	held := 0
	keepBusy := func(key *rig, servers int) {
		for i := range servers {
			calls.Go(func() { key.on(1+i, "hold").ok() })
		}
		held += servers
		testenv.Eventually(t, "the calls run", func() bool { return s.Count("hold") == held })
	}

	keepBusy(a, 5)
	equal(t, len(lowered()), 0) // it has nobody to give way to
	many := s.PIDs()

	keepBusy(b, 4)
	c.exec("count", "").counts(1, false)
	testenv.Eventually(t, "five children are lowered", func() bool { return len(lowered()) >= 5 })
	equal(t, slices.Equal(lowered(), many), true)
}
