// Package realjob turns a job that ran on a grid into a workload and a pool for the simulator.
package realjob

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"sheaf/client"
	"sheaf/internal/lab/model"
	"sheaf/internal/spec"
)

// enoughTasks is how many tasks without sizes show a worker's speed better than its benchmark does.
const enoughTasks = 10

// Job is a real job as the simulator takes it.
type Job struct {
	Job model.Job
	// Machines are the workers that ran its tasks. Their slots' mean speed is 1.
	Machines []model.Machine
	Policy   string
	// Copyable says that its tasks were safe to copy.
	Copyable bool
	// Took is the seconds that it really took.
	Took float64
	// Omitted counts its tasks that did not succeed, and so have no length.
	Omitted int64
	// Notes say where the replay departs from what happened.
	Notes []string
}

// record is one worker's successes.
type record struct {
	tasks         int
	size, seconds float64
	// They ran from first to last.
	first, last time.Time
}

// Read takes each task's length from its successful attempt. Policies are told the sizes that
// the job gave, and no more.
func Read(ctx context.Context, c *client.Client, id int64) (*Job, error) {
	job, err := c.Job(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !job.State.Ended():
		return nil, fmt.Errorf("job %d has not ended, so its tasks' lengths are not known: `sheaf wait %[1]d` first", id)
	case job.Tasks.Succeeded > spec.MaxDescribed:
		return nil, fmt.Errorf("job %d has over %d tasks, which is the simulator's limit", id, spec.MaxDescribed)
	}
	workers, err := c.Workers(ctx)
	if err != nil {
		return nil, err
	}
	out := &Job{Policy: job.Policy, Copyable: job.Copies != nil, Took: job.Ended.Sub(job.Started).Seconds(), Job: model.Job{
		Name: fmt.Sprint(id), CPUs: job.CPUs, Memory: job.Memory, Requested: float64(job.TimeLimit), MaxRunning: job.MaxRunning,
		User: job.User, Queues: job.Queues, Nodes: job.Nodes,
	}}
	if len(job.Resources) > 0 {
		out.Notes = append(out.Notes, "its countable resources are not replayed, so only slots limit its tasks here")
	}
	records, ranOn, err := out.readTasks(ctx, c, id)
	if err != nil {
		return nil, err
	}
	if out.Omitted = job.Tasks.Total - int64(len(ranOn)); len(ranOn) == 0 {
		return nil, fmt.Errorf("no task of job %d succeeded, so there is nothing to simulate", id)
	}
	if job.Nodes > 1 {
		out.describeAlike(workers, job.GPUs)
	} else {
		speeds := out.describe(out.recall(workers, records, job.GPUs), records, job.GPUs)
		for task, worker := range ranOn {
			out.Job.Work[task] *= speeds[worker]
		}
	}
	if sizes := floats.Sum(out.Job.Sizes); sizes > 0 { // the simulator's are seconds
		floats.Scale(floats.Sum(out.Job.Work)/sizes, out.Job.Sizes)
	}
	return out, nil
}

// readTasks adds the tasks that succeeded, each as long as it took, and returns the worker of each.
func (j *Job) readTasks(ctx context.Context, c *client.Client, id int64) (records map[string]*record, ranOn []string, _ error) {
	records = map[string]*record{}
	for task, err := range c.Tasks(ctx, id, client.TasksOptions{State: client.Succeeded}) {
		if err != nil {
			return nil, nil, err
		}
		if task.Worker == "" { // it was done in an earlier job
			continue
		}
		if records[task.Worker] == nil {
			records[task.Worker] = &record{first: task.Started, last: task.Ended}
		}
		r, size := records[task.Worker], 1.0
		if task.Size != nil {
			size, j.Job.Sizes = *task.Size, append(j.Job.Sizes, *task.Size)
		}
		r.tasks, r.size, r.seconds = r.tasks+1, r.size+size, r.seconds+float64(task.Duration)
		if task.Started.Before(r.first) {
			r.first = task.Started
		}
		if task.Ended.After(r.last) {
			r.last = task.Ended
		}
		j.Job.Work, ranOn = append(j.Job.Work, float64(task.Duration)), append(ranOn, task.Worker)
	}
	return records, ranOn, nil
}

