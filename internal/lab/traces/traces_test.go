package traces

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sheaf/internal/lab/model"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Close()
	return b.String()
}

func data(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv("SHEAF_DATA") == "" {
		t.Skip("SHEAF_DATA does not name the folder of public data")
	}
	return filepath.Join(os.Getenv("SHEAF_DATA"), name)
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func swfLine(id, at, ran, allocated, cpus, limit int) string {
	return fmt.Sprintf("%d %d -1 %d %d -1 -1 %d %d -1 1 1 1 1 1 1 -1 -1\r\n", id, at, ran, allocated, cpus, limit)
}

func TestSWF(t *testing.T) {
	text := "\ufeff; MaxJobs: 1\n\n" + swfLine(1, 30, 100, 4, 8, 50) + swfLine(2, 10, 0, -1, 2, -1) + swfLine(3, 5, -1, 1, 1, 1) + swfLine(4, 10, 7, 1, 1, 9)
	for _, path := range []string{write(t, text), write(t, zipped(text))} {
		log, err := ReadSWF(path)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, log.Jobs, []model.Job{
			{Name: "2", Origin: path + " line 4", Work: []float64{0}, CPUs: 2, User: "user1", Logged: true},
			{Name: "4", Origin: path + " line 6", Work: []float64{7}, CPUs: 1, Requested: 9, User: "user1", Logged: true},
			{Name: "1", Origin: path + " line 3", At: 20, Work: []float64{100}, CPUs: 4, Requested: 50, User: "user1", Logged: true},
		})
		equal(t, log.Warnings, []string{path + ": skipped 1 job with no run time, submit time or processors, the first on line 5"})
	}
}

func oldWorkflow(tasks string) string {
	return `{"schemaVersion": "1.3", "workflow": {"tasks": [` + tasks + `]}}`
}

func TestEdgesCarrySharedFiles(t *testing.T) {
	job, err := ReadWorkflow(write(t, `{"schemaVersion": "1.5", "workflow": {"specification": {
		"tasks": [{"id": "c", "parents": ["a", "a"], "inputFiles": ["x", "y", "x", "outside"]},
			{"id": "a", "children": ["c"], "outputFiles": ["x", "y", "z"]}, {"id": "b", "children": ["c"]}],
		"files": [{"id": "x", "sizeInBytes": 1}, {"id": "y", "sizeInBytes": 2}, {"id": "z", "sizeInBytes": 4}]},
		"execution": {"tasks": [{"id": "a", "runtimeInSeconds": 1}, {"id": "b", "runtimeInSeconds": 0}, {"id": "c", "runtimeInSeconds": 3}]}}}`))
	equal(t, err, nil)
	equal(t, job.Work, []float64{3, 1, 0})
	equal(t, job.Parents, [][]model.Edge{{{Parent: 1, Bytes: 3}, {Parent: 2}}, nil, nil})
}

func TestTables(t *testing.T) {
	speeds, err := ReadSpeeds(write(t, "a;Time;b\n1;0;0\n1;2.5;3\n"))
	equal(t, err, nil)
	equal(t, speeds, &Speeds{[]string{"a", "b"}, [][]model.Step{{{Speed: 1}}, {{}, {At: 2.5, Speed: 3}}}})
	up, err := ReadAvailability(write(t, "DOWN,Worker,up\n9,z,7\n3,a,3\n5,z,0\n2,z,1\n6,z,5\n"))
	equal(t, err, nil)
	equal(t, up, &Availability{[]string{"z", "a"}, [][]model.Span{{{To: 6}, {From: 7, To: 9}}, nil}, 9})
	if _, ok := up.Machine(1).Up(); ok {
		t.Error("a worker with no stretch is there")
	}
}

func errorOf[T any](read func(string) (T, error)) func(string) error {
	return func(path string) error { _, err := read(path); return err }
}

