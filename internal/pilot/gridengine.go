package pilot

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sheaf/internal/pilot/fleet"
)

type gridEngine struct {
	// dir has the real programs.
	dir, environment string
	options          []string
}

var (
	gridEngineReserved = reserved{
		{[]string{"-pe"}, "give --slots and --pe before the --"},
		{[]string{"-t"}, "a pilot is one worker; see --max-pilots"},
		{[]string{"-N", "-o", "-e", "-j", "-wd", "-cwd"}, "pilots are found by their names and their logs"},
		{[]string{"-b", "-S", "-C", "-r", "-sync", "-verify"}, "leave it out"},
	}
	runTimeLimit = regexp.MustCompile(`(^|,)[hs]_rt=`)
	errorReason  = regexp.MustCompile(`(?m)^error reason\s+\d+:\s*(?:.*?\]: )?(.*)$`)
)

// GridEngine submits with qsub, which is also given the options. A pilot of several slots asks for
// them in the parallel environment.
func GridEngine(ctx context.Context, environment string, options []string) (System, error) {
	for _, option := range options {
		if runTimeLimit.MatchString(option) {
			return nil, fmt.Errorf("the request %s cannot be passed on: give --time-limit before the --, so that the worker knows it", option)
		} else if err := gridEngineReserved.check(option, func(name string) bool { return name == option }); err != nil {
			return nil, err
		}
	}
	if len(options) > 0 && !strings.HasPrefix(options[0], "-") {
		return nil, fmt.Errorf("%q is no option of qsub: a pilot brings its own script, to which --setup can add", options[0])
	}
	dir, err := findGridEngine(ctx)
	return &gridEngine{dir, environment, options}, err
}

// findGridEngine passes over Sheaf's own qsub, which would submit pilots to the grid that they are
// to serve. It asks each, since that may be a link, a copy or behind a script.
func findGridEngine(ctx context.Context) (dir string, err error) {
	var passed []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		qsub, err := exec.LookPath(filepath.Join(dir, "qsub"))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		switch help, err := (invocation{args: []string{qsub, "-help"}}).run(ctx); {
		case err != nil:
			passed = append(passed, fmt.Sprintf("%s fails: %v", qsub, err))
		case strings.Contains(help, "This is Sheaf"):
			passed = append(passed, qsub+" is Sheaf's own")
		case !strings.Contains(help, "-pe "):
			passed = append(passed, qsub+" is another batch system's, for which there is `sheaf pilot start command`")
		default:
			return dir, nil
		}
	}
	return "", errors.New(strings.Join(append([]string{"Grid Engine's qsub is not on PATH: run this on a submit host, after reading its settings.sh"}, passed...), "\n"))
}

func (*gridEngine) String() string { return "gridengine" }

func (*gridEngine) preamble(*request) string { return "" }

func (g *gridEngine) run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	return invocation{args: append([]string{filepath.Join(g.dir, program)}, args...), stdin: stdin}.run(ctx)
}

func (g *gridEngine) submit(ctx context.Context, r *request, script string) (string, error) {
	args := []string{
		"-terse", "-N", jobPrefix + r.name, "-b", "n", "-S", "/bin/sh", "-C", "", "-r", "n", "-wd", r.Dir, "-j", "y", "-o", r.name + logSuffix,
		"-l", fmt.Sprint("h_rt=", int64((r.TimeLimit+time.Second-1)/time.Second)),
	}
	if r.Worker.Slots > 1 {
		args = append(args, "-pe", g.environment, strconv.Itoa(r.Worker.Slots))
	}
	out, err := g.run(ctx, script, "qsub", append(args, g.options...)...)
	if err != nil {
		return "", err
	}
	return numberOf("qsub", out)
}

func (g *gridEngine) list(ctx context.Context) ([]fleet.Job, error) {
	out, err := g.run(ctx, "", "qstat", "-xml", "-u", "$user", "-s", "prs")
	if err != nil {
		return nil, err
	}
	return gridEngineJobs(out, func(id string) string {
		details, _ := g.run(ctx, "", "qstat", "-j", id) // without which there is still its state
		return details
	})
}

// gridEngineJobs reads a listing, and asks for the details of the jobs that are in error.
func gridEngineJobs(out string, details func(id string) string) (jobs []fleet.Job, _ error) {
	type entry struct {
		ID    string `xml:"JB_job_number"`
		Name  string `xml:"JB_name"`
		State string `xml:"state"`
	}
	var listing struct {
		XMLName xml.Name `xml:"job_info"`
		Started []entry  `xml:"queue_info>job_list"`
		Waiting []entry  `xml:"job_info>job_list"`
	}
	if err := xml.Unmarshal([]byte(strings.ToValidUTF8(out, "?")), &listing); err != nil {
		return nil, fmt.Errorf("qstat printed no list of jobs: %s", excerpt(out))
	}
	for i, e := range append(listing.Started, listing.Waiting...) {
		name, ok := pilotOf(e.Name)
		if !ok || !isNumber(e.ID) {
			continue
		}
		job := fleet.Job{ID: e.ID, Name: name, Started: i < len(listing.Started), Broken: strings.Contains(e.State, "E")}
		switch {
		case strings.Contains(e.State, "d"):
			job.Ended, job.Reason = true, "deleted"
		case job.Broken:
			job.Reason = "state " + e.State
			if found := errorReason.FindStringSubmatch(details(e.ID)); found != nil {
				job.Reason = excerpt(found[1])
			}
		case strings.Contains(e.State, "h"):
			job.Reason = "held"
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// cancel goes by the name, as under Slurm.
func (g *gridEngine) cancel(ctx context.Context, job fleet.Job) error {
	_, err := g.run(ctx, "", "qdel", jobPrefix+job.Name)
	if err != nil && strings.Contains(err.Error(), "does not exist") {
		return nil
	}
	return err
}
