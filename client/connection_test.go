//go:build unix

package client_test

import (
	"net/http/httptrace"
	"sync/atomic"
	"testing"

	"sheaf/client"
)

func TestWaitingKeepsTheConnection(t *testing.T) {
	var made atomic.Int32
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
		if !c.Reused {
			made.Add(1)
		}
	}})
	const jobs = 8
	for range jobs {
		job, err := grid.Submit(ctx, client.JobSpec{Command: client.Texts("true")})
		if err == nil {
			_, err = grid.Wait(ctx, job.ID)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	// A request may begin just before the last one's connection is back in the pool.
	if n := made.Load(); n > 2 {
		t.Errorf("%d jobs took %d new connections", jobs, n)
	}
}
