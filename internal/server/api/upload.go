package api

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/refusal"
	"sheaf/internal/server/build"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/store"
	"sheaf/internal/spec"
	"sheaf/internal/squeeze"
	"sheaf/internal/trust"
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
		if !c.Holds(id) || c.Blobs.Touch(id, time.Now()) != nil {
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
	err = c.Blobs.PutAs(c.r.PathValue("blob"), write)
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

const (
	maxListRows = 100_000_000
	// maxListLine allows for a row whose every byte is escaped.
	maxListLine = 8 * spec.MaxItemBytes
)

// uploadList stores a JSON array of values on each line.
func (c *call) uploadList() error {
	width := 0
	return c.storeList(maxListLine, func(line []byte) ([]string, error) {
		row, err := parseRow(line, width)
		width = len(row)
		return row, refusal.Invalid(err)
	})
}

// storeList stores a row for each line of the request, and answers with the list's name.
func (c *call) storeList(maxLine int, parse func([]byte) ([]string, error)) error {
	if err := c.CheckSpace(0); err != nil {
		return err
	}
	lines := bufio.NewScanner(c.r.Body)
	lines.Buffer(nil, maxLine)
	id, err := c.Blobs.PutList(func(yield func([]string, error) bool) {
		for line := 1; lines.Scan(); line++ {
			row, err := parse(lines.Bytes())
			if line > maxListRows {
				err = refusal.New(client.CodeInvalid, "a list can have %d rows", maxListRows)
			}
			if err != nil {
				err = refusal.About(fmt.Sprint("row ", line), err)
			}
			if !yield(row, err) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, refusal.New(client.CodeInvalid, "reading the list: %v", err))
		}
	})
	if err == nil {
		err = c.Hold(id)
	}
	if err != nil {
		return err
	}
	return c.reply(map[string]string{"list": id})
}

func parseRow(line []byte, width int) ([]string, error) {
	var texts []client.Text
	if err := json.Unmarshal(line, &texts); err != nil {
		return nil, err
	}
	if len(texts) == 0 || width > 0 && len(texts) != width {
		return nil, fmt.Errorf("it has %d values, and every row needs %d", len(texts), max(width, 1))
	}
	row := build.Strings(texts)
	return row, spec.CheckRow(row)
}

// expandInputs tells a submitter which files to send: first the patterns that all
// tasks share, and then, if any has a placeholder, a line of patterns for each task.
func (c *call) expandInputs() error {
	var request struct {
		Sources []client.Source `json:"sources"`
		Inputs  []client.Text   `json:"inputs"`
		Bundles []string        `json:"bundles"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	// A bundle that is not there is refused now, and not after a long upload.
	if _, err := c.resolveBundles(request.Bundles, ""); err != nil {
		return err
	}
	sources, err := c.builder("").Sources(request.Sources)
	if err != nil {
		return err
	}
	templates, err := spec.ParsePaths(build.Strings(request.Inputs), sources)
	if err != nil {
		return refusal.Invalid(err)
	}
	common, varying := []client.Text{}, []spec.Template{}
	for _, t := range templates {
		if t.Varies() {
			varying = append(varying, t)
		} else {
			common = append(common, client.Text(t.Pattern(0, nil)))
		}
	}
	if len(varying) > 0 && sources.Count() > spec.MaxTasksWithInputs {
		return refusal.New(client.CodeInvalid, "a job whose tasks have inputs of their own can have %d tasks: split it", spec.MaxTasksWithInputs)
	}
	lines, indices := c.lines(), sources.Indices()
	err = lines.Encode(common)
	for task := uint32(0); err == nil && len(varying) > 0 && task < sources.Count(); task++ {
		var values []string
		if values, err = sources.Values(task, c.Contents.Row); err == nil {
			patterns := make([]client.Text, len(varying))
			for i, t := range varying {
				patterns[i] = client.Text(t.Pattern(indices.At(task), values))
			}
			err = lines.Encode(patterns)
		}
	}
	return err
}

// body returns a function that copies an upload of the size that the query states.
func (c *call) body() (size int64, write func(io.Writer) error, err error) {
	if size, err = c.number("size", c.r.ContentLength); err != nil {
		return 0, nil, err
	}
	if size < 0 || size > 1<<60 {
		return 0, nil, refusal.New(client.CodeInvalid, "an upload needs its size: add ?size=BYTES, before any compression")
	}
	return size, func(w io.Writer) error {
		_, err := io.CopyN(w, c.r.Body, size)
		if errors.Is(err, io.EOF) {
			return refusal.New(client.CodeInvalid, "the upload is shorter than its size")
		}
		return err
	}, c.CheckSpace(size)
}

func (c *call) holder() string {
	if c.grant.Kind == trust.MachineToken {
		return store.WorkerHolder(c.grant.Name)
	}
	return c.grant.Name
}

// Holds implements [contents.Holder].
func (c *call) Holds(name string) bool { return c.HeldBy(c.holder(), name) }

// Hold lets the caller name blobs whose content they have sent, and returns once that is durable.
func (c *call) Hold(names ...string) error {
	names = slices.DeleteFunc(names, c.Holds)
	if len(names) == 0 {
		return c.Read(func() error { return nil }) // a successor would not know of the blobs
	}
	return c.Do(func() error { c.AddHoldings(c.holder(), names); return nil })
}

func (c *call) measurer() *contents.Measurer { return c.Contents.NewMeasurer(c.ctx, c) }
