package daemon

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"mcpgw/gateway/timed"
)

// heapAllowance is what the Go runtime may take beside twice maxBufferedBytes. The
// program's code, SQLite and the collector's delay get the rest of the 100 MiB that the docs promise.
const heapAllowance = 40 << 20

// paceCollector makes garbage collection rare under load, keeps garbage within what
// maxBuffered allows, and hands memory back to the system when the load is over.
func paceCollector(ctx context.Context, maxBuffered func() int64) {
	// The collector runs whenever the heap has doubled, which for a heap as small as
	// ours is all the time. The ballast counts as heap, but is never touched and so
	// takes no memory. Without it, 32 callers cause five times as many collections,
	// and a call takes a quarter more CPU time, or half more with a 1 MiB result.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)

	// The price is garbage that an idle gateway would keep. Collecting it when the
	// load ends takes resident memory from 47 MiB back to 24.
	const quiet, worthFreeing = 256 << 10, 1 << 20 // bytes allocated since the last look, and since the last freeing
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	usersLimit := debug.SetMemoryLimit(-1) // GOMEMLIMIT
	defer debug.SetMemoryLimit(usersLimit)
	var before, freedAt uint64
	for running := true; running; running = timed.Sleep(ctx, 500*time.Millisecond) {
		metrics.Read(samples)
		now, live := samples[0].Value.Uint64(), int64(samples[1].Value.Uint64())
		// Catalogs are outside the budget. Under a limit that they alone fill, the collector would never stop.
		debug.SetMemoryLimit(min(usersLimit, max(2*min(maxBuffered(), 1<<60)+heapAllowance, live+live/8)))
		if now-before < quiet && now-freedAt > worthFreeing {
			runtime.GC() // a sync.Pool takes two collections to empty
			debug.FreeOSMemory()
			freedAt = now
		}
		before = now
	}
}
