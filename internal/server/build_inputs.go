package server

import (
	"math"
	"slices"

	"sheaf/client"
	"sheaf/internal/spec"
)

// buildInputs gives a job its bundles, makes sure that all its files are stored, and notes the
// space that they take. The caller holds collecting until the job is accepted.
func (c *call) buildInputs(job *spec.Job, bundles []string, key string) (err error) {
	if job.Run.Bundles, err = c.resolveBundles(bundles, key); err != nil {
		return err
	}
	m := c.measurer()
	var inputs, bundled []spec.File
	// fit checks files that a task gets beside those that have been gathered.
	fit := func(files []spec.File, outside []string) error {
		if len(inputs)+len(bundled)+len(files) > spec.MaxFiles {
			return refuse(client.CodeInvalid, "a task would get over %d files from its inputs and bundles: put some in an archive", spec.MaxFiles)
		}
		for _, f := range files {
			if err := spec.CheckOutside(f.Path, outside); err != nil {
				return invalid(err)
			}
		}
		return nil
	}
	for _, list := range job.Run.CommonLists() {
		to, outside := &bundled, []string(nil)
		if list == job.Run.Inputs {
			to, outside = &inputs, bundles
		}
		err := m.eachVerified(list, 1, func(files []spec.File) error {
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
	return m.eachVerified(job.TaskInputs, int64(job.Sources.Count()), func(files []spec.File) error {
		job.LeastOwn = min(job.LeastOwn, spec.OwnSize(files))
		return fit(files, bundles)
	})
}

// resolveBundles finds the lists that the caller's bundles have now or, if the request repeats a
// submission, had then.
func (c *call) resolveBundles(names []string, key string) (resolved []spec.Bundle, err error) {
	switch {
	case len(names) == 0:
		return nil, nil
	case c.server.config.Private:
		return nil, refuse(client.CodeInvalid, "--data needs a grid to keep the bundle, and this job runs on this machine alone: "+
			"use --input, which works here too")
	case len(names) > spec.MaxPaths:
		return nil, refuse(client.CodeInvalid, "a job can use %d bundles", spec.MaxPaths)
	}
	err = c.read(func() error {
		var before []spec.Bundle
		if earlier, repeated := c.core.Submitted(c.grant.Name, key); repeated {
			before = c.core.Spec(earlier).Run.Bundles
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			list := c.bundles[c.grant.Name][name].List
			if i := slices.IndexFunc(before, func(b spec.Bundle) bool { return b.Name == name }); i >= 0 {
				list = before[i].List
			}
			if err := spec.CheckBundleName(name); err != nil {
				return refuse(client.CodeInvalid, "%v; --data takes the name of a bundle, and --input a path", err)
			} else if list == "" {
				return refuse(client.CodeInvalid, "there is no bundle %s: store it with `sheaf data put %[1]s PATH`, or see `sheaf data list`", name)
			}
			resolved = append(resolved, spec.Bundle{Name: name, List: list})
		}
		return nil
	})
	return resolved, err
}
