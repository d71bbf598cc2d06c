package worker

import (
	"archive/tar"
	"bufio"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"

	"sheaf/internal/files"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file takes a task's outputs out of its sandbox.

// packOutputs archives the files that each task delivers, under the names that they are delivered
// as. In a batch, one whose files are missing fails alone.
func (box *sandbox) packOutputs(a *attempt) (parts []wire.Part, err error) {
	buffer := bufio.NewWriterSize(&a.streams[outputs], 64<<10)
	for place := range a.count() {
		index, values := a.item(place)
		own, apart, err := box.findOutputs(a.Run.Outputs, index, values)
		if err != nil && len(a.Batch) > 1 {
			parts = append(parts, wire.Part{Error: clip("bad output: " + err.Error())})
			continue
		}
		sum := &summer{}
		archive := tar.NewWriter(io.MultiWriter(buffer, sum))
		if err == nil {
			err = cmp.Or(files.Pack(archive, tar.FormatGNU, box, own, ""), files.Pack(archive, tar.FormatGNU, box, apart, strconv.FormatInt(index, 10)))
		}
		if err != nil {
			return nil, fmt.Errorf("bad output: %w", err)
		}
		// An archive's end mark is left out: its 1 KiB would double what the server stores for a small output.
		if err := archive.Flush(); err != nil {
			return nil, err
		}
		parts = append(parts, sum.Part)
	}
	if len(parts) == 1 {
		parts = nil
	}
	return parts, buffer.Flush()
}

// summer measures a part.
type summer struct{ wire.Part }

func (s *summer) Write(p []byte) (int, error) {
	s.Size, s.Sum = s.Size+int64(len(p)), crc32.Update(s.Sum, crc32.IEEETable, p)
	return len(p), nil
}

// findOutputs lists a task's files that are delivered at their own paths, and those that go under its index.
func (box *sandbox) findOutputs(wanted []spec.Output, index int64, values []string) (own, apart []files.Entry, err error) {
	finders := map[bool]*files.Finder{false: {Root: box.root}, true: {Root: box.root}}
	for _, output := range wanted {
		if err := finders[output.Apart].Add(output.Path.Pattern(index, values)); err != nil {
			return nil, nil, err
		}
	}
	return finders[false].Entries, finders[true].Entries, nil
}
