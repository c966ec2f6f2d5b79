package store

import (
	"time"

	"mcpgw/gateway/timed"
)

const (
	maintenanceInterval = time.Second

	// maxUndos bounds the failed claims that wait to be undone. Failed releases
	// need no bound, as there is at most one for each call that this process holds.
	maxUndos = 1024
)

func (s *common) startMaintenance() { s.firstUse.Do(func() { s.maintenance.Go(s.maintain) }) }

// maintain runs the backend's maintenance until the store is closed. It ignores
// a failure, since callers see the same one.
func (s *common) maintain() {
	for !timed.Wait(s.closed, maintenanceInterval) {
		_ = s.backend.maintain()
	}
}

// retry runs do until it succeeds or the store is closed.
func (s *common) retry(do func() error) {
	for !timed.Wait(s.closed, maintenanceInterval) {
		if do() == nil {
			return
		}
	}
}

// undo removes a claim that failed, in case it landed: nobody is going to run it.
func (s *common) undo(claim entry) {
	defer s.undos.Add(-1)
	if s.undos.Add(1) <= maxUndos {
		s.retry(func() error { return s.backend.remove(claim.name, claim.share, claim.record) })
	}
}
