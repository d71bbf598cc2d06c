package request

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sheaf/client"
	"sheaf/internal/layout"
)

// Grid is a Sheaf grid as one command sees it: each list is asked for at most once, and only if it is needed.
type Grid struct {
	Client *client.Client
	// Me is the caller's name there.
	Me func() (string, error)
	// Jobs are those that have not ended, and Workers those that have been let in.
	Jobs      func() ([]client.Job, error)
	Workers   func() ([]client.Worker, error)
	Queues    func() ([]client.Queue, error)
	Resources func() ([]client.Resource, error)
}

// NewGrid asks nothing yet.
func NewGrid(ctx context.Context, c *client.Client) *Grid {
	return &Grid{
		Client: c,
		Me: sync.OnceValues(func() (string, error) {
			me, err := c.Whoami(ctx)
			if err != nil {
				return "", err
			}
			return me.Name, nil
		}),
		Jobs: sync.OnceValues(func() ([]client.Job, error) { return c.Jobs(ctx, client.JobsOptions{}) }),
		Workers: sync.OnceValues(func() ([]client.Worker, error) {
			workers, err := c.Workers(ctx)
			return slices.DeleteFunc(workers, func(w client.Worker) bool { return w.State == "pending" || w.State == "revoked" }), err
		}),
		Queues:    sync.OnceValues(func() ([]client.Queue, error) { return c.Queues(ctx) }),
		Resources: sync.OnceValues(func() ([]client.Resource, error) { return c.Resources(ctx) }),
	}
}

// Unknown reports whether an error says that there is no such job.
func Unknown(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Code == client.CodeNotFound
}

// withTasks matches an id as qsub -terse prints it for an array, which scripts pass on.
var withTasks = regexp.MustCompile(`^(\d+)\.\d[\d:-]*$`)

// Find returns the job of an id, even if it has ended, or the caller's unfinished jobs that a name or
// a pattern matches. There may be none.
func (g *Grid) Find(ctx context.Context, word string) ([]client.Job, error) {
	if id, err := strconv.ParseUint(withTasks.ReplaceAllString(word, "$1"), 10, 63); err == nil {
		job, err := g.Client.Job(ctx, int64(id))
		if Unknown(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return []client.Job{*job}, nil
	}
	me, err := g.Me()
	if err != nil {
		return nil, err
	}
	jobs, err := g.Jobs()
	matches := Matcher(word)
	return slices.DeleteFunc(slices.Clone(jobs), func(job client.Job) bool { return job.User != me || !matches(NameOf(&job)) }), err
}

// NameOf is a job's name as Grid Engine would have it.
func NameOf(job *client.Job) string {
	if job.Name != "" {
		return Printable(job.Name)
	}
	r, _ := Of(job)
	return r.Name
}

// QueueName is what Grid Engine's clients call one of Sheaf's queues.
func QueueName(queue string) string {
	if queue == "" || queue == layout.DefaultQueue {
		return "all.q"
	}
	return queue
}

// QueueMatcher tells the queues that a pattern names, with or without the customary ".q".
func QueueMatcher(pattern string) func(queue string) bool {
	matches := Matcher(pattern)
	return func(queue string) bool {
		name := QueueName(queue)
		return matches(name) || !strings.HasSuffix(name, ".q") && matches(name+".q")
	}
}

// architectures has Grid Engine's names of Go's platforms, the present one first.
var architectures = []struct {
	platform string
	names    []string
}{
	{"linux/amd64", []string{"lx-amd64", "lx24-amd64", "lx26-amd64", "linux-x64"}},
	{"linux/arm64", []string{"lx-arm64"}},
	{"linux/386", []string{"lx-x86", "lx24-x86", "lx26-x86"}},
	{"linux/ppc64le", []string{"lx-ppc64le"}},
	{"linux/riscv64", []string{"lx-riscv64"}},
	{"darwin/amd64", []string{"darwin-x64"}},
	{"darwin/arm64", []string{"darwin-arm64"}},
}

// Architecture is Grid Engine's name of a worker's.
func Architecture(w *client.Worker) string {
	for _, a := range architectures {
		if a.platform == w.OS+"/"+w.Arch {
			return a.names[0]
		}
	}
	return w.OS + "-" + w.Arch
}
