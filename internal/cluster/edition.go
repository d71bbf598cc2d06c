package cluster

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A blob is stored as an edition: messages on the subjects SHARD.NAME.EDITION.KIND.DETAIL, where
// SHARD is the first byte of NAME.
//
//	part.N             the Nth piece, for all but the last
//	whole.SIZE-TIME    the last piece, written once the others are stored
//	drop.0             the edition is as good as gone, and will be purged
//
// Each put makes an edition of its own, so no late or repeated request can harm another. The subjects
// alone tell a new leader what there is. JetStream's object store is not used because a deposed
// leader could delete from it: here a drop, and a whole that relies on parts, are stored only while
// the last message on the subject "fence" is their writer's.
const (
	fenceSubject = "fence"
	pieceSize    = 512 << 10
	// piecesAtOnce bounds the pieces that one blob has under way, and piecesInAll those of all blobs.
	piecesAtOnce = 4
	piecesInAll  = 16
)

// edition is one stored instance of a blob.
type edition struct {
	// prefix is SHARD.NAME.EDITION, and detail is that of its whole.
	prefix, detail string
	size           int64
	touched        time.Time
}

func (e edition) Size() int64        { return e.size }
func (e edition) ModTime() time.Time { return e.touched }
func (e edition) pieces() int64      { return max(1, (e.size+pieceSize-1)/pieceSize) }

func (e edition) subject(piece int64) string {
	if piece == e.pieces()-1 {
		return e.prefix + ".whole." + e.detail
	}
	return fmt.Sprint(e.prefix, ".part.", piece)
}

func (e edition) length(piece int64) int64 { return min(pieceSize, e.size-piece*pieceSize) }

// stem is what the subjects of all a blob's editions begin with.
func stem(name string) string { return name[:2] + "." + name }

// parseSubject reads any subject of an edition. Only a whole gives its size and time.
func parseSubject(subject string) (name string, e edition) {
	words := append(strings.Split(subject, "."), "", "", "", "")
	size, seconds, _ := strings.Cut(words[4], "-")
	e = edition{prefix: strings.Join(words[:3], "."), detail: words[4]}
	e.size, _ = strconv.ParseInt(size, 10, 64)
	unix, _ := strconv.ParseInt(seconds, 10, 64)
	e.touched = time.Unix(unix, 0)
	return words[1], e
}
