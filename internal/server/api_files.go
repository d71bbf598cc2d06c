package server

import (
	"archive/tar"
	"errors"
	"io"

	"sheaf/client"
	"sheaf/internal/files"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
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
	sources, err := c.buildSources(request.Sources)
	if err != nil {
		return err
	}
	templates, err := spec.ParsePaths(plain(request.Inputs), sources)
	if err != nil {
		return invalid(err)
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
		return refuse(client.CodeInvalid, "a job whose tasks have inputs of their own can have %d tasks: split it", spec.MaxTasksWithInputs)
	}
	lines, indices := c.lines(), sources.Indices()
	err = lines.Encode(common)
	for task := uint32(0); err == nil && len(varying) > 0 && task < sources.Count(); task++ {
		var values []string
		if values, err = sources.Values(task, c.lists.row); err == nil {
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
		return 0, nil, refuse(client.CodeInvalid, "an upload needs its size: add ?size=BYTES, before any compression")
	}
	return size, func(w io.Writer) error {
		_, err := io.CopyN(w, c.r.Body, size)
		if errors.Is(err, io.EOF) {
			return refuse(client.CodeInvalid, "the upload is shorter than its size")
		}
		return err
	}, c.server.checkSpace(lowSpace + size)
}

// eachInput visits every file in a list of inputs.
func (g *grid) eachInput(id string, visit func(spec.File) error) error {
	list, err := g.blobs.OpenList(id)
	if err != nil {
		return err
	}
	defer list.Close()
	for i := range list.Rows {
		row, err := list.Row(i)
		if err != nil {
			return err
		}
		inputs, err := spec.DecodeFiles(row)
		for _, file := range inputs {
			if err == nil && !file.IsDir() {
				err = visit(file)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// taskInputs returns the files that only one task of a job gets.
func (g *grid) taskInputs(job *spec.Job, task uint32) ([]spec.File, error) {
	if job.TaskInputs == "" {
		return nil, nil
	}
	return g.inputsIn(job.TaskInputs, task)
}

// outputs streams the files of the tasks that succeeded, as one tar archive.
func (c *call) outputs() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	if s.tasks.And(s.Succeeded); s.Spec.Run.Resident { // its values are no files
		s.tasks.Clear()
	}
	all := tar.NewWriter(c.stream("application/x-tar"))
	err = c.walk(s, s.tasks, func(st stretch) error {
		if r := st.accepted(); r != nil && !r.Result.Outputs.IsZero() {
			return c.readArchive(r.Result.Outputs, func(h *tar.Header, content io.Reader) error { return copyEntry(all, h, content) })
		}
		return nil
	})
	if err != nil {
		return err
	}
	return all.Close()
}

// readArchive visits the files in a task's outputs.
func (g *grid) readArchive(log wire.Log, visit func(*tar.Header, io.Reader) error) error {
	content, err := g.openLog(log, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	archive := tar.NewReader(content)
	err = files.Each(archive, func(h *tar.Header) error {
		if err := spec.CheckPath(h.Name); err != nil {
			return err
		}
		return visit(h, archive)
	})
	if err == nil {
		_, err = io.Copy(io.Discard, content) // its checksum is checked at its very end
	}
	return err
}

func copyEntry(to *tar.Writer, h *tar.Header, content io.Reader) error {
	h.Uname = ""
	err := to.WriteHeader(h)
	if err == nil {
		_, err = io.Copy(to, content)
	}
	return err
}
