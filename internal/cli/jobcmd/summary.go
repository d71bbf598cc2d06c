package jobcmd

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/jobgraph"
)

// How much of a job's failures a summary shows.
const (
	shownGroups = 5
	shownLines  = 5
	shownWidth  = 200
)

// summarize says how a job ended, and returns [kit.ErrTasksFailed] unless it succeeded.
func (f *follower) summarize(ctx context.Context, job *client.Job) error {
	if job.State == client.Succeeded {
		if !f.quiet && (job.Tasks.Total > 1 || f.printer == nil || describeCopies(job) != "") && job.Resumed < job.Tasks.Total {
			f.Note("%s", f.headline(job))
		}
		return nil
	}
	failures, err := f.client.Failures(ctx, job.ID, "")
	if err != nil {
		f.Warn("cannot fetch the failures: %v", err)
	}
	if job.Tasks.Total == 1 && len(failures) == 1 && f.printer != nil && job.Stranded == 0 {
		// Its stderr is right above.
		f.Note("the task %s: %s", f.Err.Paint(console.Red, "failed"), console.Inert(failures[0].Error))
		return kit.ErrTasksFailed
	}
	f.Say("sheaf: %s\n%s", f.headline(job), describeFailures(job, failures, f.Err))
	if !f.private && job.Tasks.Failed > job.Stranded && len(failures) > 0 {
		f.Say("See `%s%s`; run the failed tasks again with `sheaf retry %d%[2]s`.", whereToLook(job, failures), f.GridFlag(), job.ID)
	}
	if remedy := strandedRemedy(ctx, f.client, job); remedy != "" {
		f.Say("The stranded tasks wait again after %s.", remedy)
	}
	return kit.ErrTasksFailed
}

// whereToLook is the command that says most about a job's failures.
func whereToLook(job *client.Job, failures []client.Failure) string {
	if i := slices.IndexFunc(failures, ran); i >= 0 && failures[i].Stderr != "" {
		return fmt.Sprintf("sheaf logs %d.%d --stderr", job.ID, failures[i].Example.Index)
	}
	return fmt.Sprintf("sheaf tasks %d --state failed", job.ID)
}

func ran(failure client.Failure) bool { return failure.Example.Outcome != client.OutcomeStranded }

func (f *follower) headline(job *client.Job) string {
	t, text := job.Tasks, ""
	if !f.private {
		text = fmt.Sprintf("job %d: ", job.ID)
	}
	if job.State == client.Succeeded {
		text += console.Count(t.Total-job.Resumed, "task") + " " + f.Err.Paint(console.Green, "succeeded")
	} else {
		text += describeCounts(job, f.Err)
	}
	if !job.Started.IsZero() {
		text += " in " + console.Duration(job.Ended.Sub(job.Started))
	}
	if copies := describeCopies(job); copies != "" {
		text += "; " + copies
	}
	return text
}

// describeCopies says what a job's copies gained and cost, if it had any.
func describeCopies(job *client.Job) string {
	c := job.Copies
	if c == nil || c.Made == 0 {
		return ""
	}
	text := fmt.Sprintf("%d of %d copies won", c.Won, c.Made)
	if c.Made == 1 {
		text = fmt.Sprintf("%d of 1 copy won", c.Won)
	}
	if c.Waste == 0 {
		return text + ", with no time wasted"
	}
	return text + ", and the others cost " + console.Duration(c.Waste.Duration()) + " of slot time"
}

// describeCounts lists the states that have tasks.
func describeCounts(job *client.Job, palette console.Palette) string {
	t := job.Tasks
	waitsForJobs := min(job.Blocked, t.Waiting-job.Held)
	var parts []string
	for _, count := range []struct {
		n     int64
		state client.State
	}{
		{t.Succeeded, client.Succeeded}, {t.Failed - job.Stranded, client.Failed}, {job.Stranded, jobgraph.Stranded}, {t.Cancelled - job.Skipped, client.Cancelled},
		{job.Skipped, "skipped (--max-failures)"}, {t.Running - job.Suspended, client.Running}, {job.Suspended, jobgraph.Suspended},
		{job.Held - job.Halted, client.Held}, {job.Halted, "held (--hold-on)"}, {t.Waiting - job.Held - waitsForJobs, client.Waiting}, {waitsForJobs, "blocked"},
	} {
		if count.n > 0 {
			parts = append(parts, humanize.Comma(count.n)+" "+palette.Paint(styles[count.state], string(count.state)))
		}
	}
	return strings.Join(parts, ", ")
}

// describeFailures shows each group of failures with the end of one member's stderr.
func describeFailures(job *client.Job, failures []client.Failure, palette console.Palette) string {
	var out strings.Builder
	others := job.Tasks.Failed
	// What failed here comes before what a failure elsewhere stranded.
	failures = slices.Concat(
		slices.DeleteFunc(slices.Clone(failures), func(f client.Failure) bool { return !ran(f) }), slices.DeleteFunc(slices.Clone(failures), ran))
	for _, failure := range failures[:min(len(failures), shownGroups)] {
		others -= failure.Count
		which := "task " + failure.Tasks
		if failure.Count > 1 {
			which = console.Count(failure.Count, "task") + " (" + failure.Tasks + ")"
		}
		fmt.Fprintf(&out, "  %s: %s\n", which, palette.Paint(console.Bold, console.Inert(failure.Error)))
		if !ran(failure) {
			continue
		}
		example, lines := failure.Example, lastLines(string(failure.Stderr))
		label := fmt.Sprintf("task %d", example.Index)
		if item := string(example.Item); item != "" && item != fmt.Sprint(example.Index) {
			label += " (" + console.Truncate(console.Inert(item), 60) + ")"
		} else if len(lines) == 0 {
			continue
		}
		label += " on " + example.Worker
		if len(lines) > 0 {
			label += " ended its stderr with:"
		}
		fmt.Fprintf(&out, "    %s\n", palette.Paint(console.Dim, label))
		for _, line := range lines {
			fmt.Fprintf(&out, "    %s %s\n", palette.Paint(console.Dim, "│"), line)
		}
	}
	if others > 0 && len(failures) > 0 {
		fmt.Fprintf(&out, "  and %s more\n", humanize.Comma(others))
	}
	return out.String()
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// lastLines gives the end of a text as a terminal would have shown it, but inert.
func lastLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		if line = strings.ReplaceAll(colours.ReplaceAllString(line, ""), "\t", "    "); strings.TrimSpace(line) != "" {
			lines = append(lines, console.Truncate(console.Inert(line), shownWidth))
		}
	}
	return lines[max(len(lines)-shownLines, 0):]
}
