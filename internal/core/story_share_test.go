package core

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"sheaf/internal/config"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// configure takes a configuration file that is written on one line.
func (s *story) configure(text string) {
	file, err := config.Parse("the story", []byte(text), policy.Builtin())
	s.must(err)
	next, err := Configure(file.Policies, "", file.Order)
	s.must(err)
	next.Layout = file.Layout
	s.core.Reconfigure(next)
}

// admit gives a job what a story says of its owner, its queues and what is counted.
func (s *story) admit(job *spec.Job, o options) error {
	job.Owner, job.Nodes, job.GPUShare = o["user"], o.number("nodes", 0), o.number("share", 0)
	if o["queue"] != "" {
		job.Queues = strings.Split(o["queue"], ",")
	}
	if o["deadline"] != "" {
		job.Deadline = s.time().Wall + (time.Duration(o.number("deadline", 0)) * time.Second).Microseconds()
	}
	for _, name := range []string{"fpga", "licence"} {
		if n := o.number(name, 0); n > 0 {
			job.Resources = append(job.Resources, spec.Amount{Name: name, Count: n})
		}
	}
	note, err := s.core.config.Layout.Admit(job)
	if note != "" {
		s.say("%s", note)
	}
	return err
}

func (s *story) showShares() {
	for _, v := range s.core.Shares() {
		s.say("%s holds %d, is due %.1f, and has used %.0f s", v.User, v.Held, v.Due, v.Used)
	}
}

// place is what an assignment says beyond its task and its worker.
func (s *story) place(a *attempt) (text string) {
	if a.Leader != 0 {
		text += "(member)"
	}
	if a.GPU != 0 {
		text += fmt.Sprintf("(on the GPU of %s)", cmp.Or(s.names[a.GPU], "another"))
	}
	if a.Queue != "" {
		text += "@" + a.Queue
	}
	return text
}
