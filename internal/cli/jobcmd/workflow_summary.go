package jobcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/jobgraph"
)

// How many jobs of a workflow its summary shows: of each kind of end, and with their failures.
const (
	shownJobs       = 12
	shownFailedJobs = 5
)

// summarize says how each job ended, and returns [kit.ErrTasksFailed] unless all succeeded.
func (w *workflow) summarize(ctx context.Context) error {
	jobs := w.jobs()
	var succeeded, failed, victims []*client.Job
	for _, job := range jobs {
		switch {
		case job.State == client.Succeeded:
			succeeded = append(succeeded, job)
		case jobgraph.State(job) == jobgraph.Stranded:
			victims = append(victims, job)
		default:
			failed = append(failed, job)
		}
	}
	s := summary{workflow: w}
	fine := len(succeeded) == len(jobs)
	if fine && w.quiet {
		return nil
	}
	if fine {
		fmt.Fprintf(&s.Builder, "sheaf: %d jobs %s", len(jobs), w.Err.Paint(console.Green, "succeeded"))
	} else {
		fmt.Fprintf(&s.Builder, "sheaf: %d of %d jobs succeeded", len(succeeded), len(jobs))
	}
	if all := together(jobs); !all.Started.IsZero() {
		s.WriteString(" in " + console.Duration(all.Ended.Sub(all.Started)))
	}
	s.WriteString("\n")
	if len(succeeded) > shownJobs {
		succeeded = nil
	}
	for _, job := range slices.Concat(succeeded, failed[:min(len(failed), shownJobs)], victims[:min(len(victims), shownJobs)]) {
		s.width = max(s.width, console.Width(s.label(job)))
	}
	s.list(ctx, succeeded, "succeeded")
	s.list(ctx, failed, "did not succeed")
	s.list(ctx, victims, "were stranded")
	w.Say("%s", s.String())
	if fine {
		return nil
	}
	retry := retryCommand(jobs)
	if retry == "" && len(victims) > 0 {
		retry = strandedRemedy(ctx, w.client, victims[0])
	}
	switch {
	case w.private || retry == "":
	case s.see != "":
		w.Say("See `%s`; go on from there with %s.", s.see, retry)
	default:
		w.Say("Go on from there with %s.", retry)
	}
	return kit.ErrTasksFailed
}

type summary struct {
	strings.Builder
	workflow *workflow
	width    int
	// see is the command that says most about the first failure.
	see string
}

func (s *summary) label(job *client.Job) string {
	if s.workflow.private {
		return console.Inert(job.Name)
	}
	return jobgraph.Label(job.ID, job.Name)
}

// list gives the first jobs a line each, and their failures below it.
func (s *summary) list(ctx context.Context, jobs []*client.Job, rest string) {
	w := s.workflow
	for i, job := range jobs[:min(len(jobs), shownJobs)] {
		text := describeCounts(job, w.Err)
		if !job.Started.IsZero() {
			text += " in " + console.Duration(job.Ended.Sub(job.Started))
		}
		if copies := describeCopies(job); copies != "" {
			text += "; " + copies
		}
		label := s.label(job)
		fmt.Fprintf(&s.Builder, "  %s%s  %s\n", label, strings.Repeat(" ", s.width-console.Width(label)), text)
		if job.Tasks.Failed == 0 || i >= shownFailedJobs {
			continue
		}
		failures, err := w.client.Failures(ctx, job.ID, "")
		if err != nil {
			w.Warn("cannot fetch the failures: %v", err)
		} else if job.Tasks.Failed > job.Stranded {
			s.see = cmp.Or(s.see, whereToLook(job, failures))
		}
		for _, m := range w.members { // on a private grid, an id says nothing
			for i := 0; w.private && i < len(failures); i++ {
				if name := m.job.Name; failures[i].Cause == m.id() {
					failures[i].Error = strings.Replace(failures[i].Error, fmt.Sprintf("job %d (%s)", m.id(), name), name, 1)
				}
			}
		}
		for line := range strings.Lines(describeFailures(job, failures, w.Err)) {
			s.WriteString("  " + line)
		}
	}
	if len(jobs) > shownJobs {
		fmt.Fprintf(&s.Builder, "  and %d more %s\n", len(jobs)-shownJobs, rest)
	}
}
