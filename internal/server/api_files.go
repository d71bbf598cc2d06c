package server

import (
	"archive/tar"
	"errors"
	"io"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/server/build"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/results"
	"sheaf/internal/spec"
)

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
		if values, err = sources.Values(task, c.contents.Row); err == nil {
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
	}, c.server.checkSpace(lowSpace + size)
}

// outputs streams the files of the tasks that succeeded, as one tar archive.
func (c *call) outputs() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	if s.Tasks.And(s.Succeeded); s.Spec.Run.Resident { // its values are no files
		s.Tasks.Clear()
	}
	all := tar.NewWriter(c.stream("application/x-tar"))
	err = c.results.Walk(s, s.Tasks, func(st results.Stretch) error {
		if r := st.Accepted(); r != nil && !r.Result.Outputs.IsZero() {
			return c.contents.ReadArchive(r.Result.Outputs, func(h *tar.Header, content io.Reader) error { return contents.CopyEntry(all, h, content) })
		}
		return nil
	})
	if err != nil {
		return err
	}
	return all.Close()
}
