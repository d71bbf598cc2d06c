package build

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"

	"sheaf/client"
	"sheaf/internal/spec"
)

// maxOutputsChecked is the size of job up to which outputs are checked for clashes.
const maxOutputsChecked = 1_000_000

func (b *Builder) setOutputs(job *spec.Job, patterns []client.Text) error {
	templates, err := spec.ParsePaths(Strings(patterns), job.Sources)
	if err != nil {
		return err
	}
	seen := map[[12]byte]uint32{}
	for i, t := range templates {
		job.Run.Outputs = append(job.Run.Outputs, spec.Output{Path: t, Apart: !t.Varies() && job.Sources.Count() > 1})
		if job.Batch != nil && job.Run.Outputs[i].Apart {
			return fmt.Errorf("--output %s: with --batch, an output needs a placeholder, since the tasks of a batch share a sandbox", patterns[i])
		}
		if len(seen) > maxOutputsChecked { // fetching reports what this misses
			clear(seen)
		}
		if t.Varies() && job.Sources.Count() <= maxOutputsChecked {
			if err := b.checkOutput(job.Sources, t, seen); err != nil {
				return fmt.Errorf("--output %s: %w", patterns[i], err)
			}
		}
	}
	return nil
}

// checkOutput refuses an output that two tasks would deliver to one place, or that a
// task's values lead out of its sandbox. Seen has the task of each place so far.
func (b *Builder) checkOutput(sources spec.Sources, t spec.Template, seen map[[12]byte]uint32) error {
	indices := sources.Indices()
	for task := range sources.Count() {
		values, err := sources.Values(task, b.Stored.Row)
		if err != nil {
			return err
		}
		name := t.Expand(indices.At(task), values)
		if err := spec.CheckPath(name); err != nil {
			return fmt.Errorf("for task %d, %w", indices.At(task), err)
		}
		sum := sha256.Sum256([]byte(path.Clean(name)))
		if other, taken := seen[[12]byte(sum[:])]; taken && other != task {
			return fmt.Errorf("tasks %d and %d would both deliver %s: add {#} to the name", indices.At(min(other, task)), indices.At(max(other, task)), name)
		}
		seen[[12]byte(sum[:])] = task
	}
	return nil
}

func setSnapshot(job *spec.Job, r *client.SnapshotSpec) (err error) {
	if r == nil {
		return nil
	}
	s := &spec.Snapshot{
		Every: cmp.Or(r.Every.Duration(), spec.DefaultSnapshotEvery), Grace: cmp.Or(r.Grace.Duration(), spec.DefaultSnapshotGrace),
		Signal: spec.SignalName(r.Signal),
	}
	script := func(text client.Text) (command []spec.Template) {
		if text != "" && err == nil {
			command, _, err = spec.Compile([]string{string(text)}, true, job.Sources)
		}
		return command
	}
	s.Paths, err = spec.ParsePaths(Strings(r.Paths), job.Sources)
	s.Save, s.Restore = script(r.Save), script(r.Restore)
	job.Run.Snapshot = s
	return cmp.Or(err, s.Validate())
}
