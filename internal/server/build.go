package server

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sheaf/client"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// This file turns a request into a job.

// maxOutputsChecked is the size of job up to which outputs are checked for clashes.
const maxOutputsChecked = 1_000_000

func plain(texts []client.Text) []string {
	var out []string
	for _, t := range texts {
		out = append(out, string(t))
	}
	return out
}

// absolute knows the paths of every platform, since the server's may not be the
// submitter's.
var absolute = regexp.MustCompile(`^(/|\\\\|[A-Za-z]:[\\/])`)

// buildJob checks a request, and fills in its defaults.
func (c *call) buildJob(r *client.JobSpec, key string) (job *spec.Job, warnings []string, err error) {
	declared := r.Sandbox || len(r.Outputs) > 0 || r.Snapshot != nil || r.Resident
	fed := slices.ContainsFunc(r.After, func(d client.Dependency) bool { return d.Outputs })
	if (declared || fed || r.InputList+r.TaskInputList != "" || len(r.Bundles) > 0) == (r.Dir != "") || r.Dir != "" && !absolute.MatchString(string(r.Dir)) {
		return nil, nil, refuse(client.CodeInvalid, "a job needs either an absolute dir or a sandbox, and not both")
	}
	job = &spec.Job{
		Name: r.Name, Owner: c.grant.Name, Host: r.Host, Typed: plain(r.Command), Shell: r.Shell, TaskInputs: r.TaskInputList,
		Priority: r.Priority, Retries: r.Retries, MaxFailures: r.MaxFailures, MaxRunning: r.MaxRunning, MaxWait: r.MaxWait.Duration(),
		Require: r.Require, Prefer: r.Prefer, Policy: cmp.Or(r.Policy, c.rules.Load().defaultPolicy()), OnLost: cmp.Or(spec.OnLost(r.OnLost), spec.Rerun),
		Run: spec.Run{
			Env: plain(r.Env), Dir: string(r.Dir), TimeLimit: r.TimeLimit.Duration(), MaxOutput: cmp.Or(r.MaxOutput, spec.DefaultMaxOutput),
			Needs: policy.Resources{CPUs: cmp.Or(r.CPUs, 1), Memory: r.Memory}, Inputs: r.InputList, Once: r.OnLost == string(spec.Fail),
		},
	}
	if job.Sources, err = c.buildSources(r.Sources); err != nil {
		return nil, nil, err
	}
	for _, d := range r.After {
		job.After = append(job.After, buildDependency(d))
	}
	buildProcess(job, r)
	job.Run.UpstreamEach, job.Run.Resident = job.TakesOutputs(spec.ForEach), r.Resident
	switch err = cmp.Or(buildNeeds(job, r), buildAgent(job, r), job.Validate()); {
	case err != nil, r.Interactive && len(r.Command) == 0:
	case r.Resident:
		err = buildResident(job, r)
	case r.Batch != "":
		warnings, err = c.buildBatch(job, r)
	default:
		job.Run.Command, warnings, err = spec.Compile(job.Typed, job.Shell, job.Sources)
	}
	if err != nil {
		return nil, nil, invalid(err)
	}
	if err := cmp.Or(setRepeatable(job, r.Replicate, declared), c.buildOutputs(job, r.Outputs), buildSnapshot(job, r.Snapshot), buildStreams(job), c.buildHints(job, r)); err != nil {
		return nil, nil, invalid(err)
	}
	notes, err := c.admitJob(job, r)
	if warnings = append(warnings, notes...); err != nil {
		return nil, nil, invalid(err)
	}
	if err := c.buildInputs(job, r.Bundles, key); err != nil {
		return nil, nil, err
	}
	if job.TaskInputs != "" || job.Run.UpstreamEach || strings.Contains(job.Run.Script, "SHEAF_") { // the item reaches the task another way
		warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == spec.NoPlaceholder })
	}
	if job.Policy == "replica" && !job.Repeatable {
		warnings = append(warnings, "the policy replica will make no copies, because the tasks are not known to be safe to copy: "+
			"give them --output or --sandbox, or add --replicate on")
	}
	return job, append(warnings, idleHints(job)...), nil
}

func buildDependency(d client.Dependency) spec.Dependency {
	return spec.Dependency{Job: d.Job, For: cmp.Or(spec.Awaited(d.For), spec.ForSuccess), Outputs: d.Outputs}
}

