package proc

import (
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

func TestOutputPrecedesAStatus(t *testing.T) {
	pool := newPool(t)
	for range 5 {
		dir := t.TempDir()
		var got atomic.Int64
		run := command(dir, "sh", "-c", "printf %0200000d 0; : > written; exec sleep 60")
		run.MaxOutput = 1 << 20
		// A slow reader keeps output waiting in the command's pipe.
		process, err := pool.Start(run, [2]io.Writer{writerFunc(func(p []byte) (int, error) {
			time.Sleep(5 * time.Millisecond)
			got.Add(int64(len(p)))
			return len(p), nil
		}), io.Discard})
		if err != nil {
			t.Fatal(err)
		}
		for err = os.ErrNotExist; err != nil; _, err = os.Stat(filepath.Join(dir, "written")) {
			time.Sleep(time.Millisecond)
		}
		process.Do(Inspect)
		if n := got.Load(); n != 200000 {
			t.Errorf("%d bytes came before the status", n)
		}
		process.Do(Kill)
		<-process.Done()
	}
}
