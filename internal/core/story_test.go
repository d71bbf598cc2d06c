package core

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

var update = flag.Bool("update", false, "rewrite the stories in testdata with the decisions that are made now")

func testJob(tasks int64) *spec.Job {
	return &spec.Job{
		Typed: []string{"true"}, Policy: policy.Default, OnLost: spec.Rerun,
		Sources: spec.Sources{{Range: &spec.Range{First: 1, Last: tasks, Step: 1}}},
		Run:     spec.Run{Needs: policy.Resources{CPUs: 1}, MaxOutput: 1},
	}
}

// TestStories runs the scripts in testdata. A line is an event, and the indented
// lines below it are what the core decides. Tasks are written JOB.INDEX. The line
// "grid" begins anew, with no jobs and no workers.
func TestStories(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no stories")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := &story{t: t, names: map[wire.AttemptID]string{}}
			s.begin(nil)
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, " ") {
					s.out.WriteString(line)
					s.play(line)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(s.out.String()), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if s.out.String() != string(want) {
				t.Errorf("the story went differently (go test -update shows it as a diff):\n%s", s.out.String())
			}
		})
	}
}

type story struct {
	t      *testing.T
	core   *Core
	now    time.Duration
	out    strings.Builder
	actors map[string]*actor
	names  map[wire.AttemptID]string
	// hints are by job, and questions await the line "advise".
	hints     map[int64]Hints
	datasets  map[int64]dataset
	questions []*Question
}

func (s *story) begin(o options) {
	config, err := Configure(policy.Builtin(), "", o["order"])
	s.must(err)
	s.core, s.now, s.actors, s.hints, s.questions = New(config), 0, map[string]*actor{}, map[int64]Hints{}, nil
	s.datasets = map[int64]dataset{}
}

// actor plays a worker. It does only what the story says, and sends heartbeats.
type actor struct {
	machine            wire.Machine
	session, link, seq uint64
	silent             bool
	owner              string
	ends               time.Duration             // or 0
	attempts           map[string]wire.AttemptID // the latest for each task
}

type options map[string]string

func (o options) number(key string, absent int) int {
	if n, err := strconv.Atoi(o[key]); err == nil {
		return n
	}
	return absent
}

func (o options) needs() policy.Resources {
	return policy.Resources{CPUs: o.number("cpus", 1), Memory: int64(o.number("memory", 0)), GPUs: o.number("gpus", 0)}
}

func (o options) list(key string) []string { return strings.Fields(o[key]) }

var outcomes = map[string]wire.Outcome{
	"succeeds": wire.Succeeded, "fails": wire.Failed, "returns": wire.Returned, "kills": wire.Killed, "evicts": wire.Evicted,
	"cannot-start": wire.NotStarted,
}

