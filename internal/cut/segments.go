// Package cut decides where large files are split into segments, and where packs of small files
// end. Both depend only on what is near the boundary, so a small change leaves the other blobs as
// they were. Other rules would read old blobs as well, but everything would be uploaded again.
package cut

import (
	"errors"
	"io"

	"github.com/restic/chunker"

	"sheaf/internal/blob"
	"sheaf/internal/spec"
)

const (
	polynomial   = chunker.Pol(0x3DA3358B4DC173)
	leastSegment = 512 << 10
	// Beyond leastSegment, a segment goes on for 2^segmentBits bytes on average.
	segmentBits = 19
)

// Segments splits content, and visits each segment in turn. Its data is valid during the visit.
func Segments(content io.Reader, visit func(s blob.Segment, data []byte) error) error {
	// The next boundary is sought while a segment is hashed. As the channel has no buffer, the
	// receipt of one segment frees the memory of the one before.
	found, stop := make(chan []byte), make(chan struct{})
	var readErr error
	go func() {
		defer close(found)
		c := chunker.NewWithBoundaries(content, polynomial, leastSegment, spec.MaxSegment)
		c.SetAverageBits(segmentBits)
		var buffers [2][]byte
		for i := 0; ; i = 1 - i {
			var chunk chunker.Chunk
			if chunk, readErr = c.Next(buffers[i]); readErr != nil {
				return
			}
			select {
			case found <- chunk.Data:
				buffers[i] = chunk.Data
			case <-stop:
				return
			}
		}
	}()
	var offset int64
	for data := range found {
		if err := visit(blob.Segment{Blob: blob.Name(data), Offset: offset, Size: int64(len(data))}, data); err != nil {
			close(stop)
			for range found { // the caller may close the content once it is no longer read
			}
			return err
		}
		offset += int64(len(data))
	}
	if errors.Is(readErr, io.EOF) {
		return nil
	}
	return readErr
}