// buildBatch compiles a command for batches, and keeps those short enough for any system to run.
func (c *call) buildBatch(job *spec.Job, r *client.JobSpec) (warnings []string, err error) {
	if job.Batch, err = spec.ParseBatch(r.Batch); err != nil {
		return nil, err
	}
	if job.Run.Command, err = spec.CompileBatch(job.Typed, job.Shell, job.Sources); err != nil {
		return nil, err
	}
	const perArgument = 9 // its NUL byte, and the pointer to it
	longest := len(strconv.FormatInt(job.Sources.Indices().Last, 10))
	for _, source := range job.Sources {
		n, err := c.longestItem(source)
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

func (c *call) longestItem(source spec.Source) (longest int, err error) {
	if source.Range != nil {
		return max(source.Width, len(strconv.FormatInt(source.Range.Last, 10))), nil
	}
	for _, value := range source.Values {
		longest = max(longest, len(value))
	}
	for i := int64(0); i < source.Rows && err == nil; i++ {
		row, readErr := c.lists.row(source.List, i)
		longest, err = max(longest, len(spec.Item(row))), cmp.Or(readErr, c.ctx.Err())
	}
	return longest, err
}

func setRepeatable(job *spec.Job, replicate string, declared bool) error {
	switch replicate {
	case "", "auto":
		job.Repeatable = declared && job.OnLost == spec.Rerun && job.Nodes == 0
	case "on":
		if job.Repeatable = true; job.OnLost != spec.Rerun {
			return fmt.Errorf("--replicate on runs a task twice at once, which --on-lost %s forbids", job.OnLost)
		}
	case "off":
	default:
		return fmt.Errorf("replicate is %q, and must be auto, on or off", replicate)
	}
	return nil
}

func (c *call) buildSources(requested []client.Source) (sources spec.Sources, err error) {
	for _, source := range requested[:min(len(requested), spec.MaxSources+1)] {
		s, err := c.buildSource(source)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	return sources, invalid(sources.Validate())
}

func (c *call) buildSource(r client.Source) (spec.Source, error) {
	s, columns := spec.Source{Names: plain(r.Names), Values: plain(r.Values), List: r.List}, 1
	switch {
	case r.Range != "" && r.List != "" || r.Values != nil && r.Range+r.List != "":
		return s, refuse(client.CodeInvalid, "a source has one of range, values and list")
	case r.Range != "":
		parsed, err := spec.ParseRange(r.Range)
		if err != nil {
			return s, invalid(err)
		}
		s.Range, s.Width = &parsed, spec.Padding(r.Range)
	case r.List != "":
		list, err := c.openNamed(r.List)
		if errors.Is(err, fs.ErrNotExist) {
			return s, refuse(client.CodeInvalid, "there is no list %q", r.List)
		} else if err != nil {
			return s, invalid(err)
		}
		defer list.Close()
		s.Rows, columns = list.Rows, max(list.Columns, 1)
	}
	if max(len(s.Names), 1) != columns {
		return s, refuse(client.CodeInvalid, "a source has %d names for %d columns", len(s.Names), columns)
	}
	return s, nil
}

func (c *call) buildOutputs(job *spec.Job, patterns []client.Text) error {
	templates, err := spec.ParsePaths(plain(patterns), job.Sources)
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
			if err := c.checkOutput(job.Sources, t, seen); err != nil {
				return fmt.Errorf("--output %s: %w", patterns[i], err)
			}
		}
	}
	return nil
}

// checkOutput refuses an output that two tasks would deliver to one place, or that a
// task's values lead out of its sandbox. Seen has the task of each place so far.
func (c *call) checkOutput(sources spec.Sources, t spec.Template, seen map[[12]byte]uint32) error {
	indices := sources.Indices()
	for task := range sources.Count() {
		values, err := sources.Values(task, c.lists.row)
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

func buildSnapshot(job *spec.Job, r *client.SnapshotSpec) (err error) {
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
	s.Paths, err = spec.ParsePaths(plain(r.Paths), job.Sources)
	s.Save, s.Restore = script(r.Save), script(r.Restore)
	job.Run.Snapshot = s
	return cmp.Or(err, s.Validate())
}
