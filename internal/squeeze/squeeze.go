// Package squeeze compresses segments for the network, where that pays.
package squeeze

import (
	"io"
	"net"
	"sync"

	"github.com/klauspost/compress/zstd"

	"sheaf/internal/spec"
)

// Encoding is the HTTP content encoding of compressed data.
const Encoding = "zstd"

const (
	// Data is compressed if a sample from its middle shrinks to worthwhile of its size.
	sampleSize = 16 << 10
	worthwhile = 0.9
	// Less than leastSize fits a packet or two as it is.
	leastSize = 2 << 10
	// So many coders are at work at once, which bounds their memory.
	coders = 4
)

var encoder = sync.OnceValue(func() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(coders),
		zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false)) // the options are valid
	return e
})

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(coders), zstd.WithDecoderMaxMemory(2*spec.MaxSegment))
	return d
})

// Promising reports whether some data is worth reading whole for [Pack].
func Promising(data *io.SectionReader) bool {
	sample := make([]byte, min(data.Size(), sampleSize))
	_, err := data.ReadAt(sample, (data.Size()-int64(len(sample)))/2)
	return err == nil && Pack(sample, nil) != nil
}

// Pack returns data compressed into a buffer, or nil if that saves too little.
func Pack(data, buffer []byte) []byte {
	if len(data) < leastSize {
		return nil
	}
	sample := data[max(len(data)-sampleSize, 0)/2:]
	for _, part := range [][]byte{sample[:min(len(sample), sampleSize)], data} {
		if buffer = encoder().EncodeAll(part, buffer[:0]); float64(len(buffer)) > worthwhile*float64(len(part)) {
			return nil
		}
	}
	return buffer
}

// Unpack undoes Pack, into a buffer. It refuses what is far larger than a segment.
func Unpack(packed, buffer []byte) ([]byte, error) { return decoder().DecodeAll(packed, buffer[:0]) }

// Remote reports whether a connection between two addresses leaves the machine. One that does
// not is faster than any compression.
func Remote(local, remote net.Addr) bool {
	here, ok1 := local.(*net.TCPAddr)
	there, ok2 := remote.(*net.TCPAddr)
	return ok1 && ok2 && !there.IP.IsLoopback() && !here.IP.Equal(there.IP)
}
