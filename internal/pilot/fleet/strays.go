package fleet

import (
	"cmp"
	"slices"
	"strings"
)

// This file finds the jobs that have outlived their pilots.

// strays returns the jobs to cancel. An id alone counts only while a pilot lingers, since ids may be used again.
func (f *Fleet) strays(o Observation) (strays []Job) {
	for _, job := range o.Jobs {
		if job.Ended || slices.ContainsFunc(f.Pilots, job.is) {
			continue
		}
		i := slices.IndexFunc(f.Ended, func(p Pilot) bool { return job.is(p) && (job.Name != "" || p.Lingers) })
		if i >= 0 { // a listing may have only one of the two
			job.ID, job.Name = cmp.Or(job.ID, f.Ended[i].ID), f.Ended[i].Name
		}
		if strings.HasPrefix(job.Name, f.Prefix) && !slices.Contains(strays, job) {
			strays = append(strays, job)
		}
	}
	for i := range f.Ended {
		switch p := &f.Ended[i]; {
		case !p.Lingers:
		case slices.ContainsFunc(strays, func(j Job) bool { return j.is(*p) }):
			p.misses = 0
		case o.Listed || o.Unlistable:
			p.misses++
			if p.Lingers = p.misses < maxMisses; o.Unlistable {
				strays = append(strays, Job{ID: p.ID, Name: p.Name})
			}
		}
	}
	return strays
}

// Cancelled says that the batch system has agreed to end a job.
func (f *Fleet) Cancelled(job Job) {
	if i := slices.IndexFunc(f.Ended, job.is); i >= 0 {
		f.Ended[i].Lingers = false
	}
}

// Held is how many jobs the batch system may have for the fleet.
func (f *Fleet) Held() int {
	n := len(f.Pilots)
	for _, p := range f.Ended {
		if p.Lingers {
			n++
		}
	}
	return n
}
