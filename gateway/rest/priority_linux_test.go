package rest

import (
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

func TestAKeyWithManyBusyServersGivesWayToOthers(t *testing.T) {
	t.Parallel()
	s := upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{})
	r := serve(t, teamConfig(s.Entry(), 10, ""))
	a, b, c := r.as("the-secret-of-key-a"), r.as("the-secret-of-key-b"), r.as("the-secret-of-key-c")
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

	keepBusy(a, 9)
	equal(t, len(lowered()), 0) // it has nobody to give way to
	many := s.PIDs()

	keepBusy(b, 8)
	c.exec("count", "").counts(1, false)
	testenv.Eventually(t, "nine children are lowered", func() bool { return len(lowered()) >= 9 })
	equal(t, slices.Equal(lowered(), many), true)
}
