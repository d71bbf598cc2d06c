package chart

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sheaf/internal/clientx"
	"sheaf/internal/console"
)

// A timeline's lanes are as high as fits into its usual height, within these bounds. All are pixels.
const (
	usualHeight              = 360
	thinnestLane, widestLane = 1, 22
	labelHeight              = 13
	// mostMarks bounds those of copies and migrations, which would otherwise hide the rest.
	mostMarks = 200
)

// Timeline is a job's attempts, in a lane for each slot that it has used.
type Timeline struct {
	Summary string
	Height  float64
	Workers []Band
	Bars    []Bar
	Marks   []Mark
	X       []Tick
	// Key has the kinds that occur, and Earlier is set if the job has attempts that are not shown.
	Key     []Kind
	Earlier bool
}

// Band is one worker's lanes. Name is empty if there is no room for it.
type Band struct {
	Name      string
	Y, Height float64
	Shaded    bool
}

// Bar is an attempt, or its wait for inputs.
type Bar struct {
	Kind, Title, Link   string
	X, Width, Y, Height float64
}

// Mark is the start of a copy, or a line from where a task was stopped to where it went on.
type Mark struct {
	Kind         string
	X, Y         float64
	FromX, FromY float64
}

// Kind is an entry of a key.
type Kind struct{ Kind, Label string }

var kinds = []Kind{
	{"useful", "succeeded"}, {"running", "running"}, {"transfer", "fetching inputs"}, {"failed", "failed"}, {"cancelled", "cancelled"},
	{"copy", "copy"}, {"lost_copy", "lost to a copy"}, {"evicted", "evicted"}, {"lost_worker", "worker lost"}, {"migration", "moved, with a snapshot"},
}

func endOf(s clientx.Span) time.Time { return s.Started.Add((s.TransferWait + s.Duration).Duration()) }

// assignLanes gives each span the first lane of its worker that is free, and counts each worker's lanes.
func assignLanes(spans []clientx.Span) (lanes []int, counts map[string]int) {
	free := map[string][]time.Time{}
	lanes, counts = make([]int, len(spans)), map[string]int{}
	for i, s := range spans {
		// Times are reckoned from when results arrive, so neighbours in one slot can seem to overlap.
		slack := max(s.Duration.Duration()/10, time.Millisecond)
		ends := free[s.Worker]
		if lanes[i] = slices.IndexFunc(ends, func(end time.Time) bool { return !end.After(s.Started.Add(slack)) }); lanes[i] < 0 {
			lanes[i], ends = len(ends), append(ends, time.Time{})
		}
		ends[lanes[i]] = endOf(s)
		free[s.Worker], counts[s.Worker] = ends, len(ends)
	}
	return lanes, counts
}

// Lanes lays out a timeline that has some spans.
func Lanes(job int64, timeline *clientx.Timeline) *Timeline {
	spans := timeline.Spans
	f := frame{from: spans[0].Started, to: spans[0].Started.Add(10 * time.Millisecond)}
	for _, s := range spans {
		if end := endOf(s); end.After(f.to) {
			f.to = end
		}
	}
	lanes, counts := assignLanes(spans)
	t := &Timeline{X: f.clockTicks(), Earlier: timeline.Earlier}
	lane, tops := t.stackWorkers(counts)
	seen, stopped := map[string]bool{}, map[int64]Bar{}
	for i, s := range spans {
		start := s.Started.Add(s.TransferWait.Duration())
		bar := Bar{
			Kind: string(s.Fate), Title: describe(s), Link: fmt.Sprintf("jobs/%d/tasks/%d", job, s.Task),
			X: f.x(start), Width: max(round(f.x(endOf(s))-f.x(start)), 0.1), Y: tops[s.Worker] + float64(lanes[i])*lane, Height: lane,
		}
		if lane > 5 {
			bar.Y, bar.Height = bar.Y+1, lane-2
		}
		if wait := bar; bar.X > f.x(s.Started) {
			wait.Kind, wait.X, wait.Width = "transfer", f.x(s.Started), round(bar.X-f.x(s.Started))
			t.Bars, seen[wait.Kind] = append(t.Bars, wait), true
		}
		t.Bars, seen[bar.Kind] = append(t.Bars, bar), true
		mark := Mark{X: f.x(s.Started), Y: bar.Y + bar.Height/2}
		if from, moved := stopped[s.Task]; s.Copy {
			mark.Kind = "copy"
		} else if s.Resumed && moved {
			mark.Kind, mark.FromX, mark.FromY = "migration", round(from.X+from.Width), from.Y+from.Height/2
		}
		if stopped[s.Task] = bar; mark.Kind != "" && len(t.Marks) < mostMarks {
			t.Marks, seen[mark.Kind] = append(t.Marks, mark), true
		}
	}
	t.Key = slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return !seen[k.Kind] })
	t.Summary = fmt.Sprintf("%s on %s, over %s", console.Count(int64(len(spans)), "attempt"), console.Count(int64(len(counts)), "worker"), console.Duration(f.to.Sub(f.from)))
	return t
}

// stackWorkers returns the height of a lane, and where each worker's begin.
func (t *Timeline) stackWorkers(counts map[string]int) (lane float64, tops map[string]float64) {
	total := 0
	for _, n := range counts {
		total += n
	}
	lane, tops = float64(min(max(usualHeight/total, thinnestLane), widestLane)), map[string]float64{}
	if total > usualHeight {
		lane = round(float64(usualHeight) / float64(total))
	}
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		band := Band{Y: t.Height, Height: round(float64(counts[name]) * lane), Shaded: i%2 == 1}
		if tops[name], t.Height = t.Height, round(t.Height+band.Height); band.Height >= labelHeight {
			band.Name = name
		}
		if band.Height >= 4 {
			t.Workers = append(t.Workers, band)
		}
	}
	return lane, tops
}

func describe(s clientx.Span) string {
	words := []string{fmt.Sprint("Task ", s.Task)}
	note := func(applies bool, text string) {
		if applies {
			words = append(words, text)
		}
	}
	note(s.Tasks > 1, fmt.Sprint("in a batch of ", s.Tasks))
	note(s.Number > 1, fmt.Sprint("attempt ", s.Number))
	note(s.Copy, "a copy")
	note(s.Resumed, "from a snapshot")
	note(true, "on "+s.Worker)
	note(s.TransferWait > 0, console.Duration(s.TransferWait.Duration())+" for inputs")
	for _, k := range kinds {
		note(k.Kind == string(s.Fate), console.Duration(s.Duration.Duration())+": "+k.Label)
	}
	return strings.Join(words, ", ")
}
