package contents

import (
	"sync"

	"sheaf/internal/spec"
)

// Inputs reads a row of a list of inputs.
func (s *Store) Inputs(list string, row uint32) ([]spec.File, error) {
	cells, err := s.Row(list, int64(row))
	if err != nil {
		return nil, err
	}
	return spec.DecodeFiles(cells)
}

// TaskInputs returns the files that only one task of a job gets.
func (s *Store) TaskInputs(job *spec.Job, task uint32) ([]spec.File, error) {
	if job.TaskInputs == "" {
		return nil, nil
	}
	return s.Inputs(job.TaskInputs, task)
}

// eachInput visits every file in a list of inputs.
func (s *Store) eachInput(id string, visit func(spec.File) error) error {
	list, err := s.blobs.OpenList(id)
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

// listedContents remembers what the rows of some lists of inputs are made of.
type listedContents struct {
	mu    sync.Mutex
	rows  map[listRow]map[string]spec.Content
	count int
}

type listRow struct {
	list string
	row  uint32
}

// Find looks for a blob among those that a row of inputs is made of. The result is zero if it is none of them.
func (s *Store) Find(list string, row uint32, name string) (spec.Content, error) {
	const remembered = 2 * spec.MaxFiles
	l, at := &s.listed, listRow{list, row}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rows[at] == nil {
		files, err := s.Inputs(list, row)
		if err != nil {
			return spec.Content{}, err
		}
		if l.rows == nil || l.count > remembered {
			l.rows, l.count = map[listRow]map[string]spec.Content{}, 0
		}
		l.rows[at] = map[string]spec.Content{}
		for _, content := range spec.Contents(files) {
			l.rows[at][content.Blob] = content
		}
		l.count += len(l.rows[at]) + 16 // the map itself
	}
	return l.rows[at][name], nil
}

// Segment names the blob of one piece of a large file.
func (s *Store) Segment(name string, piece int) (string, error) {
	list, err := s.blobs.OpenList(name)
	if err != nil {
		return "", err
	}
	defer list.Close()
	segment, err := list.Segment(int64(piece))
	return segment.Blob, err
}
