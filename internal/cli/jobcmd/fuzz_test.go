package jobcmd

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/cli/kit"
	"sheaf/internal/fuzztest"
	"sheaf/internal/jobfile"
)

// FuzzPlan gives a job file's values to the real flags, and checks the jobs as before a submission.
func FuzzPlan(f *testing.F) {
	f.Add("command: echo {} {x}\nrange: 1-9\nparam: {x: [1, 2]}\nmemory: 1G\ngpus: 1/2\nweight: {memory: 3}\nhold-on: 75,99\nlabel: a=b\nstdout: o/{#}\ndeadline: 4h\n")
	f.Add("jobs:\n  a: {command: [x, {}], range: 1-4, batch: 2, output: 'o{}'}\n  b: {command: y, after-each: a, input-from: a, require: cpus > 1, resource: {r: 1}}\n")
	keys, words := fileKeys(), slices.Clone(fuzztest.YAML)
	for _, key := range []string{"each", "table", "spool", "input"} { // these name files to read
		keys[key] = jobfile.FlagOnly
	}
	for key, kind := range keys {
		if kind != jobfile.FlagOnly {
			words = append(words, "\n"+key+": ")
		}
	}
	slices.Sort(words)
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Parse(t, fuzztest.Words(text, words), func(text string) (any, error) {
			file, err := jobfile.Read(strings.NewReader(text), keys, nil)
			if err != nil {
				return nil, err
			}
			p, drafts := &plan{file: "job.yaml", workflow: file.Workflow}, map[*jobfile.Job]*draft{}
			for _, job := range file.Order {
				if drafts[job], err = p.prepare(job, (&app{&kit.App{}}).newTables(), drafts[job.SourcesOf]); err != nil {
					return nil, err
				} else if _, err := json.Marshal(drafts[job].spec); err != nil {
					t.Fatalf("%s cannot be sent: %v", job, err)
				}
				p.order = append(p.order, drafts[job])
			}
			previews, _, err := p.previews()
			for i := 0; i < len(previews) && err == nil; i++ {
				err = p.rehearse(p.order[i], previews[i])
			}
			return nil, err
		})
	})
}

func FuzzTarget(f *testing.F) {
	f.Add("12")
	f.Add("12.1,4-20:2")
	f.Fuzz(func(t *testing.T, text string) {
		targets, ok := fuzztest.Parse(t, text, func(text string) ([]target, error) { return parseTargets([]string{text}) })
		if !ok {
			return
		}
		if again, err := parseTargets([]string{strings.TrimPrefix(targets[0].String(), "job ")}); err != nil || !slices.Equal(again, targets) {
			t.Fatalf("%q is %v, which is read as %v, %v", text, targets, again, err)
		}
	})
}

// FuzzReceipts reads a file that a crash may have cut anywhere. A receipt that is then added must count,
// and must not be joined to a part of a line.
func FuzzReceipts(f *testing.F) {
	for _, seed := range []string{"", "1\n3 5\n2 -1\n", "1\n3 5\n7", "2\n", "00"} {
		f.Add(seed)
	}
	r := &receipts{path: filepath.Join(f.TempDir(), "delivered")}
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(r.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		} else if _, _, err := r.read(); fuzztest.Refused(t, text, err) {
			return
		}
		left, err := os.ReadFile(r.path)
		if err = errors.Join(err, os.WriteFile(r.path, append(left, "7 8\n"...), 0o600)); err != nil {
			t.Fatal(err)
		}
		if signed, _, err := r.read(); err != nil || signed[7] == nil || !signed[7].Contains(8) {
			t.Fatalf("after %q the receipt is lost: %v", left, err)
		}
	})
}
