// Package gcpause keeps the garbage collector off for the program's first 100 ms,
// which is longer than most commands take. That saves a warm call from the command
// line a seventh of its time.
//
// The libraries allocate enough to start a collection before main runs, so the pause
// has to begin while packages are initialised. A package's turn comes as soon as its
// imports have had theirs, which is why this one imports next to nothing.
package gcpause

import (
	"runtime/debug"
	"sync"
	"time"
)

var (
	percent = debug.SetGCPercent(-1)
	resume  = sync.OnceFunc(func() { debug.SetGCPercent(percent) })
)

func init() { time.AfterFunc(100*time.Millisecond, End) }

// End ends the pause early. Once it returns, this package leaves the collector alone.
func End() { resume() }
