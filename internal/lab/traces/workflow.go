package traces

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"sheaf/internal/lab/model"
)

// maxFileSize is the limit of any size in Sheaf.
const maxFileSize = 1 << 60

// ReadWorkflow reads a workflow in WfFormat as one job, with its tasks in the file's order.
func ReadWorkflow(path string) (model.Job, error) {
	return readFile(path, maxFileBytes, func(r io.Reader) (model.Job, error) {
		data, err := io.ReadAll(r)
		if err != nil {
			return model.Job{}, err
		}
		name, steps, err := decodeWorkflow(data)
		if err != nil {
			return model.Job{}, err
		}
		job, err := jobOf(steps)
		job.Name, job.Origin = cmp.Or(name, filepath.Base(path)), path
		return job, err
	})
}

func jobOf(steps []step) (job model.Job, err error) {
	if len(steps) == 0 {
		return job, errors.New("it has no tasks")
	}
	names, work := make([]string, len(steps)), make([]float64, len(steps))
	index := make(map[string]int, len(steps))
	for i, s := range steps {
		_, twice := index[s.id]
		switch {
		case s.id == "":
			return job, fmt.Errorf("task number %d has no id (or, before WfFormat 1.5, no name)", i+1)
		case twice:
			return job, fmt.Errorf("two tasks have the id %q", s.id)
		case s.runtime == nil:
			return job, fmt.Errorf("task %q has no run time", s.id)
		case *s.runtime < 0 || *s.runtime > MaxNumber:
			return job, fmt.Errorf("task %q has a run time of %g, which must be from 0 to %g", s.id, *s.runtime, MaxNumber)
		}
		index[s.id], names[i], work[i] = i, s.id, *s.runtime
	}
	parents, err := edgesOf(steps, index)
	if err == nil {
		_, err = CheckAcyclic(parents, names)
	}
	if err == nil {
		err = weigh(parents, steps)
	}
	return model.Job{Work: work, Sizes: work, Parents: parents, CPUs: 1}, err
}

// edgesOf lists each task's parents once and in order, whichever end of an edge declares it.
func edgesOf(steps []step, index map[string]int) ([][]model.Edge, error) {
	parents := make([][]model.Edge, len(steps))
	for i, s := range steps {
		for _, id := range s.parents {
			parent, ok := index[id]
			if !ok {
				return nil, fmt.Errorf("task %q has the parent %q, which is not a task", s.id, id)
			}
			parents[i] = append(parents[i], model.Edge{Parent: parent})
		}
		for _, id := range s.children {
			child, ok := index[id]
			if !ok {
				return nil, fmt.Errorf("task %q has the child %q, which is not a task", s.id, id)
			}
			parents[child] = append(parents[child], model.Edge{Parent: i})
		}
	}
	for i, edges := range parents {
		slices.SortFunc(edges, func(a, b model.Edge) int { return a.Parent - b.Parent })
		parents[i] = slices.Compact(edges)
	}
	return parents, nil
}

// weigh gives each edge the size of the files that its parent writes and its child reads.
func weigh(parents [][]model.Edge, steps []step) error {
	writers := map[string][]model.Edge{} // in order of task
	for i, s := range steps {
		for _, f := range s.writes {
			if f.bytes < 0 || f.bytes > maxFileSize {
				return fmt.Errorf("file %q has an impossible size, %g", f.name, f.bytes)
			}
			if known := writers[f.name]; len(known) == 0 || known[len(known)-1].Parent != i {
				writers[f.name] = append(known, model.Edge{Parent: i, Bytes: f.bytes})
			}
		}
	}
	for i, s := range steps {
		slices.Sort(s.reads)
		for _, name := range slices.Compact(s.reads) {
			addShared(parents[i], writers[name])
		}
	}
	return nil
}

// addShared adds to each edge what its parent wrote. It walks the shorter list, since a merge
// has many parents, and a file with a common name has many writers.
func addShared(edges, written []model.Edge) {
	byParent := func(e model.Edge, parent int) int { return e.Parent - parent }
	shorter := edges
	if len(written) < len(edges) {
		shorter = written
	}
	for _, e := range shorter {
		to, isParent := slices.BinarySearchFunc(edges, e.Parent, byParent)
		from, wrote := slices.BinarySearchFunc(written, e.Parent, byParent)
		if isParent && wrote {
			edges[to].Bytes += written[from].Bytes
		}
	}
}
