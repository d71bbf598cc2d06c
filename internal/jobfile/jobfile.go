// Package jobfile reads the file of `sheaf run -f`: one job, or a workflow of several. A job's keys
// are flags, which the caller names, and whose values the caller checks.
package jobfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/spec"
	"sheaf/internal/yamltree"
)

// Limits of a file.
const (
	maxBytes = 4 << 20
	// maxValues counts each use of an alias, and maxText each job's use of a default as well.
	maxValues = 500_000
	maxText   = 32 << 20
)

const version = 1

// Kind is the form of a key's value.
type Kind int

// The kinds.
const (
	// Single takes one text.
	Single Kind = iota
	// Switch takes true or false.
	Switch
	// List takes one text or a list of them.
	List
	// Pairs is a List of NAME=VALUE, which also takes a map.
	Pairs
	// FlagOnly is a flag that a file cannot set.
	FlagOnly
)

// Keys are the flags that there are.
type Keys map[string]Kind

// Setting is one use of a flag.
type Setting struct {
	Key, Value string
	// Items is set if the Value of a pair is a list that has been joined with commas.
	Items []string
	// Line is 0 for a flag from the command line.
	Line int
}

// File is a file that has been read.
type File struct {
	// Workflow is set if it has the key jobs.
	Workflow bool
	// Jobs are in the file's order. Order has the same ones, each after those that it waits for.
	Jobs, Order []*Job
}

// Job is a job with its defaults filled in.
type Job struct {
	// Name is empty outside a workflow.
	Name string
	Line int
	// Command is the arguments or, with Script, one text for the shell.
	Command     []string
	Script      bool
	CommandLine int
	Settings    []Setting
	// SourcesOf, if set, is the job whose sources this one takes.
	SourcesOf *Job

	// own has the keys that it gives itself, also those with an empty list.
	own map[string]bool
}

// Gives reports whether the job has a key of its own, and not only from a default or a flag.
func (j *Job) Gives(key string) bool { return j.own[key] }

// Read reads a file. Flags apply to every job, and override the file. An error begins with its line,
// if it has one.
func Read(r io.Reader, keys Keys, flags []Setting) (*File, error) {
	root, err := yamltree.Format{
		MaxBytes: maxBytes, MaxValues: maxValues, Holds: "one: put several jobs under the key jobs", Mend: mendBraces, Hint: syntaxHint,
	}.Parse(r)
	switch {
	case err != nil:
		return nil, err
	case root == nil:
		return nil, errors.New("it is empty, and needs the key command or the key jobs")
	case root.Kind != yaml.MappingNode:
		return nil, at(root.Line, "it must have keys with values, such as `command: echo hello`")
	}
	jobs, err := takeHeader(root)
	if err != nil {
		return nil, err
	}
	top, err := keys.job("", root.Line, root)
	if err != nil {
		return nil, err
	}
	f := &File{Workflow: jobs != nil, Jobs: []*Job{top}}
	if f.Workflow {
		if f.Jobs, err = keys.workflow(jobs, top); err != nil {
			return nil, err
		}
	}
	given := &Job{Settings: flags, own: map[string]bool{}}
	for _, flag := range flags {
		given.own[flag.Key] = true
	}
	for _, job := range f.Jobs {
		if job.Command == nil {
			return nil, at(job.Line, "%s needs the key command", job)
		}
		job.Settings = keys.overlay(job.Settings, given)
	}
	return f, f.link()
}

func (j *Job) String() string {
	if j.Name == "" {
		return "the job"
	}
	return "job " + j.Name
}

func at(line int, format string, args ...any) error {
	if line == 0 {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

// takeHeader removes the keys that only the top level has, and returns the value of jobs.
func takeHeader(root *yaml.Node) (jobs *yaml.Node, _ error) {
	var rest []*yaml.Node
	for pair := range slices.Chunk(root.Content, 2) {
		switch key, value := pair[0], pair[1]; key.Value {
		case "jobs":
			jobs = value
		case "version":
			if n, _ := strconv.Atoi(value.Value); n > version {
				return nil, at(key.Line, "it is of version %d, and this sheaf reads version %d: upgrade it", n, version)
			} else if n != version {
				return nil, at(key.Line, "version must be %d", version)
			}
		default:
			rest = append(rest, pair...)
		}
	}
	root.Content = rest
	return jobs, nil
}

func (k Keys) workflow(n *yaml.Node, defaults *Job) (jobs []*Job, _ error) {
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		return nil, at(n.Line, "jobs must give each job's name and a colon, with its keys indented below it")
	}
	text := 0
	for pair := range slices.Chunk(n.Content, 2) {
		name, line := pair[0].Value, pair[0].Line
		switch {
		case len(jobs) == spec.MaxJobs:
			return nil, at(line, "it has more than the limit of %d jobs: make one job with many tasks of those that are alike", spec.MaxJobs)
		case name == "" || IsID(name):
			return nil, at(line, "a job cannot be called %q, since a number stands for a job's id", name)
		case pair[1].Kind != yaml.MappingNode:
			return nil, at(line, "job %s must have keys such as command, indented below it", name)
		}
		job, err := k.job(name, line, pair[1])
		if err != nil {
			return nil, err
		}
		if job.Settings = k.overlay(defaults.Settings, job); job.Command == nil {
			job.Command, job.Script, job.CommandLine = defaults.Command, defaults.Script, defaults.CommandLine
		}
		if i := slices.IndexFunc(job.Settings, func(s Setting) bool { return s.Key == "name" }); i >= 0 {
			return nil, at(job.Settings[i].Line, "a workflow has no key name: each job is called by its key under jobs")
		}
		if text += job.size(); text > maxText {
			return nil, at(line, "with their defaults, the jobs come to more than the limit of %d MiB", maxText>>20)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (j *Job) size() (bytes int) {
	const each = 32
	for _, s := range j.Settings {
		bytes += each + len(s.Value)
	}
	for _, arg := range j.Command {
		bytes += each + len(arg)
	}
	return bytes
}

// overlay replaces each key of base that a job gives, and of Pairs each name. Dependencies add up
// instead. What replaces a setting takes its place, since sources multiply in their order.
func (k Keys) overlay(base []Setting, job *Job) (out []Setting) {
	slot := func(s Setting) [2]string {
		if name, _, _ := strings.Cut(s.Value, "="); k[s.Key] == Pairs {
			return [2]string{s.Key, name}
		}
		return [2]string{s.Key}
	}
	news, filled, placed := map[[2]string][]Setting{}, map[string]bool{}, map[[2]string]bool{}
	for _, s := range job.Settings {
		news[slot(s)], filled[s.Key] = append(news[slot(s)], s), true
	}
	for _, s := range base {
		switch place := slot(s); {
		case job.own[s.Key] && !filled[s.Key]: // an empty list
		case isDependency(s.Key) && job.Name != "" && s.Value == job.Name: // a default that all the others wait for it
		case isDependency(s.Key) || news[place] == nil:
			out = append(out, s)
		case !placed[place]:
			out, placed[place] = append(out, news[place]...), true
		}
	}
	for _, s := range job.Settings {
		if !placed[slot(s)] {
			out = append(out, s)
		}
	}
	return out
}
