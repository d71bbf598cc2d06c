package policy

import "time"

// Attempt is what a policy sees of a running attempt.
type Attempt struct {
	// Worker is its name. Speed and Stay are as in [Worker].
	Worker string
	Speed  float64
	Stay   func(from, to float64) float64
	// Elapsed is how long it has run, and Resumed how much of the task's size it had from a snapshot.
	Elapsed time.Duration
	Resumed float64
	// Fetch is the seconds until it has its inputs, and begins to run.
	Fetch float64
	// Yielding is set while its machine's owner has it suspended or slowed.
	Yielding bool
}

// Running is a task that could be copied.
type Running struct {
	Task
	// Attempts are those that are running, the oldest first.
	Attempts []Attempt
	// Saved is how much of its size is in its snapshot, which a copy starts from.
	Saved float64
	// Reached is the most of its size that an attempt got through before it was lost, by its worker's speed.
	Reached float64
	// Following is the size of the longest chain of tasks that wait for it.
	Following float64
}

// Sample is a task that succeeded: its size, and how long it took on a worker of what speed.
type Sample struct {
	Size     float64
	Duration time.Duration
	Speed    float64
}

// Tail is the end of a job that is safe to copy: none of its tasks waits for a slot, and some
// workers are idle. Its slices are valid only during the call that it is passed to.
type Tail struct {
	Job Job
	// Tasks are in order of position.
	Tasks []Running
	// Workers are those with room or, of very many, the fastest.
	Workers []Worker
	// Samples are of the latest of the tasks that have Succeeded.
	Samples   []Sample
	Succeeded int
	// Slots is how many tasks of the job the pool could run at once, or their number if that is less.
	Slots int
	// Won and Lost count the job's races that a copy won, and that the first
	// attempt won.
	Won, Lost int
}

// Copies is a replication's answer.
type Copies struct {
	// A choice's Task is a place in Tail.Tasks.
	Choices []Choice
	// The replication is asked again when something changes, but not before Rest has passed, or
	// else after Again, if that is positive.
	Again, Rest time.Duration
}

// Replication decides when a running task gets a copy. It is each job's choice.
// Whatever it decides, the first success wins, and copies give way to waiting work.
type Replication interface {
	Copy(Tail) Copies
}

// replica is the rule of Kiran et al.: each free slot gets a copy of the task with
// the fewest running instances, the earliest among equals. It needs no speeds.
type replica struct{}

func (replica) Copy(t Tail) Copies {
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
					return Copies{Choices: choices}
				}
			}
			choices, used = append(choices, Choice{task, worker, "copy of the task with the fewest instances"}), used+1
		}
	}
	return Copies{}
}
