package scenario

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/lab/model"
	"sheaf/internal/lab/traces"
)

// readGraph reads a job whose tasks are written out.
func readGraph(v value) *model.Job {
	tasks := v.list("a task")
	job := &model.Job{Origin: v.origin(), CPUs: 1, Work: make([]float64, len(tasks))}
	job.Sizes = job.Work
	names, index := make([]string, len(tasks)), map[string]int{}
	for i, task := range tasks {
		task.allow("name", "length", "times", "power", "after")
		names[i] = task.need("name").text()
		if first, twice := index[names[i]]; twice {
			task.fail("the task on line %d is also named %q", tasks[first].node.Line, names[i])
		}
		index[names[i]] = i
		if tasks[0].get("times").given() {
			task.refuse("does not go with times, which every task needs if one has them", "length")
			times := readTimes(task.need("times"), job.Times)
			job.Times, job.Work[i] = append(job.Times, times), slices.Min(times)
		} else {
			task.refuse("needs the graph's first task, and every other, to have times too", "times")
			job.Work[i] = task.need("length").in(seconds)
		}
		if power := task.get("power"); power.given() {
			if job.Powers == nil {
				job.Powers = make([]float64, len(tasks))
			}
			job.Powers[i] = power.in(plain)
		}
	}
	for _, task := range tasks {
		job.Parents = append(job.Parents, readAfter(task.get("after"), index))
	}
	if task, err := traces.CheckAcyclic(job.Parents, names); err != nil {
		tasks[task].fail("%w", err)
	}
	return job
}

// readTimes returns at least one time.
func readTimes(v value, earlier [][]float64) (times []float64) {
	for _, item := range v.list("an item of times") {
		times = append(times, item.in(seconds))
	}
	if times == nil {
		return []float64{0}
	} else if earlier != nil && len(times) != len(earlier[0]) {
		v.fail("the number of times is %d here and %d in the first task, and each task needs one for each worker", len(times), len(earlier[0]))
	}
	return times
}

// readAfter reads a name, a list of names, or a map from names to the data that they send.
func readAfter(v value, index map[string]int) (edges []model.Edge) {
	seen := map[int]bool{}
	add := func(at value, name string, bytes float64) {
		if parent, ok := index[name]; !ok {
			at.fail("after names %q, which is not a task of the graph", name)
		} else if !seen[parent] {
			edges, seen[parent] = append(edges, model.Edge{Parent: parent, Bytes: bytes}), true
		}
	}
	switch {
	case v.is(yaml.MappingNode):
		for _, entry := range v.entries() {
			add(entry, entry.key, entry.in(size))
		}
	case v.is(yaml.SequenceNode):
		for _, node := range v.node.Content {
			item := value{v.l, "an item of after", node}
			add(item, item.text(), 0)
		}
	case v.given():
		add(v, v.text(), 0)
	}
	return edges
}

// layers is a random graph, in which each task waits for some of the layer before its own.
type layers struct {
	count, width, parents int
	data                  float64
}

func readLayers(v value) layers {
	v.allow("count", "width", "parents", "data")
	l := layers{count: v.need("count").whole(1, traces.MaxTasks), width: v.need("width").whole(1, traces.MaxTasks)}
	l.parents, l.data = cmp.Or(v.get("parents").whole(1, l.width), 1), v.get("data").in(size)
	v.l.random = v.l.random || l.count > 1 && l.parents < l.width
	return l
}

// draw returns nil if there are no layers.
func (l layers) draw(r *rand.Rand) [][]model.Edge {
	if l.count == 0 {
		return nil
	}
	parents := make([][]model.Edge, l.count*l.width)
	edges := make([]model.Edge, (len(parents)-l.width)*l.parents)
	order := r.Perm(l.width)
	for task := l.width; task < len(parents); task++ {
		parents[task], edges = edges[:l.parents:l.parents], edges[l.parents:]
		for i := range l.parents { // the beginning of a shuffle
			j := i + r.IntN(l.width-i)
			order[i], order[j] = order[j], order[i]
			parents[task][i] = model.Edge{Parent: (task/l.width-1)*l.width + order[i], Bytes: l.data}
		}
		slices.SortFunc(parents[task], func(a, b model.Edge) int { return a.Parent - b.Parent })
	}
	return parents
}
