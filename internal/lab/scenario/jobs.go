package scenario

import (
	"cmp"
	"math"
	"strconv"

	"sheaf/internal/lab/model"
	"sheaf/internal/lab/traces"
	"sheaf/internal/spec"
)

// jobs is a group of jobs in a workload. What it leaves at zero stays as its source gives it.
type jobs struct {
	name, origin string
	count        int

	// The source is one of: jobs with their own names and times of arrival, a graph that each
	// job has, or a number of items whose lengths are drawn, perhaps in layers.
	recorded []model.Job
	graph    *model.Job
	items    int
	length   distribution
	layers   layers
	batch    int

	// untouched says that the recorded jobs stay as they are.
	untouched bool
	at        float64
	every     distribution
	// sizes is exact or unknown, or else sizeError may be set.
	sizes              string
	sizeError          float64
	power, cpus, limit distribution
	memory             int64
	priority, running  int
	startup            float64
	input, each        model.Input
	output             float64
	snapshot           *model.Snapshot
	sharing            sharing
}

func ofRecorded(recorded []model.Job) *jobs {
	return &jobs{count: len(recorded), recorded: recorded, untouched: true}
}

func readJobs(v value, name string, inputs inputs) *jobs {
	v.allow("name", "tasks", "length", "batch", "layers", "graph", "workflow", "swf", "first", "at", "count", "every",
		"sizes", "power", "cpus", "memory", "time-limit", "priority", "max-running",
		"startup", "input", "task-input", "output", "snapshot", "user", "queue", "deadline", "resources", "nodes")
	g := &jobs{
		name: name, origin: v.origin(),
		count: cmp.Or(v.get("count").whole(1, traces.MaxJobs), 1),
		at:    v.get("at").in(seconds), every: v.get("every").distribution(seconds),
		power: v.get("power").distribution(plain), cpus: v.get("cpus").distribution(wholes(1, traces.MaxCPUs)),
		limit: v.get("time-limit").distribution(seconds), memory: int64(v.get("memory").in(size)),
		priority: v.get("priority").whole(-spec.MaxPriority, spec.MaxPriority), running: v.get("max-running").whole(1, traces.MaxTasks),
		startup: v.get("startup").in(seconds),
		input:   inputs.read(v.get("input")), each: inputs.read(v.get("task-input")), output: v.get("output").in(size),
	}
	if g.readSource(v); g.each.Name != "" {
		v.refuse("does not go with a named task-input, whose shards are dealt out to whole tasks", "batch")
	}
	g.sharing = readSharing(v, g)
	v.usedIf("every", g.count > 1, "count is above 1")
	if sizes := v.get("sizes"); sizes.given() {
		var isNumber bool
		if g.sizeError, isNumber = sigma.read(sizes.node.Value); isNumber {
			g.sizes, v.l.random = "exact", v.l.random || g.sizeError > 0
		} else if g.sizes = sizes.node.Value; g.sizes != "exact" && g.sizes != "unknown" {
			sizes.must("exact, unknown, or an error from 0 to 10 such as 0.3")
		}
	}
	if s := v.get("snapshot"); s.given() {
		s.allow("every", "pause", "size")
		g.snapshot = &model.Snapshot{Every: s.need("every").in(period), Pause: s.get("pause").in(seconds), Bytes: s.get("size").in(size)}
	}
	return g
}

func (g *jobs) readSource(v value) {
	if !v.get("swf").given() {
		v.refuse("needs swf", "first")
	}
	switch {
	case v.get("swf").given():
		v.refuse("does not go with swf, whose lines give the jobs", "tasks", "length", "batch", "layers", "graph", "workflow",
			"count", "every", "cpus", "time-limit", "max-running")
		if log, ok := trace(v.get("swf"), traces.ReadSWF); ok {
			v.l.warn(log.Warnings...)
			g.count = cmp.Or(v.get("first").whole(1, len(log.Jobs)), len(log.Jobs))
			g.recorded, g.untouched = log.Jobs[:g.count:g.count], true
			for _, entry := range v.entries() {
				g.untouched = g.untouched && (entry.key == "swf" || entry.key == "first" || entry.key == "name")
			}
		}
	case v.get("workflow").given():
		v.refuse("does not go with workflow, which gives the tasks", "tasks", "length", "batch", "layers", "graph")
		job, _ := trace(v.get("workflow"), traces.ReadWorkflow)
		g.graph = &job
	case v.get("graph").given():
		v.refuse("does not go with graph, which gives the tasks", "tasks", "length", "batch", "layers")
		if g.graph = readGraph(v.get("graph")); g.graph.Times != nil {
			v.refuse("does not go with times, which the scheduler always knows", "sizes")
		}
		if g.graph.Powers != nil {
			v.refuse("is already given by tasks of the graph", "power")
		}
	case v.get("layers").given():
		v.refuse("does not go with layers, which give the tasks", "tasks", "batch")
		g.length, g.layers = v.need("length").distribution(seconds), readLayers(v.get("layers"))
		g.items = g.layers.count * g.layers.width
	case v.get("length").given():
		g.length, g.batch = v.get("length").distribution(seconds), v.get("batch").whole(1, traces.MaxTasks)
		g.items = cmp.Or(v.get("tasks").whole(1, traces.MaxTasks), len(g.length.values), 1)
	default:
		v.fail("%s needs one of the keys length, graph, workflow and swf", v.key)
	}
}

