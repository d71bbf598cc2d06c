package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/spec"
	"sheaf/internal/squeeze"
)

const (
	// maxInputLine bounds the JSON that lists one task's inputs.
	maxInputLine   = 64 << 20
	maxSegmentLine = 1 << 10
)

// missingBlobs answers which of some blobs the server lacks, or has only from others. The rest count as new,
// so that they do not go as orphans before the job that needs them arrives.
func (c *call) missingBlobs() error {
	var ids []string
	if err := c.decode(&ids); err != nil {
		return err
	}
	missing := []string{}
	for _, id := range ids {
		if c.mayName(id) != nil || c.blobs.Touch(id, time.Now()) != nil {
			missing = append(missing, id)
		}
	}
	return c.reply(missing)
}

// expanding lets a handler take a compressed body, and read it as it was before.
func expanding(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		switch encoding := c.r.Header.Get("Content-Encoding"); encoding {
		case "":
		case squeeze.Encoding:
			body, release := squeeze.NewReader(c.r.Body)
			defer release()
			c.r = c.r.WithContext(c.ctx) // a copy, since net/http goes on using its own
			c.r.Body, c.r.ContentLength = io.NopCloser(expanded{body}), -1
		default:
			return refuse(client.CodeInvalid, "the Content-Encoding is %q, and can only be %s", encoding, squeeze.Encoding)
		}
		return handle(c)
	}
}

// expanded blames the request for what cannot be expanded.
type expanded struct{ io.Reader }

func (e expanded) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = refuse(client.CodeInvalid, "the upload is not valid %s: %v", squeeze.Encoding, err)
	}
	return n, err
}

func (c *call) putBlob() error {
	_, write, err := c.body()
	if err != nil {
		return err
	}
	err = c.blobs.PutAs(c.r.PathValue("blob"), write)
	if errors.Is(err, blob.ErrMismatch) || errors.Is(err, fs.ErrNotExist) {
		return invalid(err)
	} else if err != nil {
		return err
	} else if err := c.hold(c.r.PathValue("blob")); err != nil {
		return err
	}
	return c.reply(struct{}{})
}

// uploadSegments stores the list of a large file's segments, one on each line.
func (c *call) uploadSegments() error {
	var offset int64
	return c.storeList(maxSegmentLine, func(line []byte) ([]string, error) {
		var listed struct {
			Blob string `json:"blob"`
			Size int64  `json:"size"`
		}
		if err := json.Unmarshal(line, &listed); err != nil {
			return nil, invalid(err)
		}
		s := blob.Segment{Blob: listed.Blob, Offset: offset, Size: listed.Size}
		offset += s.Size
		return s.Row(), c.checkSegment(s)
	})
}

// uploadInputs stores a JSON array of files on each line.
func (c *call) uploadInputs() error {
	return c.storeList(maxInputLine, c.measurer().inputRow)
}

// inputRow decodes a file at a time, since one line may take tens of megabytes.
func (m *measurer) inputRow(line []byte) ([]string, error) {
	in := json.NewDecoder(bytes.NewReader(line))
	if first, _ := in.Token(); first != json.Delim('[') || !json.Valid(line) {
		return nil, refuse(client.CodeInvalid, "it is not a JSON array of files")
	}
	var row strings.Builder
	row.Grow(len(line))
	for n := 0; in.More(); n++ {
		var f client.File
		if n == spec.MaxFiles {
			return nil, refuse(client.CodeInvalid, "there are over %d files: put them in an archive", spec.MaxFiles)
		} else if err := in.Decode(&f); err != nil {
			return nil, invalid(err)
		} else if err := spec.CheckPath(string(f.Path)); err != nil {
			return nil, invalid(err)
		}
		file, err := m.describe(f)
		if err != nil {
			return nil, about(string(f.Path), err)
		}
		row.WriteString(spec.EncodeFiles([]spec.File{file})[0])
	}
	return []string{row.String()}, nil
}
