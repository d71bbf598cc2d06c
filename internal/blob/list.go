package blob

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"sheaf/internal/codec"
)

// A list is a blob of rows in which any row can be read at once:
//
//	row...       each a CBOR array of strings
//	offset...    where each row starts, and where the last ends
//	trailer      listTrailer
//
// Numbers are big-endian and 64 bits wide.
type listTrailer struct {
	Rows, Columns, Version int64
	Magic                  [8]byte
}

const listVersion = 1

var listMagic = [8]byte([]byte("sheaflst"))

// PutList stores rows, which must all be as wide as the first.
func (s *Store) PutList(rows iter.Seq2[[]string, error]) (string, error) {
	return s.Put(func(w io.Writer) error {
		out := bufio.NewWriter(w)
		trailer := listTrailer{Version: listVersion, Magic: listMagic}
		offsets, size := binary.BigEndian.AppendUint64(nil, 0), 0
		for row, err := range rows {
			if err != nil {
				return err
			}
			if trailer.Rows++; trailer.Rows == 1 {
				trailer.Columns = int64(len(row))
			}
			n, err := out.Write(codec.Marshal(row))
			if err != nil {
				return err
			}
			size += n
			offsets = binary.BigEndian.AppendUint64(offsets, uint64(size))
		}
		_, err := out.Write(offsets)
		return errors.Join(err, binary.Write(out, binary.BigEndian, trailer), out.Flush())
	})
}

// List is an open list. It is safe for concurrent use.
type List struct {
	Rows    int64
	Columns int
	name    string
	data    io.ReaderAt
	offsets int64 // where they start
}

// OpenList opens a blob that PutList wrote.
func (s *Store) OpenList(id string) (*List, error) {
	file, err := s.Open(id)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	list, err := readList(id, file, info.Size())
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return list, nil
}

// ParseList reads a list from memory. It need not be closed.
func ParseList(id string, data []byte) (*List, error) {
	return readList(id, bytes.NewReader(data), int64(len(data)))
}

func readList(id string, data io.ReaderAt, size int64) (*List, error) {
	var trailer listTrailer
	end := size - int64(binary.Size(trailer))
	err := binary.Read(io.NewSectionReader(data, max(end, 0), size), binary.BigEndian, &trailer)
	if err == nil && trailer.Magic == listMagic {
		if err := codec.CheckVersion("the list "+id, int(trailer.Version), listVersion); err != nil {
			return nil, err
		}
		// Each row takes an offset, and each cell at least a byte.
		if offsets := end - 8*(trailer.Rows+1); trailer.Rows >= 0 && trailer.Rows < end/8 && trailer.Columns >= 0 && trailer.Columns <= offsets {
			return &List{Rows: trailer.Rows, Columns: int(trailer.Columns), name: id, data: data, offsets: offsets}, nil
		}
	}
	return nil, fmt.Errorf("the blob %s is damaged, or is not a list", id)
}

// Row reads a row, counted from 0.
func (l *List) Row(i int64) ([]string, error) {
	if i < 0 || i >= l.Rows {
		return nil, fmt.Errorf("the list %s has no row %d", l.name, i+1)
	}
	var bounds [16]byte
	if _, err := l.data.ReadAt(bounds[:], l.offsets+8*i); err != nil {
		return nil, err
	}
	start, end := binary.BigEndian.Uint64(bounds[:]), binary.BigEndian.Uint64(bounds[8:])
	var row []string
	if start <= end && end <= uint64(l.offsets) {
		data := make([]byte, end-start)
		if _, err := l.data.ReadAt(data, int64(start)); err != nil {
			return nil, err
		}
		if codec.Unmarshal(data, &row) == nil && len(row) == l.Columns {
			return row, nil
		}
	}
	return nil, fmt.Errorf("row %d of the list %s is damaged", i+1, l.name)
}

// Close releases the list.
func (l *List) Close() error {
	if file, ok := l.data.(io.Closer); ok {
		return file.Close()
	}
	return nil
}
