package policy

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// tail has one task of a job whose tasks take 10 s at speed 0.1, and an idle worker.
func tail(samples int, elapsed time.Duration, own, idle float64, changes ...func(*Tail)) Tail {
	t := Tail{
		Tasks:   []Running{{Task: Task{Size: 1}, Attempts: []Attempt{{Worker: "busy", Speed: own / 10, Elapsed: elapsed}}}},
		Workers: []Worker{{Name: "idle", Room: 4, Speed: idle / 10}}, Slots: 20, Succeeded: samples,
		Samples: slices.Repeat([]Sample{{Size: 1, Duration: 10 * time.Second, Speed: 0.1}}, samples),
	}
	for _, change := range changes {
		change(&t)
	}
	return t
}

// leaving is the forecast of a worker that stays for so many seconds on average.
func leaving(mean float64) func(from, to float64) float64 {
	return func(from, to float64) float64 { return math.Exp((from - to) / mean) }
}

func TestDefaultCopiesWhatIsWorthIt(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		tail    Tail
		because string
	}{
		"on time":                   {tail(50, 4*s, 1, 1), ""},
		"late":                      {tail(50, 13*s, 1, 1), "late on busy"},
		"on time for a slow worker": {tail(50, 18*s, 0.5, 1), ""},
		"just begun on a slow one":  {tail(50, s, 0.5, 1), "busy is slower"},
		"only a slower one is idle": {tail(50, 4*s, 1, 0.5), ""},
		"nothing to go by":          {tail(0, time.Hour, 1, 1), ""},
		"nothing but a far faster":  {tail(0, 10*s, 1, 4), "busy is slower"},
		"yielding":                  {tail(0, 0, 1, 1, func(t *Tail) { t.Tasks[0].Attempts[0].Yielding = true }), "yielding"},
		"only its own worker":       {tail(50, time.Hour, 1, 1, func(t *Tail) { t.Workers[0].Name = "busy" }), ""},
		"on time for its size":      {tail(50, 13*s, 1, 1, func(t *Tail) { t.Tasks[0].Size = 2 }), ""},
		"copies have kept losing":   {tail(50, 13*s, 1, 1, func(t *Tail) { t.Lost = 6 }), ""},
		"its worker may leave":      {tail(50, s, 1, 1, func(t *Tail) { t.Tasks[0].Attempts[0].Stay = leaving(30) }), "busy may leave"},
		"its worker hardly will":    {tail(50, s, 1, 1, func(t *Tail) { t.Tasks[0].Attempts[0].Stay = leaving(1e5) }), ""},
		"the idle one surely will":  {tail(50, s, 0.5, 1, func(t *Tail) { t.Workers[0].Stay = leaving(1) }), ""},
		"a snapshot helps a copy":   {tail(50, 15*s, 0.5, 1, func(t *Tail) { t.Tasks[0].Saved = 0.7 }), "busy is slower"},
		"long everywhere": {tail(50, time.Hour, 1, 1, func(t *Tail) {
			t.Tasks[0].Attempts = append(t.Tasks[0].Attempts, Attempt{Speed: 0.1, Elapsed: 59 * time.Minute}, Attempt{Speed: 0.1, Elapsed: 58 * time.Minute})
		}), ""},
		"another task ends far later": {tail(50, s, 0.5, 1, func(t *Tail) {
			t.Tasks = append(t.Tasks, Running{Task: Task{Position: 1, Size: 100}, Attempts: []Attempt{{Worker: "other", Speed: 0.2, Elapsed: s}}})
		}), ""},
	} {
		answer := odds{}.Copy(c.tail)
		if want := min(len(c.because), 1); len(answer.Choices) != want || want == 1 && !strings.Contains(answer.Choices[0].Reason, c.because) {
			t.Errorf("%s: got %v, want %d because %q", name, answer.Choices, want, c.because)
		}
	}
}

func TestDefaultAsksAgainWhenATaskWouldBeLate(t *testing.T) {
	elapsed := time.Second
	for asked := 0; len(odds{}.Copy(tail(50, elapsed, 1, 1)).Choices) == 0; asked++ {
		if elapsed += (odds{}).Copy(tail(50, elapsed, 1, 1)).Again; asked > 100 {
			t.Fatalf("no copy after %v", elapsed)
		}
	}
	if elapsed < 10*time.Second || elapsed > 12*time.Second {
		t.Errorf("a task of 10 s is copied after %v", elapsed)
	}
}

func TestFirstTasksToEndDoNotPassForTypical(t *testing.T) {
	crowd := tail(3, 11*time.Second, 1, 1)
	crowd.Tasks = slices.Repeat(crowd.Tasks, 60)
	if l := measure(&crowd); l.late() < 1.5 {
		t.Errorf("with 3 of 63 tasks ended, one counts as late from %.1f times their length", l.late())
	}
}

func TestReplicaRaisesTheFewestFirst(t *testing.T) {
	race := func(instances int) Running { return Running{Attempts: make([]Attempt, instances)} }
	answer := replica{}.Copy(Tail{Tasks: []Running{race(2), race(1), race(1)}, Workers: []Worker{{Room: 1}, {Room: 3}}})
	var got [][2]int
	for _, c := range answer.Choices {
		got = append(got, [2]int{c.Task, c.Worker})
	}
	if want := [][2]int{{1, 0}, {2, 1}, {0, 1}, {1, 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestManySmallRisksAreCoveredTogether(t *testing.T) {
	// Each of the tasks takes 10 s, and has just begun.
	copies := func(tasks, idle int, meanStay float64) int {
		tail := tail(50, 0, 1, 1)
		tail.Tasks, tail.Workers, tail.Slots = nil, nil, tasks+idle
		for i := range tasks {
			tail.Tasks = append(tail.Tasks, Running{Task: Task{Position: i, Size: 1}, Attempts: []Attempt{{Worker: "busy", Speed: 0.1, Stay: leaving(meanStay)}}})
		}
		for i := range idle {
			tail.Workers = append(tail.Workers, Worker{Name: strconv.Itoa(i), Room: 1, Speed: 0.1, Stay: leaving(meanStay)})
		}
		tail.Job.Sized, tail.Samples = true, tail.Samples[:luckSamples-1]
		return len(odds{}.Copy(tail).Choices)
	}
	if n := copies(200, 500, 500); n < 190 || n > 220 {
		t.Errorf("200 tasks that each have a 2%% chance of losing their worker got %d copies, want about one each", n)
	}
	if n := copies(200, 500, 1e6); n != 0 {
		t.Errorf("tasks that will hardly lose a worker got %d copies", n)
	}
	if n := copies(200, 5, 500); n != 0 {
		t.Errorf("5 spare slots cannot save 200 tasks, yet there are %d copies", n)
	}
}