func (s *story) play(line string) {
	var words []string
	o := options{}
	for word := range strings.FieldsSeq(line) {
		if key, value, ok := strings.Cut(word, "="); ok {
			o[key] = value
		} else {
			words = append(words, word)
		}
	}
	if len(words) == 0 || words[0] == "#" {
		return
	}
	action, isChange := map[string]Action{"cancel": Cancel, "hold": Hold, "release": Release, "retry": Retry, "suspend": Suspend}[words[0]]
	switch {
	case words[0] == "grid":
		s.begin(o)
	case words[0] == "submit":
		for range o.number("jobs", 1) {
			s.submit(o)
		}
	case words[0] == "alter":
		s.alter(int64(options{"": words[1]}.number("", 0)), o)
	case words[0] == "plan":
		s.showPlan(s.core.job(int64(o.number("job", 1))))
	case words[0] == "speeds":
		s.showSpeeds(s.core.job(int64(o.number("job", 1))))
	case words[0] == "why":
		s.showWhy(words[1])
	case words[0] == "regime":
		s.showRegime(s.core.job(int64(o.number("job", 1))))
	case words[0] == "history":
		s.inventHistory(words[1], o)
	case words[0] == "presence":
		s.showPresence()
	case words[0] == "supply":
		s.core.Supply(Supplied{Job: int64(options{"": words[1]}.number("", 0))})
	case words[0] == "configure":
		s.configure(strings.TrimPrefix(line, "configure"))
	case words[0] == "shares":
		s.showShares()
	case words[0] == "demand":
		s.showDemand(o)
	case words[0] == "sweep":
		s.sweep()
	case words[0] == "advise":
		s.advise()
	case isChange:
		id, selection, _ := strings.Cut(words[1], ".")
		change := Change{Job: int64(options{"": id}.number("", 0)), Action: action, Cancelled: o["cancelled"] != ""}
		if selection != "" {
			change.Tasks, _ = s.core.Spec(change.Job).Sources.Select(selection)
		}
		n, err := s.core.Change(change)
		s.say("%d changed", n)
		s.must(err)
	case words[0] == "after":
		s.pass(words[1])
	case words[0] == "lag":
		s.core.SetLag(o.span("by"))
	case words[0] == "wake":
		s.say("after %v", s.core.Deadline()-s.now)
		s.now = s.core.Deadline()
	case words[0] == "restart":
		var state State
		s.must(codec.Unmarshal(codec.Marshal(s.core.State()), &state))
		s.core, _ = Restore(s.core.config, state)
		s.questions = nil
		s.core.SetTime(s.time())
		s.core.RenewLeases()
	case words[0] == "status":
		for _, v := range slices.Backward(slices.Collect(s.core.Jobs())) {
			if v.Copies.Made > 0 {
				s.say("job %d copies: %+v", v.ID, v.Copies)
			}
			s.say("job %d %s: %d waiting, %d running, %d succeeded, %d failed, %d cancelled%s", v.ID, v.Status,
				v.Waiting, v.Running, v.Succeeded, v.Failed, v.Cancelled, strings.TrimSuffix("; "+s.core.Outlook(v.ID).Obstacle, "; "))
		}
	default:
		s.act(words[0], words[1], words[2:], o)
	}
	s.flush()
}

func (s *story) time() Time { return Time{s.now, 1 + s.now.Microseconds()} }

func (s *story) must(err error) {
	if err != nil {
		s.t.Fatalf("%v, after:\n%s", err, s.out.String())
	}
}

func (s *story) say(format string, args ...any) { fmt.Fprintf(&s.out, "    "+format+"\n", args...) }

func (s *story) submit(o options) {
	hints := Hints{Sizes: o.numbers("sizes"), Powers: PowerLevels(o.numbers("powers"))}
	job := testJob(int64(o.number("tasks", max(len(hints.Sizes), len(o.parents()), 1))))
	if job.Parents, job.Run.TimeLimit = o.parents(), time.Duration(o.number("limit", 0))*time.Second; hints.Sizes != nil {
		job.Size = spec.Template{{}}
	}
	job.Run.Needs, job.Run.Dir, job.Host = o.needs(), o["dir"], o["host"]
	job.Priority, job.Retries = o.number("priority", 0), o.number("retries", 0)
	job.MaxRunning, job.MaxFailures = o.number("max-running", 0), o.number("max-failures", 0)
	if job.Repeatable = o["safe"] != ""; o["snapshot"] != "" {
		job.Run.Snapshot = &spec.Snapshot{}
	}
	job.MaxWait, job.Category = time.Duration(o.number("max-wait", 0))*time.Second, o["category"]
	job.Require, job.Prefer = o.list("require"), o.list("prefer")
	job.Policy, job.OnLost = cmp.Or(o["policy"], job.Policy), cmp.Or(spec.OnLost(o["on-lost"]), job.OnLost)
	if job.After, job.Held = o.dependencies(), o["held"] != ""; o["codes"] != "" {
		job.Run.RequeueOn, job.HoldOn = []int{99}, []int{100}
	}
	if job.Batch, _ = spec.ParseBatch(o["batch"]); o["outputs"] != "" {
		job.Run.Outputs = make([]spec.Output, 1)
	}
	data := dataset{o.contents("input"), o.contents("shards")}
	data.attach(job)
	if err := s.admit(job, o); err != nil {
		s.say("refused: %v", err)
	} else if id, err := s.core.Submit(job, o["key"], nil); err != nil {
		s.say("refused: %v", err)
	} else {
		s.say("job %d", id)
		s.hints[id], s.datasets[id] = hints, data
		s.inform(id)
	}
}

