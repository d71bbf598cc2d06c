package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
)

// An entry is one JetStream message, and the same bytes in the copy:
//
//	magic    4 bytes
//	version  1
//	flags    1
//	seq      8, big-endian: the stream's sequence number
//	size     4: of the data
//	previous 32: the hash of the entry before
//	data
//	hash     32: SHA-256 of all the above
//
// Later versions keep the magic, version, size and hash where they are.
const (
	version    = 1
	headerSize = 4 + 1 + 1 + 8 + 4 + sha256.Size
	// maxData keeps an entry under the 1 MB that a NATS server takes by default.
	maxData = 900 << 10
)

var magic = []byte("\xf5SHJ")

// The flags. A commit that is larger than maxData takes several entries, and
// counts only if its last is there.
const (
	flagFirst = 1 << iota
	flagLast
	// flagCheckpoint marks an entry whose data is the sequence number through
	// which a checkpoint holds, in 8 bytes, and then the checkpoint's name.
	flagCheckpoint
	// These two are only in a cluster's journal: see [Shared].
	flagLease
	flagCharter
)

type hash [sha256.Size]byte

type entry []byte

func newEntry(flags byte, seq uint64, previous hash, data []byte) entry {
	e := make([]byte, 0, headerSize+len(data)+sha256.Size)
	e = append(append(e, magic...), version, flags)
	e = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(e, seq), uint32(len(data)))
	e = append(append(e, previous[:]...), data...)
	sum := sha256.Sum256(e)
	return append(e, sum[:]...)
}

// parseEntry returns the whole entry that raw starts with, or nil.
func parseEntry(raw []byte) entry {
	if len(raw) < headerSize || !bytes.HasPrefix(raw, magic) {
		return nil
	}
	end := headerSize + int64(binary.BigEndian.Uint32(raw[14:]))
	if end > headerSize+maxData || end+sha256.Size > int64(len(raw)) || sha256.Sum256(raw[:end]) != hash(raw[end:]) {
		return nil
	}
	if e := entry(raw[:end+sha256.Size]); e.version() > version || !e.has(flagCheckpoint) || len(e.data()) >= 8 {
		return e
	}
	return nil
}

func (e entry) version() int       { return int(e[4]) }
func (e entry) has(flag byte) bool { return e[5]&flag != 0 }
func (e entry) seq() uint64        { return binary.BigEndian.Uint64(e[6:]) }
func (e entry) previous() hash     { return hash(e[18:]) }
func (e entry) data() []byte       { return e[headerSize : len(e)-sha256.Size] }
func (e entry) hash() hash         { return hash(e[len(e)-sha256.Size:]) }

func checkpointData(through uint64, name string) []byte {
	return append(binary.BigEndian.AppendUint64(nil, through), name...)
}

// checkpoint reads a flagCheckpoint entry.
func (e entry) checkpoint() (through uint64, name string) {
	return binary.BigEndian.Uint64(e.data()), string(e.data()[8:])
}

// scan finds the whole entries in a file, and reports whether there was nothing
// else in it.
func scan(raw []byte) (entries []entry, clean bool) {
	clean = true
	for len(raw) > 0 {
		if e := parseEntry(raw); e != nil {
			entries, raw = append(entries, e), raw[len(e):]
			continue
		}
		clean = false
		next := bytes.Index(raw[1:], magic)
		if next < 0 {
			break
		}
		raw = raw[1+next:]
	}
	return entries, clean
}
