package traces

import (
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
	"sheaf/internal/lab/model"
)

func inRange(numbers ...float64) bool {
	for _, n := range numbers {
		if !(n >= 0 && n <= MaxNumber) {
			return false
		}
	}
	return true
}

func FuzzSWF(f *testing.F) {
	f.Add("; Version: 2.2\n" + swfLine(1, 50, 10, 4, 4, 60) + swfLine(2, 20, 0, -1, 2, -1) + swfLine(3, 60, -1, 1, 1, 1))
	f.Fuzz(func(t *testing.T, text string) {
		log, ok := fuzztest.Parse(t, text, func(text string) (*Log, error) { return parseSWF(strings.NewReader(text), "log") })
		if !ok {
			return
		}
		if again, err := parseSWF(strings.NewReader(strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace(text)), "log"); err != nil || len(again.Jobs) != len(log.Jobs) {
			t.Fatalf("with lines that end in CR, it lacks some of its %d jobs: %v", len(log.Jobs), err)
		}
		for i, job := range log.Jobs {
			if !inRange(job.At, job.Work[0], job.Requested) || job.CPUs < 1 || job.CPUs > MaxCPUs || log.Jobs[0].At != 0 || job.At < log.Jobs[max(i-1, 0)].At {
				t.Fatalf("job %d is %+v", i, job)
			}
		}
	})
}

func FuzzSpeeds(f *testing.F) {
	f.Add("time,p1,p2\n0,1,2\n10,1,0\n20.5,3,0\n")
	f.Add("Speeds\n;Time;a\n1;0;1e3\n")
	f.Fuzz(func(t *testing.T, text string) {
		speeds, ok := fuzztest.Parse(t, text, func(text string) (*Speeds, error) { return ParseSpeeds(strings.NewReader(text)) })
		if !ok {
			return
		}
		for i, steps := range speeds.Steps {
			for j, step := range steps {
				if speeds.Machine(i).Name == "" || !inRange(step.At, step.Speed) || steps[0].At != 0 || j > 0 && step.At <= steps[j-1].At {
					t.Fatalf("%q has the steps %v", speeds.Names[i], steps)
				}
			}
		}
	})
}

func FuzzAvailability(f *testing.F) {
	f.Add("worker,up,down\na,10,20\nb,5,5\na,0,10\na,30,40.5\n")
	f.Fuzz(func(t *testing.T, text string) {
		a, ok := fuzztest.Parse(t, text, func(text string) (*Availability, error) { return ParseAvailability(strings.NewReader(text)) })
		if !ok {
			return
		}
		for i, spans := range a.Up {
			for j, span := range spans {
				if a.Machine(i).Name == "" || !inRange(span.From, a.End) || span.To <= span.From || span.To > a.End || j > 0 && span.From <= spans[j-1].To {
					t.Fatalf("%q is up during %v", a.Names[i], spans)
				}
			}
		}
	})
}

var workflowWords = []string{`"a"`, `"b"`, `"a",`, `null`, `[]`, `{}`, `{},`, `-1`, `1e99`, `"parents":["a"],`, `"children":["b"],`, `"id":"b",`, `"name":"c",`}

func FuzzWorkflow(f *testing.F) {
	f.Add(oldWorkflow(`{"name":"a","runtime":1,"children":["b"],"files":[{"link":"output","name":"x","size":5}]},{"name":"b","runtime":2,"files":[{"name":"x"}]}`))
	f.Add(`{"schemaVersion":"1.5","workflow":{"specification":{"tasks":[{"id":"a","outputFiles":["x"]},{"id":"b","parents":["a"],"inputFiles":["x"]}],` +
		`"files":[{"id":"x","sizeInBytes":1}]},"execution":{"tasks":[{"id":"a","runtimeInSeconds":1},{"id":"b","runtimeInSeconds":2}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		job, ok := fuzztest.Parse(t, fuzztest.Words(text, workflowWords), func(text string) (model.Job, error) {
			_, steps, err := decodeWorkflow([]byte(text))
			if err != nil {
				return model.Job{}, err
			}
			return jobOf(steps)
		})
		if !ok {
			return
		}
		done := map[int]bool{}
		for range job.Work {
			for task, edges := range job.Parents {
				ready := true
				for _, edge := range edges {
					ready = ready && done[edge.Parent] && edge.Bytes >= 0
				}
				if ready {
					done[task] = true
				}
			}
		}
		if len(done) != len(job.Work) || !inRange(job.Work...) {
			t.Fatalf("%d tasks of %+v can run", len(done), job)
		}
	})
}
