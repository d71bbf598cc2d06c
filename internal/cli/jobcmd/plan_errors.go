package jobcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/internal/jobfile"
)

// This file finds the line of a job file that an error is about.

// at puts a file, a line and a job before an error. Line 0 is a flag's, and becomes the job's.
func (p *plan) at(job *jobfile.Job, line int, err error) error {
	if job.Name != "" {
		err = fmt.Errorf("%s: %w", job, err)
	}
	return fmt.Errorf("%s: line %d: %w", p.file, cmp.Or(line, job.Line), err)
}

// locate adds to an error about a job the line that it seems to be about, or else the job's.
func (p *plan) locate(d *draft, err error) error {
	if err == nil || d.from == nil {
		return err
	}
	text, line, best := err.Error(), 0, 0
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" :,;\"()", r) })
	consider := func(key, value string, at int) {
		score := 0
		if i := slices.IndexFunc(words, func(w string) bool { return strings.TrimPrefix(w, "--") == key }); i >= 0 && (i < 3 || words[i] != key) {
			score = 2
		}
		quoted := strings.Contains(text, "'"+value+"'") || len(value) > 5 && strings.Contains(text, value)
		if quoted || slices.Contains(words, value) && !jobfile.IsID(value) || strings.Contains(text, "job "+value+" ") {
			score++
		}
		if score > best {
			line, best = at, score
		}
	}
	for _, s := range d.from.Settings {
		consider(s.Key, s.Value, s.Line)
	}
	consider("command", d.from.Command[0], d.from.CommandLine)
	return p.at(d.from, line, err)
}

// fail is an error about the first of some keys that a job has.
func (p *plan) fail(d *draft, keys []string, err error) error {
	if d.from == nil {
		return err
	}
	line := 0
	if i := slices.IndexFunc(d.from.Settings, func(s jobfile.Setting) bool { return slices.Contains(keys, s.Key) }); i >= 0 {
		line = d.from.Settings[i].Line
	}
	return p.at(d.from, line, err)
}
