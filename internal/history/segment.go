package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"

	"sheaf/internal/blob"
	"sheaf/internal/codec"
	"sheaf/internal/core"
)

const segmentVersion = 1

// Segment is a blob of records in sequence, with their short logs inside them.
// It never changes.
type Segment struct {
	Blob  string `cbor:"1,keyasint"`
	First uint64 `cbor:"2,keyasint"`
	Last  uint64 `cbor:"3,keyasint"`
	// Count is less than the span once jobs have been forgotten.
	Count int     `cbor:"4,keyasint"`
	Jobs  []int64 `cbor:"5,keyasint"`
}

// WriteSegment stores records, of which there must be some, as a zstd stream of
// CBOR values: the version, and then each record.
func WriteSegment(store *blob.Store, records []core.Record) (Segment, error) {
	id, err := store.Put(func(w io.Writer) error {
		z, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		if err != nil {
			return err
		}
		out := codec.NewEncoder(z)
		err = out.Encode(segmentVersion)
		for i := 0; err == nil && i < len(records); i++ {
			err = out.Encode(&records[i])
		}
		if err != nil {
			return err
		}
		return z.Close()
	})
	jobs := map[int64]bool{}
	for i := range records {
		jobs[records[i].Job] = true
	}
	return Segment{id, records[0].Seq, records[len(records)-1].Seq, len(records), slices.Sorted(maps.Keys(jobs))}, err
}

// Restore adds the records of those segments that the index lacks.
func (x *Index) Restore(store *blob.Store, segments []Segment) error {
	for _, s := range segments {
		if s.Last <= x.Last() {
			continue
		}
		records, err := readSegment(store, s)
		if err != nil {
			return fmt.Errorf("building the history again: %w", err)
		}
		x.Add(records)
		if err := x.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// Unreadable adds the remedy to an error in reading a segment's blob.
func Unreadable(err error) error {
	return fmt.Errorf("a part of the history cannot be read: %w; restore a backup, or stop the server and run `sheaf server repair`", err)
}

func readSegment(store *blob.Store, s Segment) ([]core.Record, error) {
	data, err := store.Read(s.Blob)
	if err != nil {
		return nil, Unreadable(err)
	}
	z, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer z.Close()
	return decodeSegment(z, s)
}

func decodeSegment(expanded io.Reader, s Segment) ([]core.Record, error) {
	in, version := codec.NewDecoder(expanded), 0
	err := in.Decode(&version)
	if err := codec.CheckVersion("the history segment "+s.Blob, version, segmentVersion); err != nil {
		return nil, err
	}
	var records []core.Record
	for err == nil && len(records) < max(s.Count, 1) {
		records = append(records, core.Record{})
		err = in.Decode(&records[len(records)-1])
	}
	if err == nil && len(records) != s.Count {
		err = errors.New("it has more")
	}
	if err != nil {
		return nil, fmt.Errorf("the history segment %s does not hold its %d records: %w", s.Blob, s.Count, err)
	}
	return records, nil
}
