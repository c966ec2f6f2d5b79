package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// postponeCollector spares a quick command the one collection that start-up's
// garbage would cause.
func postponeCollector() {
	percent := debug.SetGCPercent(-1)
	time.AfterFunc(100*time.Millisecond, func() { debug.SetGCPercent(percent) })
}

// paceCollector makes garbage collection rare under load, and hands memory back
// to the system when the load is over.
func paceCollector(ctx context.Context) {
	// The collector runs whenever the heap has doubled, which for a heap as small as
	// ours is all the time. This counts as heap, but is never touched and so takes no memory.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)

	const quiet, worthFreeing = 256 << 10, 1 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, freedAt uint64
	for pause(ctx, 500*time.Millisecond) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-before < quiet && now-freedAt > worthFreeing {
			runtime.GC() // a sync.Pool takes two collections to empty
			debug.FreeOSMemory()
			freedAt = now
		}
		before = now
	}
}
