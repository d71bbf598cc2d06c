package worker

import (
	"bytes"
	"hash/crc32"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sheaf/internal/codec"
	"sheaf/internal/fuzztest"
	"sheaf/internal/resident"
	"sheaf/internal/wire"
)

// deaf is a connection to a program that ignores what it is asked.
type deaf struct{ net.Conn }

func (deaf) Write(p []byte) (int, error) { return len(p), nil }

// FuzzReplies reads what a resident program answers, of which the server must take the result.
func FuzzReplies(f *testing.F) {
	f.Add(slices.Concat(codec.Marshal(resident.Reply{Value: []byte("value")}), codec.Marshal(resident.Reply{Value: []byte("why"), Error: "failed"})))
	f.Add([]byte("\xa1\x01\x5b\x00\x00\x00\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, replies []byte) {
		var values bytes.Buffer
		parts, ok := fuzztest.Parse(t, replies, func(replies []byte) ([]wire.Part, error) {
			values.Reset()
			p := &program{conn: deaf{}, in: codec.NewDecoder(bytes.NewReader(replies))}
			got := p.ask(resident.Request{Arguments: make([][]byte, 2)}, &values)
			return got.parts, got.broken
		})
		if !ok {
			return
		}
		report := wire.Report{Results: []wire.Result{{Outcome: wire.Succeeded, Parts: parts}}}
		if err := report.Validate(); err != nil || len(parts) != 2 || parts[0].Size+parts[1].Size != int64(values.Len()) {
			t.Fatalf("%d bytes have the parts %+v: %v", values.Len(), parts, err)
		}
	})
}

// FuzzSpool appends some bytes to a spool, as they are and as an entry with the right checksum. The
// result before them must be recovered.
func FuzzSpool(f *testing.F) {
	framed := func(entry []byte) []byte { return codec.Marshal(frame{Entry: entry, Sum: crc32.ChecksumIEEE(entry)}) }
	kept := codec.Marshal(entry{Result: wire.Result{Attempt: 1, Outcome: wire.Succeeded, Stdout: wire.Log{Data: []byte("kept")}}})
	other := codec.Marshal(entry{Result: wire.Result{Attempt: 2, Outcome: wire.Failed, Stderr: wire.Log{Size: 5}}, Ended: 1})
	f.Add(other)
	f.Add(framed(other)[:9])
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, tail []byte) {
		if err := os.WriteFile(filepath.Join(dir, spoolFile), slices.Concat(codec.Marshal(spoolVersion), framed(kept), framed(tail), tail), 0o600); err != nil {
			t.Fatal(err)
		}
		s := &spool{dir: dir, entries: map[wire.AttemptID]*entry{}}
		if err := s.read(); err != nil || s.entries[1] == nil || string(s.entries[1].Result.Stdout.Data) != "kept" {
			t.Fatalf("the spool has %+v, %v", s.entries[1], err)
		}
		for _, e := range s.recovered() {
			if e.filed() != 0 || s.copyFiles(io.Discard, e) != nil {
				t.Fatalf("%+v is recovered without its files", e.Result)
			}
		}
	})
}