func TestRefusals(t *testing.T) {
	swf, workflow, speeds, up := errorOf(ReadSWF), errorOf(ReadWorkflow), errorOf(ReadSpeeds), errorOf(ReadAvailability)
	small := errorOf(func(path string) ([]byte, error) { return readFile(path, 1<<20, io.ReadAll) })
	line := swfLine(1, 0, 5, 1, 1, 1)
	for _, c := range []struct {
		read       func(string) error
		text, want string
	}{
		{small, zipped(strings.Repeat(" ", 2<<20)), "it holds more than the limit of 1 MiB"},
		{swf, zipped(strings.Repeat(line, 99))[:50], "its compressed data is cut short"},
		{swf, "; nothing\n", "it has no job"},
		{swf, line + "2 3 4\n", "line 2: it has 3 fields"},
		{swf, strings.Replace(line, "5", "NaN", 1), `line 1: field 4 is "NaN"`},
		{swf, line + strings.Repeat("1", 1<<17), "line 2 is longer"},
		{workflow, "", "line 1: it is not valid JSON"},
		{workflow, "{\n\"a\": 1,\n}", "line 3: it is not valid JSON"},
		{workflow, "[]", "it has no schemaVersion"},
		{workflow, `{"schemaVersion": "2.0", "workflow": 1}`, `its schemaVersion is "2.0"`},
		{workflow, oldWorkflow(""), "it has no tasks"},
		{workflow, oldWorkflow("\n" + `{"name": "a", "runtime": "1"}`), "line 2: WfFormat needs a number"},
		{workflow, oldWorkflow(`{"name": "a"}`), `task "a" has no run time`},
		{workflow, oldWorkflow(`{"name": "a", "runtime": 1}, {"name": "a"}`), `two tasks have the id "a"`},
		{workflow, oldWorkflow(`{"name": "a", "runtime": 1, "parents": ["b"]}`), `task "a" has the parent "b"`},
		{workflow, oldWorkflow(`{"name": "z", "runtime": 1, "parents": ["a"]}, {"name": "a", "runtime": 1, "parents": ["b"], "children": ["b"]},
			{"name": "b", "runtime": 1}`), "the tasks form a cycle, in which each waits for the next: a -> b -> a"},
		{speeds, "time,a\n", "it needs a header"},
		{speeds, "time\n0\n", "it needs a column beside time"},
		{speeds, "time,a\n1,1\n", "line 2: the first row is at time 1"},
		{speeds, "time,a\n0,1\n\n0,2\n", "line 4: the time 0 does not come after 0"},
		{speeds, "time;a\n0;1,5\n", `line 2: in column a, the speed is "1,5"`},
		{up, "worker,up\na,1\n", "it has no column named down"},
		{up, "worker,up,down\na,2,1\n", "line 2: down (1) comes before up (2)"},
		{up, "worker,up,down\na,1,2\nTotal,1,2\n", "line 3 looks like a row of totals"},
		{up, "worker,up,down\na,-2,1\n", `line 2: up is "-2"`},
	} {
		path := write(t, c.text)
		if err := c.read(path); err == nil || !strings.HasPrefix(err.Error(), path+": "+c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestPublicWorkflows(t *testing.T) {
	known, err := os.ReadFile(data(t, "workflows/known.tsv"))
	equal(t, err, nil)
	var montage []float64
	for _, row := range strings.Split(strings.TrimSpace(string(known)), "\n")[1:] {
		name, _, _ := strings.Cut(row, "\t")
		job, err := ReadWorkflow(data(t, "workflows/"+name))
		equal(t, err, nil)
		var edges int
		var sum, longest, sent float64
		var end func(task int) float64
		end = func(task int) (start float64) {
			for _, e := range job.Parents[task] {
				start = math.Max(start, end(e.Parent))
			}
			return start + job.Work[task]
		}
		for task, work := range job.Work {
			edges, sum, longest = edges+len(job.Parents[task]), sum+work, max(longest, end(task))
			for _, e := range job.Parents[task] {
				sent += e.Bytes
			}
		}
		equal(t, fmt.Sprintf("%s\t%d\t%d\t%.3f\t%.3f", name, len(job.Work), edges, sum, longest), row)
		if strings.HasPrefix(name, "montage") {
			montage = append(montage, sent)
		}
	}
	if montage[0] == 0 || montage[1] != montage[0] || montage[2] != montage[0] {
		t.Errorf("the three versions of one workflow send %v bytes", montage)
	}
}

func TestPublicLogsAndTables(t *testing.T) {
	for name, jobs := range map[string]int{"KTH-SP2-easy-simulated": 28481, "LCG-2005": 188041, "NASA-iPSC-1993-3.1-cln": 18239} {
		log, err := ReadSWF(data(t, "swf/"+name+".swf.gz"))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, len(log.Jobs), jobs)
	}
	skype, err := ReadAvailability(data(t, "availability/skype.csv"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, len(skype.Names), 2045)
}
