package jobgraph

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sheaf/client"
)

// The states that people are shown beside those of the API.
const (
	Stranded  client.State = "stranded"
	Suspended client.State = "suspended"
)

// State is a job's as people are shown it.
func State(job *client.Job) client.State {
	if job.Suspended > 0 && job.Suspended == job.Tasks.Running {
		return Suspended
	} else if job.State == client.Failed && job.Stranded == job.Tasks.Failed {
		return Stranded
	}
	return job.State
}

// Plain undoes State.
func Plain(state client.State) client.State {
	return cmp.Or(map[client.State]client.State{Stranded: client.Failed, Suspended: client.Running}[state], state)
}

// Around asks for a job and up to so many that are connected to it, the nearest first, and reports
// whether those are all.
func Around(ctx context.Context, c *client.Client, id int64, most int) (g Graph, whole bool, _ error) {
	seen, queue := map[int64]bool{id: true}, []int64{id}
	awaited := map[int64]bool{}
	for ; len(queue) > 0 && len(g) < most; queue = queue[1:] {
		job, err := c.Job(ctx, queue[0])
		if refusal, _ := errors.AsType[*client.Error](err); refusal != nil && refusal.Code == client.CodeNotFound && len(g) > 0 {
			if awaited[queue[0]] { // it has been forgotten, and any other is another user's
				g = append(g, Node{ID: queue[0]})
			}
			continue
		} else if err != nil {
			return nil, false, err
		}
		g = append(g, Node{ID: job.ID, Name: job.Name, State: State(job), Tasks: job.Tasks.Total, After: job.After})
		neighbours := slices.Clone(job.Dependents)
		for _, d := range job.After {
			neighbours, awaited[d.Job] = append(neighbours, d.Job), true
		}
		for _, next := range neighbours {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	// A job can only wait for an earlier one.
	slices.SortFunc(g, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	return g, len(queue) == 0, nil
}
