package compare

import (
	"cmp"
	"fmt"
	"slices"

	"sheaf/internal/lab/sim"
)

// User is what came of an entry for one user. Its figures are those of sim.User.
type User struct {
	Name    string   `json:"user"`
	Jobs    int      `json:"jobs"`
	Tasks   int      `json:"tasks"`
	CPUTime Estimate `json:"cpu_time"`
	Share   float64  `json:"share"`
	// Got is over the seeds that have it, and nil if none has.
	Got                 *Estimate `json:"got"`
	MeanWait            Estimate  `json:"mean_wait"`
	MaxWait             Estimate  `json:"max_wait"`
	MeanBoundedSlowdown Estimate  `json:"mean_bounded_slowdown"`
	Deadlines           int       `json:"deadlines"`
	Missed              Estimate  `json:"missed_deadlines"`
}

// summariseUsers relies on every seed having the same users, with the same numbers of jobs.
func summariseUsers(results []*sim.Result) (users []User) {
	for i, first := range results[0].Users {
		of := func(figure func(*sim.User) float64) Estimate {
			samples := make([]float64, len(results))
			for seed, r := range results {
				samples[seed] = figure(&r.Users[i])
			}
			return estimate(samples)
		}
		u := User{
			Name: first.Name, Jobs: first.Jobs, Tasks: first.Tasks, Share: first.Share, Deadlines: first.Deadlines,
			CPUTime:             of(func(u *sim.User) float64 { return u.CPUTime }),
			MeanWait:            of(func(u *sim.User) float64 { return u.MeanWait }),
			MaxWait:             of(func(u *sim.User) float64 { return u.MaxWait }),
			MeanBoundedSlowdown: of(func(u *sim.User) float64 { return u.MeanBoundedSlowdown }),
			Missed:              of(func(u *sim.User) float64 { return float64(u.Missed) }),
		}
		var parts []float64
		for _, r := range results {
			if got := r.Users[i].Got; got != nil {
				parts = append(parts, *got)
			}
		}
		if parts != nil {
			u.Got = new(estimate(parts))
		}
		users = append(users, u)
	}
	return users
}

// MaxUsers is how many of a row's users a table shows.
const MaxUsers = 10

// Heaviest returns by name the MaxUsers users of a row who had the most CPU time.
func (r Row) Heaviest() []User {
	users := slices.SortedStableFunc(slices.Values(r.Users), func(a, b User) int { return cmp.Compare(b.CPUTime.Mean, a.CPUTime.Mean) })
	return slices.SortedFunc(slices.Values(users[:min(len(users), MaxUsers)]), func(a, b User) int { return cmp.Compare(a.Name, b.Name) })
}

// UserColumn is one figure in a table of users.
type UserColumn struct {
	Title, Help string
	Value       func(User) string
}

// UserColumns lists the figures that some user of the rows has, or none if they have no users.
func UserColumns(rows ...Row) []UserColumn {
	var users []User
	for _, row := range rows {
		users = append(users, row.Users...)
	}
	if users == nil {
		return nil
	}
	columns := []UserColumn{{"CPU time", "How long the user's tasks held slots, waste included.",
		func(u User) string { return u.CPUTime.duration(minute) }}}
	if slices.ContainsFunc(users, func(u User) bool { return u.Got != nil }) {
		columns = append(columns,
			UserColumn{"share", "The user's part of all the users' shares.", func(u User) string { return part(&Estimate{Mean: u.Share}) }},
			UserColumn{"got", "The user's part of the CPU time while every user had a task waiting.", func(u User) string { return part(u.Got) }})
	}
	columns = append(columns,
		UserColumn{"mean wait", "From when a task could run until it first started.", func(u User) string { return u.MeanWait.duration(minute) }},
		UserColumn{"max wait", "The longest wait of any of the user's tasks.", func(u User) string { return u.MaxWait.duration(minute) }},
		UserColumn{"slowdown", "The mean bounded slowdown of the user's tasks.", func(u User) string { return u.MeanBoundedSlowdown.Number() }})
	if slices.ContainsFunc(users, func(u User) bool { return u.Deadlines > 0 }) {
		columns = append(columns, UserColumn{"missed", "The jobs that ended after their deadline, of those that had one.", missed})
	}
	return columns
}

func part(e *Estimate) string {
	switch {
	case e == nil:
		return absent
	case e.spread() < 0.0005:
		return fmt.Sprintf("%.1f%%", 100*e.Mean)
	}
	return fmt.Sprintf("%.1f%% ±%.1f%%", 100*e.Mean, 100*e.spread())
}

func missed(u User) string {
	if u.Deadlines == 0 {
		return absent
	}
	return fmt.Sprintf("%s of %d", Significant(u.Missed.Mean, 3), u.Deadlines)
}
