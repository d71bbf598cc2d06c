package build

import (
	"math"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
)

// setInputs gives a job its bundles, makes sure that all its files are stored, and notes the
// space that they take.
func (b *Builder) setInputs(job *spec.Job, bundles []string) (err error) {
	if job.Run.Bundles, err = b.Bundles(bundles); err != nil {
		return err
	}
	var inputs, bundled []spec.File
	// fit checks files that a task gets beside those that have been gathered.
	fit := func(files []spec.File, outside []string) error {
		if len(inputs)+len(bundled)+len(files) > spec.MaxFiles {
			return refusal.New(client.CodeInvalid, "a task would get over %d files from its inputs and bundles: put some in an archive", spec.MaxFiles)
		}
		for _, f := range files {
			if err := spec.CheckOutside(f.Path, outside); err != nil {
				return refusal.Invalid(err)
			}
		}
		return nil
	}
	for _, list := range job.Run.CommonLists() {
		to, outside := &bundled, []string(nil)
		if list == job.Run.Inputs {
			to, outside = &inputs, bundles
		}
		err := b.Stored.EachVerified(list, 1, func(files []spec.File) error {
			err := fit(files, outside)
			if *to != nil {
				files = append(*to, files...)
			}
			*to = files
			return err
		})
		if err != nil {
			return err
		}
	}
	if job.Run.Bulk = spec.CommonBulk(inputs, bundled); job.TaskInputs == "" {
		return nil
	}
	job.LeastOwn = math.MaxInt64
	return b.Stored.EachVerified(job.TaskInputs, int64(job.Sources.Count()), func(files []spec.File) error {
		job.LeastOwn = min(job.LeastOwn, spec.OwnSize(files))
		return fit(files, bundles)
	})
}
