// Package dryrun prints the commands that a job would run, as they could be typed into a shell.
package dryrun

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"sheaf/internal/spec"
)

// Job is what decides a job's commands.
type Job struct {
	Command []string
	Shell   bool
	Sources spec.Sources
	// Lists has the rows of each source's List, which may be read more than once.
	Lists map[string]iter.Seq[[]string]
	// Batch is the most items in one process, or 0.
	Batch int
}

// Compile returns the templates of a process's arguments, as [spec.Compile] does.
func (j Job) Compile() (command []spec.Template, warnings []string, err error) {
	if j.Batch == 0 {
		return spec.Compile(j.Command, j.Shell, j.Sources)
	}
	command, err = spec.CompileBatch(j.Command, j.Shell, j.Sources)
	return command, nil, err
}

// Write prints a line for each process, in task order. It holds one batch in memory.
func (j Job) Write(w io.Writer) error {
	command, _, err := j.Compile()
	if err != nil {
		return err
	} else if j.Batch > 0 {
		return j.writeBatches(w, command)
	}
	var text script
	if j.Shell {
		if text, err = newScript(enclose(strings.Join(j.Command, " ")), j.Sources); err != nil {
			return err
		}
	}
	var line []byte
	for index, values := range j.tasks {
		var ok bool
		if line, ok = text.fill(line[:0], index, values); !ok {
			args := make([]string, len(command))
			for i, t := range command {
				args[i] = t.Expand(index, values)
			}
			line = appendCommand(line[:0], args)
		}
		line = append(line, '\n')
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}

func (j Job) writeBatches(w io.Writer, command []spec.Template) error {
	var indices []int64
	var rows [][]string
	last := j.Sources.Indices().Last
	for index, values := range j.tasks {
		if indices, rows = append(indices, index), append(rows, slices.Clone(values)); len(rows) < j.Batch && index != last {
			continue
		}
		args := spec.ExpandBatch(command, len(rows), func(i int) (int64, []string) { return indices[i], rows[i] })
		if _, err := w.Write(append(appendCommand(nil, args), '\n')); err != nil {
			return err
		}
		indices, rows = indices[:0], rows[:0]
	}
	return nil
}

// tasks yields each task's index and values. The values last until the next.
func (j Job) tasks(yield func(int64, []string) bool) {
	indices, position := j.Sources.Indices(), uint32(0)
	var multiply func(rest spec.Sources, values []string) bool
	multiply = func(rest spec.Sources, values []string) bool {
		if len(rest) == 0 {
			position++
			return yield(indices.At(position-1), values)
		}
		for row := range j.rows(rest[0]) {
			if !multiply(rest[1:], append(values, row...)) {
				return false
			}
		}
		return true
	}
	multiply(j.Sources, make([]string, 0, spec.MaxSources))
}

func (j Job) rows(s spec.Source) iter.Seq[[]string] {
	switch {
	case s.List != "":
		return j.Lists[s.List]
	case s.Range == nil:
		return slices.Chunk(s.Values, 1)
	}
	return func(yield func([]string) bool) {
		row := make([]string, 1)
		for i := range uint32(s.Range.Count()) {
			if row[0] = fmt.Sprintf("%0*d", s.Width, s.Range.At(i)); !yield(row) {
				return
			}
		}
	}
}
