package journal

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"sheaf/internal/fuzztest"
)

// block frames entries as JetStream does.
func block(entries ...entry) (raw []byte) {
	for _, e := range entries {
		raw = binary.LittleEndian.AppendUint32(raw, uint32(emptyRecord+len(subject)+len(e)))
		raw = binary.LittleEndian.AppendUint64(raw, e.seq())
		raw = slices.Concat(raw, make([]byte, 10), []byte(subject), e, make([]byte, 8))
	}
	return raw
}

// FuzzEntries puts some bytes between two entries, in a copy and in a block. Both must be found, and any
// damage noticed.
func FuzzEntries(f *testing.F) {
	first := newEntry(flagFirst|flagLast, 1, hash{}, []byte("first"))
	last := newEntry(flagFirst|flagLast, 2, first.hash(), []byte("last"))
	for _, seed := range [][]byte{nil, first[:headerSize], block(first), block(last)[:40], append(binary.LittleEndian.AppendUint32(nil, emptyRecord), bytes.Repeat([]byte{0x80}, 26)...)} {
		f.Add(seed)
	}
	has := func(entries []entry, wanted entry) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return bytes.Equal(e, wanted) })
	}
	f.Fuzz(func(t *testing.T, between []byte) {
		fuzztest.Parse(t, between, func(between []byte) (any, error) {
			// An entry that lacks its last byte can take that from the next, which is then noticed to be lost.
			entries, clean := scan(slices.Concat(first, between, last))
			if !has(entries, first) || !has(entries, last) && (clean || !bytes.Contains(between, magic)) || clean != (len(slices.Concat(entries...)) == len(first)+len(between)+len(last)) {
				t.Fatalf("the copy has %d entries, and counts as clean: %t", len(entries), clean)
			}
			var s survey
			if s.read(slices.Concat(block(first), between, block(last))); !has(s.entries, first) || !has(s.entries, last) || s.damaged && len(between) == 0 {
				t.Fatalf("the block has %d entries, and counts as damaged: %t", len(s.entries), s.damaged)
			}
			return nil, nil
		})
	})
}

// FuzzEntry reads an entry whose hash is right, whatever it holds.
func FuzzEntry(f *testing.F) {
	f.Add(byte(flagCheckpoint), checkpointData(7, "name"), uint8(3))
	f.Add(byte(flagCheckpoint), []byte("short"), uint8(0))
	f.Fuzz(func(t *testing.T, flags byte, data []byte, size uint8) {
		if e := parseEntry(newEntry(flags, 1, hash{}, data)); e != nil && e.has(flagCheckpoint) {
			if through, name := e.checkpoint(); !bytes.Equal(checkpointData(through, name), data) {
				t.Fatalf("the checkpoint is %q through %d", name, through)
			}
		}
		var parts []entry
		check(t, inParts(data, int(size)+1, func(flags byte, part []byte) error {
			parts = append(parts, parseEntry(newEntry(flags, 1, hash{}, part)))
			return nil
		}))
		if commits := commitsOf(slices.Concat(parts[:len(parts)-1], parts, parts[:len(parts)-1])); !same(commits, [][]byte{data}) {
			t.Fatalf("between two unfinished commits, %q is read as %q", data, commits)
		}
	})
}