// linked reports whether the group's tasks can wait for each other.
func (g *jobs) linked() bool { return g.graph != nil || g.layers.count > 1 }

// extent counts the group's tasks, before any batching, and its edges.
func (g *jobs) extent() (tasks, edges float64) {
	for i := range g.recorded {
		tasks += float64(len(g.recorded[i].Work))
	}
	n := float64(g.count)
	if g.graph != nil { // its jobs share the edges, but a simulation follows each job's
		for _, parents := range g.graph.Parents {
			edges += float64(len(parents))
		}
		return n * float64(len(g.graph.Work)), n * edges
	}
	return tasks + n*float64(g.items), n * float64(g.items-g.layers.width) * float64(g.layers.parents)
}

// build appends the group's jobs, in order of arrival.
func (g *jobs) build(all []model.Job, seed uint64) []model.Job {
	s := source{seed, "jobs " + g.name}
	every, length, power := g.every.draws(s, "every"), g.length.draws(s, "length"), g.power.draws(s, "power")
	cpus, limit := g.cpus.draws(s, "cpus"), g.limit.draws(s, "time-limit")
	share := g.sharing.draws(s)
	errors, shapes := s.stream("sizes"), s.stream("layers")
	at := g.at
	for i := range g.count {
		var job model.Job
		switch {
		case g.recorded != nil:
			job = g.recorded[i]
		case g.graph != nil:
			job = *g.graph
		default:
			job = model.Job{Origin: g.origin, Work: g.drawWork(length), Parents: g.layers.draw(shapes), CPUs: 1}
			job.Sizes = job.Work
		}
		if g.recorded == nil {
			if job.Name = g.name; g.count > 1 {
				job.Name += "-" + strconv.Itoa(i+1)
			}
		}
		job.At, at = job.At+at, at+every()
		job.CPUs, job.Requested = cmp.Or(int(cpus()), job.CPUs), cmp.Or(limit(), job.Requested)
		if g.power.given() {
			job.Powers = series(len(job.Work), func(int) float64 { return power() })
		}
		switch {
		case g.sizeError > 0:
			job.Sizes = series(len(job.Work), func(t int) float64 {
				return min(job.Work[t]*math.Exp(g.sizeError*errors.NormFloat64()), traces.MaxNumber)
			})
		case g.sizes == "exact":
			job.Sizes = job.Work
		case g.sizes == "unknown":
			job.Sizes = nil
		}
		if !g.untouched {
			g.setOptions(&job)
			share(&job)
		}
		all = append(all, job)
	}
	return all
}

func (g *jobs) setOptions(job *model.Job) {
	// A job's tasks all have the same data, so a last, smaller batch lowers that of each.
	items := max(float64(g.items)/float64(len(job.Work)), 1)
	job.Memory, job.Priority, job.MaxRunning = g.memory, g.priority, g.running
	job.Startup, job.Snapshot = g.startup, g.snapshot
	job.Input, job.TaskInput, job.Output = g.input, g.each, g.output*items
	job.TaskInput.Bytes *= items
}

// drawWork draws each item's length, so that the total does not depend on the batch.
func (g *jobs) drawWork(length func() float64) []float64 {
	batch := max(g.batch, 1)
	work := make([]float64, (g.items+batch-1)/batch)
	for task := range work {
		for range min(batch, g.items-task*batch) {
			work[task] += length()
		}
	}
	return work
}

func series(n int, of func(i int) float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = of(i)
	}
	return values
}
