package squeeze

import (
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxWindow is the most that the zstd command uses without --long or --ultra.
const maxWindow = 8 << 20

// NewWriter compresses a stream, which ends when the writer is closed.
func NewWriter(w io.Writer) io.WriteCloser {
	e, _ := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)) // the options are valid
	return e
}

var readers = sync.Pool{New: func() any {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	return d
}}

// NewReader expands a stream of any length in bounded memory. It must not be read after release.
func NewReader(r io.Reader) (expanded io.Reader, release func()) {
	d := readers.Get().(*zstd.Decoder)
	_ = d.Reset(r) // reading reports what is wrong
	return struct{ io.Reader }{d}, func() {
		_ = d.Reset(nil)
		readers.Put(d)
	}
}
