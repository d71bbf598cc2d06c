package server

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/files"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// maxInputLine bounds the JSON that lists one task's inputs.
const maxInputLine = 64 << 20

// expandInputs tells a submitter which files to send: first the patterns that all
// tasks share, and then, if any has a placeholder, a line of patterns for each task.
func (c *call) expandInputs() error {
	var request struct {
		Sources []client.Source `json:"sources"`
		Inputs  []client.Text   `json:"inputs"`
	}
	if err := c.decode(&request); err != nil {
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

// missingBlobs answers which of some blobs the server lacks. The rest count as new,
// so that they are not collected before the job that needs them arrives.
func (c *call) missingBlobs() error {
	var ids []string
	if err := c.decode(&ids); err != nil {
		return err
	}
	missing := []string{}
	for _, id := range ids {
		if c.blobs.Touch(id, time.Now()) != nil {
			missing = append(missing, id)
		}
	}
	return c.reply(missing)
}

// body returns a function that copies an upload of the size that the query states.
func (c *call) body() (size int64, write func(io.Writer) error, err error) {
	if size, err = c.number("size", c.r.ContentLength); err != nil {
		return 0, nil, err
	}
	if size < 0 || size > 1<<60 {
		return 0, nil, refuse(client.CodeInvalid, "an upload needs its size")
	}
	return size, func(w io.Writer) error {
		_, err := io.CopyN(w, c.r.Body, size)
		if errors.Is(err, io.EOF) {
			return refuse(client.CodeInvalid, "the upload is shorter than its size")
		}
		return err
	}, c.server.checkSpace(lowSpace + size)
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
	}
	return c.reply(struct{}{})
}

// uploadInputs stores a JSON array of files on each line.
func (c *call) uploadInputs() error {
	lines := bufio.NewScanner(c.r.Body)
	lines.Buffer(nil, maxInputLine)
	return c.storeList(lines, func(line []byte) ([]string, error) {
		var listed []client.File
		if err := json.Unmarshal(line, &listed); err != nil {
			return nil, err
		}
		inputs := make([]spec.File, len(listed))
		for i, f := range listed {
			if err := spec.CheckPath(string(f.Path)); err != nil || strings.ContainsRune(f.Blob, 0) {
				return nil, errors.Join(err, errors.New("a file is not valid"))
			}
			inputs[i] = spec.File{Path: string(f.Path), Mode: f.Mode, Content: spec.Content{Blob: f.Blob, Size: f.Size}, Size: f.Size}
		}
		return spec.EncodeFiles(inputs), nil
	})
}

// eachInput visits every file in a list of inputs, and returns its number of rows.
func (g *grid) eachInput(id string, visit func(spec.File) error) (int64, error) {
	list, err := g.blobs.OpenList(id)
	if err != nil {
		return 0, err
	}
	defer list.Close()
	for i := range list.Rows {
		row, err := list.Row(i)
		if err != nil {
			return 0, err
		}
		inputs, err := spec.DecodeFiles(row)
		for _, file := range inputs {
			if err == nil && !file.IsDir() {
				err = visit(file)
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return list.Rows, nil
}

// taskInputs returns the files that only one task of a job gets.
func (g *grid) taskInputs(job *spec.Job, task uint32) ([]spec.File, error) {
	if job.TaskInputs == "" {
		return nil, nil
	}
	row, err := g.lists.row(job.TaskInputs, int64(task))
	if err != nil {
		return nil, err
	}
	return spec.DecodeFiles(row)
}

// outputs streams the files of the tasks that succeeded, as one tar archive.
func (c *call) outputs() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	s.tasks.And(s.Succeeded)
	all := tar.NewWriter(c.stream("application/x-tar"))
	err = c.walk(s, s.tasks, func(st stretch) error {
		if r := st.accepted(); r != nil && !r.Result.Outputs.IsZero() {
			return c.copyArchive(all, r.Result.Outputs)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return all.Close()
}

func (g *grid) copyArchive(to *tar.Writer, log wire.Log) error {
	content, err := g.openLog(log, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	archive := tar.NewReader(content)
	err = files.Each(archive, func(h *tar.Header) error {
		err := spec.CheckPath(h.Name)
		if err == nil {
			err = to.WriteHeader(h)
		}
		if err == nil {
			_, err = io.Copy(to, archive)
		}
		return err
	})
	if err == nil {
		_, err = io.Copy(io.Discard, content) // its checksum is checked at its very end
	}
	return err
}
