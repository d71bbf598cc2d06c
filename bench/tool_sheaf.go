//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"sheaf/client"
)

// sheafPool is a grid with every default on. Batches go through the command, and single tasks through the API.
type sheafPool struct {
	*site
	api   *client.Client
	flags []string
}

func startSheaf(s *site, repeatable bool) (pool, error) {
	p := &sheafPool{site: s}
	if repeatable {
		p.flags = []string{"--replicate", "on"}
	}
	s.env = []string{"SHEAF_HOME=" + s.dir + "/home"}
	if err := s.launchScheduler("sheaf", "server", "start", "--listen", head+":7433"); err != nil {
		return nil, err
	}
	var join string
	if err := s.until(func() bool { join, _ = s.output("sheaf", "token", "worker"); return join != "" }); err != nil {
		return nil, err
	}
	if err := s.launchWorkers("sheaf", "worker", "start", "--join", join, "--slots", strconv.Itoa(s.slots), "--shared", s.dir, "--allow-root"); err != nil {
		return nil, err
	}
	login, err := s.output("sheaf", "token", "owner")
	if err != nil {
		return nil, err
	} else if p.api, err = client.New(login); err != nil {
		return nil, err
	}
	context.AfterFunc(s.ctx, p.api.Close)
	return p, s.untilCounted(s.nodes, `"state":"ready"`, "sheaf", "worker", "list", "--json")
}

func (p *sheafPool) batch(verb string, tasks int, command []string) error {
	_, err := p.output(slices.Concat([]string{"sheaf", verb, "--range", fmt.Sprint("1-", tasks)}, p.flags, []string{"--"}, command)...)
	return err
}

func (p *sheafPool) run(tasks int, command ...string) error { return p.batch("run", tasks, command) }

func (p *sheafPool) queue(tasks int, command ...string) error {
	return p.batch("submit", tasks, command)
}

// one makes each job a new one, since a worker checks the signature of a repeat only once.
func (p *sheafPool) one(command ...string) error {
	job, err := p.api.Submit(p.ctx, client.JobSpec{Command: client.Texts(command...), Dir: client.Text(p.dir), Env: client.Texts("NONCE=" + rand.Text())})
	if err != nil {
		return err
	} else if job, err = p.api.Wait(p.ctx, job.ID); err == nil && job.State != client.Succeeded {
		err = fmt.Errorf("job %d has %s", job.ID, job.State)
	}
	return err
}
