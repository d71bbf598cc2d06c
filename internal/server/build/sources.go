package build

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
)

// Sources checks where a job's items come from.
func (b *Builder) Sources(requested []client.Source) (sources spec.Sources, err error) {
	for _, source := range requested[:min(len(requested), spec.MaxSources+1)] {
		s, err := b.source(source)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	return sources, refusal.Invalid(sources.Validate())
}

func (b *Builder) source(r client.Source) (spec.Source, error) {
	s, columns := spec.Source{Names: Strings(r.Names), Values: Strings(r.Values), List: r.List}, 1
	switch {
	case r.Range != "" && r.List != "" || r.Values != nil && r.Range+r.List != "":
		return s, refusal.New(client.CodeInvalid, "a source has one of range, values and list")
	case r.Range != "":
		parsed, err := spec.ParseRange(r.Range)
		if err != nil {
			return s, refusal.Invalid(err)
		}
		s.Range, s.Width = &parsed, spec.Padding(r.Range)
	case r.List != "":
		list, err := b.Stored.OpenList(r.List)
		if errors.Is(err, fs.ErrNotExist) {
			return s, refusal.New(client.CodeInvalid, "there is no list %q", r.List)
		} else if err != nil {
			return s, refusal.Invalid(err)
		}
		defer list.Close()
		s.Rows, columns = list.Rows, max(list.Columns, 1)
	}
	if max(len(s.Names), 1) != columns {
		return s, refusal.New(client.CodeInvalid, "a source has %d names for %d columns", len(s.Names), columns)
	}
	return s, nil
}

// setBatch compiles a command for batches, and keeps those short enough for any system to run.
func (b *Builder) setBatch(job *spec.Job, r *client.JobSpec) (warnings []string, err error) {
	if job.Batch, err = spec.ParseBatch(r.Batch); err != nil {
		return nil, err
	}
	if job.Run.Command, err = spec.CompileBatch(job.Typed, job.Shell, job.Sources); err != nil {
		return nil, err
	}
	const perArgument = 9 // its NUL byte, and the pointer to it
	longest := len(strconv.FormatInt(job.Sources.Indices().Last, 10))
	for _, source := range job.Sources {
		n, err := b.longestItem(source)
		if longest += n + 1; err != nil {
			return nil, err
		}
	}
	for _, t := range job.Run.Command {
		if t.Varies() {
			job.Batch.ItemBytes += longest + perArgument
		}
	}
	if most := max(spec.MaxBatchBytes/job.Batch.ItemBytes, 1); most < job.Batch.Size && !job.Batch.Auto {
		warnings = append(warnings, fmt.Sprintf("batches have at most %d items, since more would make the command too long", most))
	}
	return warnings, nil
}

func (b *Builder) longestItem(source spec.Source) (longest int, err error) {
	if source.Range != nil {
		return max(source.Width, len(strconv.FormatInt(source.Range.Last, 10))), nil
	}
	for _, value := range source.Values {
		longest = max(longest, len(value))
	}
	for i := int64(0); i < source.Rows && err == nil; i++ {
		row, readErr := b.Stored.Row(source.List, i)
		longest, err = max(longest, len(spec.Item(row))), cmp.Or(readErr, b.Context.Err())
	}
	return longest, err
}
