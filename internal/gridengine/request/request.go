// Package request turns what is asked of Grid Engine's qsub into a Sheaf job. The commands and the
// DRMAA library share it.
package request

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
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

// Origin is who submits, and from where.
type Origin struct {
	User  string `json:"user,omitempty"`
	UID   string `json:"uid,omitempty"`
	Group string `json:"group,omitempty"`
	GID   string `json:"gid,omitempty"`
	Host  string `json:"host,omitempty"`
	Home  string `json:"home,omitempty"`
	Dir   string `json:"dir,omitempty"`
	Path  string `json:"path,omitempty"`
	Shell string `json:"shell,omitempty"`
	// Root is $SGE_ROOT.
	Root string   `json:"-"`
	Env  []string `json:"-"`
}

// Here describes this process, which has some environment.
func Here(env []string) (Origin, error) {
	o := Origin{Env: env, UID: strconv.Itoa(os.Getuid()), GID: strconv.Itoa(os.Getgid())}
	account, err := user.Current()
	if err != nil { // without cgo, only the accounts in /etc/passwd are known
		account = &user.User{Username: o.UID}
	}
	if o.Group = o.GID; err == nil {
		if group, err := user.LookupGroupId(o.GID); err == nil {
			o.Group = group.Name
		}
	}
	o.User, o.Home = cmp.Or(o.Getenv("USER"), o.Getenv("LOGNAME"), account.Username), cmp.Or(o.Getenv("HOME"), account.HomeDir)
	o.Path, o.Shell, o.Root = o.Getenv("PATH"), o.Getenv("SHELL"), o.Getenv("SGE_ROOT")
	o.Host, _ = os.Hostname() // it is only shown
	if o.Dir, err = os.Getwd(); err != nil {
		return o, fmt.Errorf("cannot find the working directory: %w", err)
	}
	return o, nil
}

// Getenv is empty for a variable that is not set.
func (o *Origin) Getenv(name string) string {
	for _, pair := range slices.Backward(o.Env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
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

// Error is a refusal in Grid Engine's words, with the exit status that it has there.
type Error struct {
	Status int
	Text   string
	// Usage is set if the text is to follow the command's name.
	Usage bool
}

func (e *Error) Error() string { return e.Text }

// The exit statuses of qsub.
const (
	statusRejected = 1
	statusOption   = 2
	statusNoInput  = 4
	statusArgument = 7
	statusNoScript = 14
)

func misused(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...), true}
}

// Rejected is the refusal of a request that is well formed.
func Rejected(format string, args ...any) error {
	return &Error{Status: statusRejected, Text: fmt.Sprintf(format, args...)}
}
