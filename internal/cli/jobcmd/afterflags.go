package jobcmd

import (
	"strconv"

	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/jobfile"
)

var dependencyFlags = []string{"after", "after-each", "after-any", "after-each-any", "input-from"}

// afterFlags hold ids or, in a workflow, names.
type afterFlags struct{ success, each, end, eachEnd, inputs []string }

func (f *afterFlags) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.success, "after", nil, "start once `JOB` has succeeded (repeatable)")
	flags.StringArrayVar(&f.each, "after-each", nil, "start each task once the task of `JOB` with its index has succeeded (repeatable)")
	flags.StringArrayVar(&f.end, "after-any", nil, "start once `JOB` has ended, in any way (repeatable)")
	flags.StringArrayVar(&f.eachEnd, "after-each-any", nil, "start each task once the task of `JOB` with its index has ended, in any way (repeatable)")
	flags.StringArrayVar(&f.inputs, "input-from", nil, "put the outputs of `JOB` into each task's sandbox; implies --after, or goes with --after-each (repeatable)")
}

func (f *afterFlags) dependencies() (all []client.Dependency) {
	position := map[client.Dependency]int{}
	add := func(job string, wait client.Wait) *client.Dependency {
		d := dependency(job, wait)
		if _, given := position[d]; !given {
			position[d], all = len(all), append(all, d)
		}
		return &all[position[d]]
	}
	for _, job := range f.success {
		add(job, client.WaitSuccess)
	}
	for _, job := range f.each {
		add(job, client.WaitEach)
	}
	for _, job := range f.end {
		add(job, client.WaitEnd)
	}
	for _, job := range f.eachEnd {
		add(job, client.WaitEachEnd)
	}
	for _, job := range f.inputs {
		wait := client.WaitSuccess
		if _, each := position[dependency(job, client.WaitEach)]; each {
			wait = client.WaitEach
		} else if _, end := position[dependency(job, client.WaitEnd)]; end {
			wait = client.WaitEnd // which is refused: to wait for success instead would undo --after-any
		} else if _, end := position[dependency(job, client.WaitEachEnd)]; end {
			wait = client.WaitEachEnd
		}
		add(job, wait).Outputs = true
	}
	return all
}

func dependency(job string, wait client.Wait) client.Dependency {
	if !jobfile.IsID(job) {
		return client.Dependency{Name: job, For: wait}
	}
	id, _ := strconv.ParseInt(job, 10, 64)
	return client.Dependency{Job: id, For: wait}
}
