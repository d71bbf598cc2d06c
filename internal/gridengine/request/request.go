// Package request turns what is asked of Grid Engine's qsub into a Sheaf job. The commands and the
// DRMAA library share it.
package request

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/spec"
)

// label is the one under which a job keeps its request. The number is the version of that JSON.
const label = "gridengine/1"

// Request is a job as Grid Engine's options describe it. What has a name in JSON is stored with the job,
// for qstat to show and qalter to start from.
type Request struct {
	Name    string `json:"name,omitempty"`
	Account string `json:"account,omitempty"`
	Project string `json:"project,omitempty"`
	// Command is the script's file or the program, and its arguments. The job has them as its own.
	Command []string `json:"-"`
	// Script is the text of that file, unless the job is Binary.
	Script  string `json:"-"`
	Binary  bool   `json:"binary,omitempty"`
	NoShell bool   `json:"-"`
	Shell   string `json:"shell,omitempty"`

	// Dir is empty for the home directory.
	Dir    string `json:"dir,omitempty"`
	Stdin  string `json:"stdin,omitempty"`
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
	Join   bool   `json:"join,omitempty"`
	// Variables are NAME or NAME=VALUE, as they were given.
	Variables    []string `json:"variables,omitempty"`
	AllVariables bool     `json:"-"`
	// Env has further NAME=VALUE pairs, which are not shown.
	Env []string `json:"-"`

	// Tasks is nil unless the job is an array.
	Tasks       *Range `json:"tasks,omitempty"`
	Concurrency int    `json:"-"`
	// PE is a parallel environment, and Slots the range that was asked of it.
	PE    string `json:"pe,omitempty"`
	Slots string `json:"slots,omitempty"`
	Hard  Wishes `json:"hard,omitzero"`
	Soft  Wishes `json:"soft,omitzero"`
	// After and AfterEach are the ids, names and patterns of -hold_jid and -hold_jid_ad.
	After     []string `json:"after,omitempty"`
	AfterEach []string `json:"after_each,omitempty"`

	Hold     bool      `json:"-"`
	Priority int       `json:"-"`
	Deadline time.Time `json:"-"`
	Notify   bool      `json:"notify,omitempty"`
	// Rerun is "y", "n" or empty.
	Rerun  string `json:"rerun,omitempty"`
	Origin Origin `json:"origin,omitzero"`

	// These are for the command that submits. Validate is the argument of -w.
	Sync, Terse, Verify, Inherit bool   `json:"-"`
	Validate, Now, Terminal      string `json:"-"`

	prefix string
	soft   bool // -l and -q add to Soft
}

// Wishes are the arguments of -l and -q.
type Wishes struct {
	Resources []Resource `json:"resources,omitempty"`
	Queues    []string   `json:"queues,omitempty"`
}

// New returns a request without options.
func New(o Origin) *Request { return &Request{Origin: o, prefix: "#$"} }

// Of returns the request behind a job. For one that came another way, or whose label is not sound, it is what
// its status tells, and own is false.
func Of(job *client.Job) (r *Request, own bool) {
	r = New(Origin{})
	if own = json.Unmarshal([]byte(job.Labels[label]), r) == nil && (r.Tasks == nil || r.Tasks.valid()); !own {
		r = New(Origin{Dir: string(job.Dir)})
		r.Dir, r.Binary, r.Hard.Queues = string(job.Dir), true, job.Queues
	}
	for _, word := range job.Command {
		r.Command = append(r.Command, string(word))
	}
	if r.After == nil && r.AfterEach == nil {
		r.After, r.AfterEach = Awaited(job)
	}
	r.Name, r.Priority, r.Concurrency = Printable(cmp.Or(job.Name, r.defaultName())), job.Priority, job.MaxRunning
	return r, own
}

// Awaited has the ids of the jobs that one waits for as a whole, and task by task.
func Awaited(job *client.Job) (whole, each []string) {
	for _, d := range job.After {
		if spec.Awaited(d.For).ByTask() {
			each = append(each, fmt.Sprint(d.Job))
		} else {
			whole = append(whole, fmt.Sprint(d.Job))
		}
	}
	return whole, each
}

func (r *Request) labels() map[string]string {
	stored, _ := json.Marshal(r)            // it has only strings and numbers
	if len(stored) > spec.MaxLabelBytes/2 { // the job has these lists too, in its own way
		short := *r
		short.Variables, short.After, short.AfterEach = nil, nil, nil
		stored, _ = json.Marshal(short)
	}
	return map[string]string{label: string(stored)}
}

func (r *Request) defaultName() string {
	if len(r.Command) == 0 {
		return "QRLOGIN"
	}
	name := r.Command[0]
	if words := strings.FieldsFunc(name, func(c rune) bool { return strings.ContainsRune(" \t\n;|&<>()", c) }); r.Binary && len(words) > 0 {
		name = words[0]
	}
	return Printable(strings.Trim(filepath.Base(name), "/"))
}

// Printable keeps a name one field of a listing.
func Printable(name string) string {
	name = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(name, "_"), blank), "_")
	return cmp.Or(strings.ToValidUTF8(name[:min(len(name), maxName)], ""), "job")
}
