package jobcmd

import (
	"testing"
	"time"

	"sheaf/client"
)

func TestUploadLines(t *testing.T) {
	const m = 1 << 20
	for _, c := range [][2]string{
		{uploadLine(client.Progress{}, 0, 80, false), ""},
		{uploadLine(client.Progress{Total: 100 * m, Read: 50 * m}, 0, 48, false), "████████░░░░░░░░  reading 50 MiB of 100 MiB"},
		{uploadLine(client.Progress{Total: 100 * m, Missing: 60 * m, Sent: 20 * m}, 2*time.Second, 50, false), "sending 20 MiB of 60 MiB · 10 MiB/s · 4s left"},
		{uploadLine(client.Progress{Total: 100 * m, Missing: 60 * m, Waiting: true}, 0, 50, false), "sending 0 B of 60 MiB · waiting for the server"},
		{sentLine(client.Progress{Total: 714 * m}), "sent nothing; the server had all 714 MiB"},
		{sentLine(client.Progress{Total: 714 * m, Sent: 12 * m, Compressed: 12 * m}), "sent 12 MiB of 714 MiB; the server had the rest"},
		{sentLine(client.Progress{Total: 714 * m, Sent: 714 * m, Compressed: 200 * m}), "sent 714 MiB, compressed to 200 MiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
