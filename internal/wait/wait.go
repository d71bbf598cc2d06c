// Package wait has the pause between tries, which a context cuts short.
package wait

import (
	"context"
	"time"
)

// For reports whether ctx has outlasted a wait.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
