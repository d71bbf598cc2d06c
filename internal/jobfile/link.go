package jobfile

import (
	"slices"
	"strconv"
	"strings"
)

func isDependency(key string) bool {
	return key == "after" || key == "after-each" || key == "after-any" || key == "after-each-any" || key == "input-from"
}

var sourceKeys = []string{"range", "each", "table", "param"}

// IsID reports whether a dependency's value is a job's id, and not a name.
func IsID(value string) bool {
	_, err := strconv.ParseUint(value, 10, 63)
	return err == nil
}

// link checks the jobs' dependencies, and puts them in order.
func (f *File) link() error {
	l := linker{file: f, named: map[string]*Job{}, done: map[*Job]bool{}}
	for _, job := range f.Jobs {
		if job.Name != "" {
			l.named[job.Name], l.names = job, append(l.names, job.Name)
		}
	}
	for _, job := range f.Jobs {
		if err := l.visit(job); err != nil {
			return err
		}
	}
	return nil
}

type linker struct {
	file  *File
	named map[string]*Job
	names []string
	done  map[*Job]bool
	// path has the jobs being visited, each of which waits for the next.
	path []*Job
}

func (l *linker) visit(job *Job) error {
	if l.done[job] {
		return nil
	}
	l.path = append(l.path, job)
	for _, s := range job.Settings {
		if !isDependency(s.Key) || IsID(s.Value) {
			continue
		}
		parent := l.named[s.Value]
		if parent == nil {
			return l.unknown(s)
		}
		if !l.done[parent] && slices.Contains(l.path, parent) {
			return l.cycle(s, l.path[slices.Index(l.path, parent):])
		}
		if err := l.visit(parent); err != nil {
			return err
		}
		if strings.HasPrefix(s.Key, "after-each") && job.SourcesOf == nil && !slices.ContainsFunc(sourceKeys, job.Gives) {
			job.SourcesOf = parent
		}
	}
	if job.SourcesOf != nil {
		job.Settings = slices.DeleteFunc(job.Settings, func(s Setting) bool { return s.Key == "null" || slices.Contains(sourceKeys, s.Key) })
	}
	l.path, l.done[job], l.file.Order = l.path[:len(l.path)-1], true, append(l.file.Order, job)
	return nil
}

func (l *linker) unknown(s Setting) error {
	hint, key := "write the name of a job in this file, or the id of one on the grid", s.Key
	if near := nearest(s.Value, l.names); near != "" {
		hint = "did you mean " + near + "?"
	} else if strings.ContainsAny(s.Value, ", ") {
		hint = "write several as a list, such as [first, second]"
	}
	if s.Line == 0 {
		key = "--" + key
	}
	return at(s.Line, "%s: there is no job %.60q: %s", key, s.Value, hint)
}

// cycle spells out a cycle, from the job whose setting closes it.
func (l *linker) cycle(closing Setting, jobs []*Job) error {
	last := jobs[len(jobs)-1]
	if len(jobs) == 1 {
		return at(closing.Line, "the jobs form a cycle: %s waits for itself", last.Name)
	}
	var names []string
	for _, job := range jobs {
		names = append(names, job.Name)
	}
	return at(closing.Line, "the jobs form a cycle: %s waits for %s", last.Name, strings.Join(names, ", which waits for "))
}
