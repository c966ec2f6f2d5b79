// Package timed has the waits that end after a time.
package timed

import (
	"context"
	"time"
)

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	return !Wait(ctx.Done(), d) && ctx.Err() == nil
}

// Wait reports whether c became ready within the timeout.
func Wait(c <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(timeout):
		return false
	}
}
