package server

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/refusal"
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
		if !c.Holds(id) || c.blobs.Touch(id, time.Now()) != nil {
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
			return refusal.New(client.CodeInvalid, "the Content-Encoding is %q, and can only be %s", encoding, squeeze.Encoding)
		}
		return handle(c)
	}
}

// expanded blames the request for what cannot be expanded.
type expanded struct{ io.Reader }

func (e expanded) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = refusal.New(client.CodeInvalid, "the upload is not valid %s: %v", squeeze.Encoding, err)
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
		return refusal.Invalid(err)
	} else if err != nil {
		return err
	} else if err := c.Hold(c.r.PathValue("blob")); err != nil {
		return err
	}
	return c.reply(struct{}{})
}

// uploadSegments stores the list of a large file's segments, one on each line.
func (c *call) uploadSegments() error {
	var offset int64
	m := c.measurer()
	return c.storeList(maxSegmentLine, func(line []byte) ([]string, error) {
		var listed struct {
			Blob string `json:"blob"`
			Size int64  `json:"size"`
		}
		if err := json.Unmarshal(line, &listed); err != nil {
			return nil, refusal.Invalid(err)
		}
		s := blob.Segment{Blob: listed.Blob, Offset: offset, Size: listed.Size}
		offset += s.Size
		return s.Row(), m.CheckSegment(s)
	})
}

// uploadInputs stores a JSON array of files on each line.
func (c *call) uploadInputs() error {
	return c.storeList(maxInputLine, c.measurer().InputRow)
}
