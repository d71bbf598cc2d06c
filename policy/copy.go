package policy

import (
	"cmp"
	"slices"
	"time"
)

// Attempt is what a policy sees of a running attempt.
type Attempt struct {
	Worker    string
	Benchmark float64
	Elapsed   time.Duration
	// Yielding is set while its machine's owner has it suspended or slowed.
	Yielding bool
}

// Running is a task that could be copied.
type Running struct {
	Task
	// Attempts are those that are running, the oldest first.
	Attempts []Attempt
	// Copies counts the copies made of it so far, also those that have failed or were lost.
	Copies int
}

// Sample is a task that succeeded: its size, and how long it took on a worker how fast.
type Sample struct {
	Size      float64
	Duration  time.Duration
	Benchmark float64
}

// Tail is the end of a job that is safe to copy: none of its tasks waits, and some
// workers are idle. Its slices are valid only during the call that it is passed to.
type Tail struct {
	Job Job
	// Tasks are in order of position.
	Tasks []Running
	// Workers are those with room or, of very many, the fastest.
	Workers []Worker
	// Samples are of the latest tasks.
	Samples []Sample
	// Won and Lost count the job's races that a copy won, and that the first
	// attempt won.
	Won, Lost int
}

// Replication decides when a running task gets a copy. It is each job's choice.
// Whatever it decides, the first success wins, and copies give way to waiting work.
type Replication interface {
	// Copy proposes copies: a Choice's Task is a place in Tail.Tasks. It is asked
	// again when something changes, or else after the time that it returns, if that
	// is positive.
	Copy(Tail) ([]Choice, time.Duration)
}

// replica is the rule of Kiran et al.: each free slot gets a copy of the task with
// the fewest running instances, the earliest among equals. It needs no speeds.
type replica struct{}

func (replica) Copy(t Tail) ([]Choice, time.Duration) {
	var choices []Choice
	worker, used := 0, 0
	// Raising all tasks level by level is the same as always taking the lowest.
	for level := 1; len(t.Tasks) > 0; level++ {
		for task := range t.Tasks {
			if len(t.Tasks[task].Attempts) > level {
				continue
			}
			if used == t.Workers[worker].Room {
				if worker, used = worker+1, 0; worker == len(t.Workers) {
					return choices, 0
				}
			}
			choices, used = append(choices, Choice{task, worker, "copy of the task with the fewest instances"}), used+1
		}
	}
	return nil, 0
}

// The constants of overdue.
const (
	// An attempt is late once it has run for lateFactor times as long as nine in ten
	// of the job's tasks did, and for at least leastLate.
	lateFactor = 1.2
	leastLate  = 250 * time.Millisecond
	// A copy must be expected to beat an attempt that is not late by this factor.
	clearlyFaster = 1.5
	// With no finished task to go by, only a machine this much faster gets a copy.
	blindlyFaster = 2.5
	// A task that is still running after maxCopies is long everywhere.
	maxCopies = 2
	// When under one race in poorOdds goes to a copy, the job's tasks differ and not
	// its machines. Then a task must be veryLate times later, and gets one copy.
	poorOdds = 4
	veryLate = 4
)

// overdue copies a task only if a fresh start on another worker should beat every
// attempt that it has: they are late, yielding, or on much slower machines.
type overdue struct{}

// yardstick is what a unit of a job's size takes on a machine whose benchmark is 1.
type yardstick struct {
	typical, long float64 // 0 if not known
	copies        int
}

func (overdue) Copy(t Tail) (choices []Choice, again time.Duration) {
	y := measure(t)
	workers, tasks := ordered(len(t.Workers)), ordered(len(t.Tasks))
	slices.SortStableFunc(workers, func(a, b int) int { return cmp.Compare(t.Workers[b].Benchmark, t.Workers[a].Benchmark) })
	slices.SortStableFunc(tasks, func(a, b int) int {
		return cmp.Or(cmp.Compare(t.Tasks[a].Copies, t.Tasks[b].Copies), cmp.Compare(t.Tasks[b].Attempts[0].Elapsed, t.Tasks[a].Attempts[0].Elapsed))
	})
	for _, i := range tasks {
		task := &t.Tasks[i]
		at := slices.IndexFunc(workers, func(w int) bool {
			return !slices.ContainsFunc(task.Attempts, func(a Attempt) bool { return a.Worker == t.Workers[w].Name })
		})
		if at < 0 || task.Copies >= y.copies {
			continue
		}
		target := &t.Workers[workers[at]]
		switch wait, reason := y.due(task, max(target.Benchmark, 1)); {
		case wait == 0:
			choices = append(choices, Choice{i, workers[at], "copy, because " + reason})
			if target.Room--; target.Room == 0 {
				workers = slices.Delete(workers, at, at+1)
			}
		case wait > 0 && (again == 0 || wait < again):
			again = wait
		}
	}
	return choices, again
}

func ordered(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func measure(t Tail) yardstick {
	y := yardstick{copies: maxCopies}
	work := make([]float64, len(t.Samples))
	for i, s := range t.Samples {
		work[i] = float64(s.Duration) * max(s.Benchmark, 1) / s.Size
	}
	if slices.Sort(work); len(work) > 0 {
		y.typical, y.long = work[len(work)/2], work[len(work)*9/10]*lateFactor
	}
	if (t.Won+1)*poorOdds < t.Won+t.Lost+2 {
		y.long, y.copies = y.long*veryLate, 1
	}
	return y
}

// due is how long until a copy at the given speed should beat all of a task's
// attempts: 0 for now, and negative if time alone will not bring that about.
func (y yardstick) due(task *Running, speed float64) (wait time.Duration, reason string) {
	y.typical, y.long = y.typical*task.Size, y.long*task.Size
	for _, a := range task.Attempts {
		own := max(a.Benchmark, 1)
		fresh, left := time.Duration(y.typical/speed), time.Duration(y.typical/own)-a.Elapsed
		switch {
		case a.Yielding:
			reason = a.Worker + " is yielding to its owner"
		case y.typical == 0 && speed >= own*blindlyFaster, left > leastLate && float64(left) > float64(fresh)*clearlyFaster:
			reason = a.Worker + " is much slower"
		case y.typical == 0:
			return -1, ""
		default:
			// On a slower machine, a copy would itself need longer to catch up.
			late := max(time.Duration(y.long/min(own, speed)), leastLate)
			wait, reason = max(wait, late-a.Elapsed), "it is late on "+a.Worker
		}
	}
	return wait, reason
}
