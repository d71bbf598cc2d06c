package build

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// Draft is a job on its way to being accepted, with the others of its workflow.
type Draft struct {
	Request  *client.JobSpec
	Job      *spec.Job
	Warnings []string
	// Done has the tasks that it takes over from an earlier run.
	Done  *roaring.Bitmap
	Hints core.Hints
	// Parents has, for each of the job's dependencies, the draft that it is on, or nil for an earlier job.
	// [Draft.Resolve] sets it.
	Parents []*Draft
	// Profile is set by [LineUp].
	Profile *core.Profile
	ID      int64
}

// Resolve finds and checks what a job waits for. Earlier returns a job that its submitter may wait for, or else nil.
func (d *Draft) Resolve(all []*Draft, earlier func(id int64) (*spec.Job, error)) (err error) {
	givers := map[string]string{}
	for i, asked := range d.Request.After {
		var on *spec.Job
		var parent *Draft
		name := fmt.Sprint("job ", asked.Job)
		if asked.Job == 0 {
			named := func(other *Draft) bool { return other.Request.Name == asked.Name && asked.Name != "" }
			at := slices.IndexFunc(all, named)
			if at < 0 || slices.ContainsFunc(all[at+1:], named) {
				return fmt.Errorf("it waits for %q, and the workflow needs exactly one job of that name", asked.Name)
			}
			parent, on, name = all[at], all[at].Job, asked.Name
		} else if on, err = earlier(asked.Job); err != nil {
			return err
		} else if on == nil {
			return fmt.Errorf("there is no job %d to wait for; `sheaf status` lists the jobs", asked.Job)
		}
		if err := d.Job.After[i].Check(d.Job, on, name); err != nil {
			return err
		}
		d.Parents = append(d.Parents, parent)
		d.remarkOn(d.Job.After[i], on, name, givers)
	}
	return nil
}

// remarkOn warns of a dependency that is allowed, and is most likely a mistake. Givers has, for each
// output that the job takes so far, the name of the job that gives it.
func (d *Draft) remarkOn(after spec.Dependency, on *spec.Job, name string, givers map[string]string) {
	if after.For.ByTask() && len(d.Job.Sources) == 0 && on.Sources.Count() > 1 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("this job waits task by task, but has one task where %s has %d: for one after each of them, "+
			"give it the same --range, --each, --table or --param", name, on.Sources.Count()))
	}
	if !after.Outputs {
		return
	}
	sources := sha256.Sum256(codec.Marshal(on.Sources))
	for _, output := range on.Run.Outputs {
		place := string(codec.Marshal([]any{after.For, output, sources[:]}))
		if other := givers[place]; other != "" && other != name {
			d.Warnings = append(d.Warnings, fmt.Sprintf("--input-from: %s and %s have the same --output, and a file that both deliver will fail this job", other, name))
			return
		}
		givers[place] = name
	}
}

// sortDrafts puts each job after those that it waits for, and otherwise the highest rank first.
func sortDrafts(drafts []*Draft, rank func(*Draft) float64) (line []*Draft, err error) {
	left, placed := slices.Clone(drafts), map[*Draft]bool{nil: true}
	slices.SortStableFunc(left, func(a, b *Draft) int { return cmp.Compare(rank(b), rank(a)) })
	waits := func(parent *Draft) bool { return !placed[parent] }
	for len(left) > 0 {
		i := slices.IndexFunc(left, func(d *Draft) bool { return !slices.ContainsFunc(d.Parents, waits) })
		if i >= 0 {
			placed[left[i]], line = true, append(line, left[i])
			left = slices.Delete(left, i, i+1)
			continue
		}
		var names []string
		d := left[0]
		for ; !slices.Contains(names, d.Request.Name); d = d.Parents[slices.IndexFunc(d.Parents, waits)] {
			names = append(names, d.Request.Name)
		}
		names = append(names, d.Request.Name)
		cycle := names[slices.Index(names, d.Request.Name):]
		return nil, &client.Error{
			Code: client.CodeInvalid, Job: d.Request.Name, Message: "the jobs wait for each other in a cycle: " + strings.Join(cycle, " waits for "),
		}
	}
	return line, nil
}

// LineUp puts a workflow's jobs in the order of service, and gives each its profile. The first job's
// policy ranks them as if each were one task, of the size of its largest.
func LineUp(drafts []*Draft, rules core.Config) ([]*Draft, error) {
	line, err := sortDrafts(drafts, func(*Draft) float64 { return 0 })
	if err != nil {
		return nil, err
	}
	places, graph := map[*Draft]int{}, policy.Workload{Parents: make([][]policy.Parent, len(line))}
	for i, d := range line {
		places[d] = i
		graph.Sizes, graph.Powers = append(graph.Sizes, largest(d.Hints.Sizes, 1)), append(graph.Powers, largest(d.Hints.Powers, policy.Medium))
		for _, parent := range d.Parents {
			if parent != nil {
				graph.Parents[i] = append(graph.Parents[i], policy.Parent{Task: places[parent]})
			}
		}
	}
	for _, d := range slices.Backward(line) {
		for i, parent := range d.Parents {
			if parent != nil && d.Job.After[i].For == spec.ForEach {
				Follow(&parent.Hints, parent.Job, &d.Hints, d.Job)
			}
		}
		d.Profile = rules.Prepare(d.Job, d.Hints)
	}
	if ranking := rules.Ranking(drafts[0].Job.Policy); ranking != nil && len(line) > 1 {
		if ranks := ranking.Rank(graph); len(ranks) == len(line) {
			return sortDrafts(drafts, func(d *Draft) float64 { return ranks[places[d]] })
		}
	}
	return line, nil
}

func largest[T cmp.Ordered](values []T, otherwise T) T {
	if len(values) == 0 {
		return otherwise
	}
	return slices.Max(values)
}

// SameRequest reports whether a stored job, which may be nil, was submitted as another is now.
func SameRequest(stored, job *spec.Job) bool {
	if stored == nil {
		return false
	}
	then := *stored
	then.Run.Upstream, then.Run.Bulk, then.Fault = "", job.Run.Bulk, ""
	then.Run.Signature = job.Run.Signature // the authority need not sign twice alike
	if then.Spent {
		then.Run.Script, then.Run.Env, then.Spent = job.Run.Script, job.Run.Env, false
	}
	if then.Run.Resident {
		then.Sources = job.Sources
	}
	return sameEncoding(&then, job)
}
