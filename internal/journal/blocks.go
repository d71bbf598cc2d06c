package journal

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// JetStream trusts the sequence numbers in its block files before it has checked
// them: one flipped bit there makes it fill memory with the numbers in between,
// and never start. So the blocks are looked at first. A record in one is
//
//	length  4 bytes, little-endian: of the whole record, below a flag bit
//	seq     8, below two flag bits that mark a deletion
//	...     a time, the subject, headers and the message
//	sum     8
const (
	blockPattern = "jetstream/*/streams/" + streamName + "/msgs/*.blk"
	emptyRecord  = 30
	lengthMask   = 1<<31 - 1
	seqMask      = 1<<62 - 1
)

// survey is what the stream's blocks hold.
type survey struct {
	entries []entry
	// last is the highest sequence number that a record credibly claims.
	last uint64
	// deleted is the highest that a deletion names.
	deleted uint64
	damaged bool
}

func surveyBlocks(dir string) (*survey, error) {
	names, err := fs.Glob(os.DirFS(dir), blockPattern)
	s := &survey{}
	for _, name := range names {
		raw, readErr := os.ReadFile(filepath.Join(dir, name))
		err = errors.Join(err, readErr)
		s.read(raw)
	}
	s.damaged = s.damaged || len(s.entries) > 0 && s.deleted > s.last
	return s, err
}

func (s *survey) read(raw []byte) {
	var previous uint64
	for len(raw) >= emptyRecord {
		length, seq := int(binary.LittleEndian.Uint32(raw)&lengthMask), binary.LittleEndian.Uint64(raw[4:])
		if length < emptyRecord || length > len(raw) {
			// A write that never finished is no damage, and JetStream cuts it off.
			s.damaged = len(s.take(raw)) > 0 || length < emptyRecord || s.damaged
			return
		}
		switch entries := s.take(raw[:length]); {
		case length == emptyRecord && seq > seqMask:
			s.deleted = max(s.deleted, seq&seqMask)
		case len(entries) == 1 && entries[0].seq() == seq:
			previous = seq
		default:
			if s.damaged = true; seq == previous+1 {
				s.last = max(s.last, seq)
			}
			s.take(raw) // the length itself may be wrong
			return
		}
		raw = raw[length:]
	}
}

func (s *survey) take(raw []byte) []entry {
	entries, _ := scan(raw)
	for _, e := range entries {
		s.entries, s.last = append(s.entries, e), max(s.last, e.seq())
	}
	return entries
}
