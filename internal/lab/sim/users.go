package sim

import (
	"maps"
	"slices"
	"time"
)

// users measures what each user gets. It counts for itself, so that it can be held against the core.
type users struct {
	run *run
	// named is nil in a run without users or deadlines.
	named map[string]*user
	// waiting counts the users who have a task that waits, and contested the seconds for which all have had one.
	waiting   int
	contested float64
}

// user has sums in the place of its means, until the run is over.
type user struct {
	User
	waiting int
	// held is the CPUs of its attempts since a moment, at which contested was mark. Won is its CPU time in those seconds.
	held      int
	since     time.Duration
	mark, won float64
}

// account follows which of a job's tasks wait.
type account struct {
	user *user
	left int
	// busy counts what keeps each task from waiting: its attempts, its unfinished parents, and its own end.
	busy     []int32
	children [][]int32
}

func (s *users) begin(r *run) {
	s.run, s.named = r, map[string]*user{}
	deadlines := false
	for i := range r.world.Jobs {
		j := &r.world.Jobs[i]
		name := r.userOf(j)
		if s.named[name] == nil {
			s.named[name] = &user{User: User{Name: name}}
		}
		u := s.named[name]
		if u.Jobs, u.Tasks = u.Jobs+1, u.Tasks+len(j.Work); j.Deadline > 0 {
			u.Deadlines, deadlines = u.Deadlines+1, true
		}
	}
	if len(s.named) == 1 && s.named[anonymous] != nil && !deadlines {
		s.named = nil
	}
}

func (s *users) advance(seconds float64) {
	if s.waiting > 1 && s.waiting == len(s.named) {
		s.contested += seconds
	}
}

func (s *users) wait(u *user, tasks int) {
	s.waiting += min(u.waiting+tasks, 1) - min(u.waiting, 1)
	u.waiting += tasks
}

// occupy changes what keeps a task from waiting.
func (s *users) occupy(a *account, task int, change int32) {
	before := a.busy[task]
	a.busy[task] += change
	s.wait(a.user, int(min(before, 1)-min(a.busy[task], 1)))
}

func (s *users) hold(u *user, cpus int) {
	u.CPUTime += float64(u.held) * (s.run.now - u.since).Seconds()
	u.won += float64(u.held) * (s.contested - u.mark)
	u.held, u.since, u.mark = u.held+cpus, s.run.now, s.contested
}

func (s *users) submitted(j *job, name string) {
	if s.named == nil {
		return
	}
	a := &account{user: s.named[name], left: len(j.Work), busy: make([]int32, len(j.Work)), children: make([][]int32, len(j.Parents))}
	j.account = a
	s.wait(a.user, len(j.Work))
	for task, edges := range j.Parents {
		for _, edge := range edges {
			a.children[edge.Parent] = append(a.children[edge.Parent], int32(task))
			s.occupy(a, task, 1)
		}
	}
}

func (s *users) started(a *attempt) {
	if account := a.job.account; account != nil {
		s.hold(account.user, a.job.CPUs)
		s.occupy(account, a.task, 1)
	}
}

func (s *users) ended(a *attempt, accepted bool) {
	if account := a.job.account; account != nil {
		if s.hold(account.user, -a.job.CPUs); !accepted {
			s.occupy(account, a.task, -1)
		}
	}
}

// finished counts the attempt whose result was accepted.
func (s *users) finished(a *attempt, wait, slowdown float64) {
	j, account := a.job, a.job.account
	if account == nil {
		return
	}
	u := account.user
	u.MeanWait, u.MaxWait, u.MeanBoundedSlowdown = u.MeanWait+wait, max(u.MaxWait, wait), u.MeanBoundedSlowdown+slowdown
	if j.Parents != nil {
		for _, child := range account.children[a.task] {
			s.occupy(account, int(child), -1)
		}
	}
	if account.left--; account.left == 0 && j.Deadline > 0 && s.run.now > span(j.At+j.Deadline) {
		u.Missed++
	}
}

// result is for a run in which no attempt is left.
func (s *users) result() (all []User, contested float64) {
	names := slices.Sorted(maps.Keys(s.named))
	var shares, won float64
	for _, name := range names {
		shares, won = shares+s.run.config.Layout.User(name).Shares, won+s.named[name].won
	}
	for _, name := range names {
		u, tasks := s.named[name].User, float64(s.named[name].Tasks)
		u.Share, u.MeanWait, u.MeanBoundedSlowdown = s.run.config.Layout.User(name).Shares/shares, u.MeanWait/tasks, u.MeanBoundedSlowdown/tasks
		if won > 0 {
			u.Got = new(s.named[name].won / won)
		}
		all = append(all, u)
	}
	return all, s.contested
}
