package jobfile

import (
	"slices"
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
)

var fileWords = append([]string{"jobs: ", "command: ", "after: ", "after-each: ", "param: ", "env: ", "range: ", "tag: ", "output: ", "version: ", "{x}", "{{x}}"}, fuzztest.YAML...)

func FuzzJobFile(f *testing.F) {
	f.Add("command: [echo, {}, {x}]\nparam: {x: [1, 2]}\nenv:\n  A:\ntag: yes\n")
	f.Add("version: 1\nafter: a\nenv: &e {A: b}\njobs:\n  b: {command: x, after-each: a, env: {<<: *e}}\n  a:\n    range: 1-3\n    command: |\n      y {}\n    output: []\n")
	f.Add("jobs: {a: {command: x, after: b}, b: {comand: y, after: [a, 12]}}")
	f.Fuzz(func(t *testing.T, text string) {
		file, ok := fuzztest.Parse(t, fuzztest.Words(text, fileWords), func(text string) (*File, error) { return Read(strings.NewReader(text), testKeys, nil) })
		if !ok {
			return
		} else if len(file.Order) != len(file.Jobs) || len(file.Jobs) == 0 {
			t.Fatalf("%d of %d jobs are in order", len(file.Order), len(file.Jobs))
		}
		for i, job := range file.Order {
			if len(job.Command) == 0 || job.Command[0] == "" || job.SourcesOf != nil && !slices.Contains(file.Order[:i], job.SourcesOf) {
				t.Fatalf("%s is %+v", job, *job)
			}
			for _, s := range job.Settings {
				earlier := slices.ContainsFunc(file.Order[:i], func(other *Job) bool { return other.Name == s.Value })
				if kind, known := testKeys[s.Key]; !known || kind == FlagOnly || s.Line < 1 || isDependency(s.Key) && !IsID(s.Value) && !earlier {
					t.Fatalf("%s has %+v", job, s)
				}
			}
		}
	})
}