// recall keeps the workers that ran tasks, and adds stand-ins for those that the grid has forgotten, as it does pilots.
func (j *Job) recall(workers []client.Worker, records map[string]*record, gpus float64) []client.Worker {
	workers = slices.DeleteFunc(workers, func(w client.Worker) bool { return records[w.Name] == nil })
	forgotten, benchmark := maps.Clone(records), 0.0
	for _, w := range workers {
		delete(forgotten, w.Name)
		benchmark += w.Benchmark / float64(len(workers))
	}
	for _, name := range slices.Sorted(maps.Keys(forgotten)) {
		r := records[name]
		atOnce := max(math.Round(r.seconds/max(r.last.Sub(r.first).Seconds(), 1e-6)), 1)
		workers = append(workers, client.Worker{Name: name, Slots: int(atOnce) * j.Job.CPUs, GPUs: int(math.Ceil(atOnce * gpus)), Benchmark: benchmark})
	}
	if len(forgotten) > 0 {
		j.Notes = append(j.Notes, fmt.Sprintf("the grid has forgotten %d of its workers, so each has room for as many tasks as it ran at once on average", len(forgotten)))
	}
	return workers
}

func (j *Job) machine(w client.Worker, gpus float64) model.Machine {
	m := model.Machine{Name: w.Name, Slots: max(w.Slots, j.Job.CPUs), Memory: w.Memory, Cache: w.CPUCache, Labels: w.Labels, Benchmark: max(w.Benchmark, 1)}
	if gpus > 0 { // the simulator has none, so they limit the slots
		m.Slots = min(m.Slots, max(int(float64(w.GPUs)/gpus), 1)*j.Job.CPUs)
	}
	return m
}

// describeAlike makes the machines for a job whose tasks spanned several. A task names only its leader,
// so neither the others nor the speed of the slowest is known.
func (j *Job) describeAlike(workers []client.Worker, gpus float64) {
	for _, w := range workers {
		if w.Slots >= j.Job.CPUs && w.Memory >= j.Job.Memory && float64(w.GPUs) >= gpus {
			m := j.machine(w, gpus)
			m.Speed, m.Benchmark = 1, 1
			j.Machines = append(j.Machines, m)
		}
	}
	j.Notes = append(j.Notes, fmt.Sprintf("each task spanned %d workers, so the pool is all that could run one, at equal speeds", j.Job.Nodes))
}

// describe makes the machines, and returns their speeds.
func (j *Job) describe(workers []client.Worker, records map[string]*record, gpus float64) map[string]float64 {
	var size, work, speeds, benchmarks, slots float64
	for _, w := range workers {
		size, work = size+records[w.Name].size, work+records[w.Name].seconds*max(w.Benchmark, 1)
	}
	for _, w := range workers {
		m := j.machine(w, gpus)
		if r := records[w.Name]; r.size*r.seconds > 0 && (j.Job.Sizes != nil || r.tasks >= enoughTasks) {
			m.Speed = r.size / r.seconds * work / size
		} else {
			m.Speed = m.Benchmark
		}
		speeds, benchmarks, slots = speeds+m.Speed*float64(m.Slots), benchmarks+m.Benchmark*float64(m.Slots), slots+float64(m.Slots)
		j.Machines = append(j.Machines, m)
	}
	byName := map[string]float64{}
	for i := range j.Machines {
		m := &j.Machines[i]
		m.Speed, m.Benchmark = m.Speed*slots/speeds, m.Benchmark*slots/benchmarks
		byName[m.Name] = m.Speed
	}
	return byName
}