func (o options) dependencies() (after []spec.Dependency) {
	for key, d := range map[string]spec.Dependency{
		"after": {For: spec.ForSuccess}, "after-each": {For: spec.ForEach}, "after-any": {For: spec.ForEnd}, "after-each-any": {For: spec.ForEachEnd},
		"input-from": {For: spec.ForSuccess, Outputs: true},
	} {
		if d.Job = int64(o.number(key, 0)); d.Job > 0 {
			after = append(after, d)
		}
	}
	return after
}

func (s *story) alter(id int64, o options) {
	job := *s.core.Spec(id)
	job.Priority, job.MaxRunning = o.number("priority", job.Priority), o.number("max-running", job.MaxRunning)
	if job.Run.Needs.CPUs = o.number("cpus", job.Run.Needs.CPUs); o["after"] != "" {
		job.After = o.dependencies()
	}
	if err := s.core.Alter(id, &job); err != nil {
		s.say("refused: %v", err)
	}
}

func (s *story) pass(span string) {
	d, err := time.ParseDuration(span)
	s.must(err)
	for end := s.now + d; s.now < end; s.flush() {
		s.now = min(s.now+time.Second, end)
		s.core.SetTime(s.time())
		for _, w := range s.core.workers {
			if w.linked && !s.actors[w.Name].silent {
				s.report(w.Name, &wire.Report{})
			}
		}
	}
}

func (s *story) act(name, verb string, tasks []string, o options) {
	a := s.actors[name]
	if a == nil {
		a = &actor{attempts: map[string]wire.AttemptID{}, machine: wire.Machine{
			Capacity: o.needs(), Benchmark: float64(o.number("speed", 100)), Host: o["host"], Shared: o.list("shared"), Resources: map[string]int{"fpga": o.number("fpga", 0)},
			Labels: map[string]string{"site": o["site"], "sequence": o["sequence"], "category": o["category"]},
		}}
		if s.actors[name], a.machine.Ephemeral = a, o["time"] != ""; a.machine.Ephemeral {
			a.ends = s.now + o.span("time")
		}
	}
	var ids []wire.AttemptID
	for _, task := range tasks {
		ids = append(ids, a.attempts[task])
	}
	r := &wire.Report{}
	o.cacheNews(r, nil)
	switch verb {
	case "joins", "reconnects": // as a new process, or as the same one, with what it holds
		if verb == "joins" {
			a.session++
		}
		a.link, a.seq, a.silent, r.Hello = a.link+1, 0, false, &wire.Hello{Machine: a.machine, Holding: ids}
	case "vanishes":
		a.silent = true
		return
	case "leaves":
		r.Leaving, r.Gone = true, true
	case "starts":
		r.Started = ids
	case "stages":
		o.cacheNews(r, ids)
	case "is-drained":
		s.must(s.core.Drain(name, DrainGently))
	case "is-resumed":
		s.must(s.core.Resume(name))
	case "yields":
		a.owner = o["why"]
	case "saves":
		work := time.Duration(o.number("work", 0))
		s.must(s.core.Save(name, ids[0], Snapshot{Blob: fmt.Sprint(name, "@", o["work"]), Work: work}))
	case "proves":
		s.must(s.core.Share(int64(o.number("job", 0)), []string{name}))
	default:
		took, err := time.ParseDuration(cmp.Or(o["took"], "1m"))
		s.must(err)
		for _, id := range ids {
			r.Results = append(r.Results, wire.Result{Attempt: id, Outcome: outcomes[verb], Duration: took, ExitCode: o.number("code", 0)})
		}
		r.Leaving = o["leaving"] != ""
	}
	s.report(name, r)
}

func (s *story) report(name string, r *wire.Report) {
	a := s.actors[name]
	a.seq++
	r.Session, r.Link, r.Seq, r.Owner = a.session, a.link, a.seq, a.owner
	if a.ends != 0 {
		r.TimeLeft = max(a.ends-s.now, 1)
	}
	s.core.Report(name, r)
}
