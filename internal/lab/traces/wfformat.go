package traces

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// step is a task of a workflow, in any version of the format.
type step struct {
	id                string
	runtime           *float64
	parents, children []string
	reads             []string
	writes            []file
}

type file struct {
	name  string
	bytes float64
}

// document has the parts that matter of WfFormat 1.3, 1.4 and 1.5.
type document struct {
	Name          string
	SchemaVersion json.RawMessage
	Workflow      struct {
		// Until 1.4.
		Tasks []struct {
			Name                      string
			Runtime, RuntimeInSeconds *float64
			Parents, Children         []string
			Files                     []struct {
				Link, Name        string
				Size, SizeInBytes float64
			}
		}
		// From 1.5.
		Specification struct {
			Tasks []struct {
				ID                                         string
				Parents, Children, InputFiles, OutputFiles []string
			}
			Files []struct {
				ID          string
				SizeInBytes float64
			}
		}
		Execution struct {
			Tasks []struct {
				ID               string
				RuntimeInSeconds *float64
			}
		}
	}
}

// decodeWorkflow returns a workflow's name and tasks.
func decodeWorkflow(data []byte) (name string, steps []step, err error) {
	var d document
	err = json.Unmarshal(data, &d)
	line := func(offset int64) int { return 1 + bytes.Count(data[:max(offset-1, 0)], []byte{'\n'}) }
	if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "", nil, fmt.Errorf("line %d: it is not valid JSON: %w", line(broken.Offset), err)
	}
	// Another version explains a value of another type, so it is reported first.
	version := strings.Trim(string(d.SchemaVersion), `"`)
	if version == "" {
		return "", nil, errors.New("it has no schemaVersion, so it is not a workflow in WfFormat")
	} else if version != "1.3" && version != "1.4" && version != "1.5" {
		return "", nil, fmt.Errorf("its schemaVersion is %.40q, and Sheaf reads WfFormat 1.3, 1.4 and 1.5", version)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[reflect.Kind]string{reflect.Float64: "a number", reflect.String: "a string", reflect.Slice: "an array", reflect.Struct: "an object"}
		return "", nil, fmt.Errorf("line %d: WfFormat needs %s here", line(wrong.Offset), wanted[wrong.Type.Kind()])
	} else if err != nil {
		return "", nil, err
	}
	if version != "1.5" {
		return d.Name, d.oldSteps(), nil
	}
	steps, err = d.steps()
	return d.Name, steps, err
}

func (d *document) oldSteps() []step {
	steps := make([]step, len(d.Workflow.Tasks))
	for i, t := range d.Workflow.Tasks {
		s := step{id: t.Name, runtime: cmp.Or(t.RuntimeInSeconds, t.Runtime), parents: t.Parents, children: t.Children}
		for _, f := range t.Files {
			if f.Link == "output" {
				s.writes = append(s.writes, file{f.Name, cmp.Or(f.SizeInBytes, f.Size)})
			} else {
				s.reads = append(s.reads, f.Name)
			}
		}
		steps[i] = s
	}
	return steps
}

func (d *document) steps() ([]step, error) {
	sizes, runtimes := map[string]float64{}, map[string]*float64{}
	for _, f := range d.Workflow.Specification.Files {
		sizes[f.ID] = f.SizeInBytes
	}
	for _, t := range d.Workflow.Execution.Tasks {
		if _, twice := runtimes[t.ID]; twice {
			return nil, fmt.Errorf("its execution has two tasks with the id %q", t.ID)
		}
		runtimes[t.ID] = t.RuntimeInSeconds
	}
	steps := make([]step, len(d.Workflow.Specification.Tasks))
	for i, t := range d.Workflow.Specification.Tasks {
		steps[i] = step{id: t.ID, runtime: runtimes[t.ID], parents: t.Parents, children: t.Children, reads: t.InputFiles}
		for _, name := range t.OutputFiles {
			steps[i].writes = append(steps[i].writes, file{name, sizes[name]})
		}
	}
	return steps, nil
}
