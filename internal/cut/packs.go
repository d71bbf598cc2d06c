package cut

import (
	"crypto/sha256"
	"encoding/binary"

	"sheaf/internal/spec"
)

// Packs are the sizes of one kind of pack. A pack never exceeds Most.
type Packs struct{ Least, Mean, Most int64 }

var (
	// Large packs hold files that are wanted together.
	Large = Packs{spec.Notable, 1 << 20, spec.MaxSegment}
	// Small packs hold the files of several tasks, each of which fetches the whole pack.
	Small = Packs{16 << 10, 32 << 10, 96 << 10}
)

// Ends reports whether a pack ends with the file that has just brought it to a total size. Each
// path draws a fixed lot, and wins with a chance in proportion to the file's size.
func (p Packs) Ends(total int64, path string, size int64) bool {
	if total < p.Least {
		return false
	}
	lot := sha256.Sum256([]byte(path))
	return binary.BigEndian.Uint64(lot[:])%uint64(p.Mean-p.Least) < uint64(size)
}
