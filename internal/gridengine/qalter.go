package gridengine

import (
	"slices"
	"strings"

	"sheaf/internal/gridengine/request"
)

const qalterUsage = `[options] JOB...
  -N, -A, -P, -p, -dl, -tc, -v, -notify, -o, -e, -j     as for qsub
  -l, -q, -pe, -hold_jid, -hold_jid_ad                  likewise, in place of what the job had
  -h u, -h U                                            hold; release
` + jobsUsage + `
Tasks that are running go on as they began.`

// altered has what each option changes, in Grid Engine's words.
var altered = map[string]string{
	"-A": "account", "-N": "job name", "-P": "project", "-dl": "deadline time", "-e": "stderr path list", "-hold_jid": "job id hold list",
	"-hold_jid_ad": "job id array hold list", "-j": "output merge behaviour", "-l": "hard resource list", "-notify": "notify behaviour",
	"-o": "stdout path list", "-pe": "parallel environment", "-q": "hard queue list", "-tc": "task concurrency", "-v": "environment",
}

func (c *call) qalter(args []string) error {
	hold, users := "", []string(nil)
	if i := slices.Index(args, "-h"); i >= 0 && i+1 < len(args) {
		hold = args[i+1]
		args = slices.Delete(args, i, i+2)
	}
	if i := slices.Index(args, "-u"); i >= 0 && i+1 < len(args) {
		users = slices.Clone(args[i : i+2])
		args = slices.Delete(args, i, i+2)
	}
	given, jobs, err := request.Split(args)
	if err == nil {
		err = request.New(c.origin).Apply(given)
	}
	i := slices.IndexFunc(given, func(o request.Option) bool { return !slices.Contains(request.Alterable, o.Name) })
	switch {
	case err != nil:
		return err
	case i >= 0:
		return request.Rejected("qalter: %s cannot be changed: `qalter -help` lists what can", given[i].Name)
	case !slices.Contains([]string{"", "u", "U", "n"}, hold):
		return c.misuse("-h %s is not supported: a job has only the user's hold, u and U", hold)
	case len(given) == 0 && hold == "":
		return c.misuse("ERROR! no option argument")
	}
	return c.forEach(append(jobs, users...), actor{missing: denied, status: 1, act: func(t *target) error {
		if err := c.alter(t, given); err != nil || hold == "" {
			return err
		}
		return c.setHold(t, hold == "u")
	}})
}

func (c *call) alter(t *target, given []request.Option) error {
	if len(given) == 0 {
		return nil
	} else if t.tasks != nil {
		return request.Rejected("only the hold of single tasks can change")
	}
	alteration, err := request.Alter(c.ctx, c.grid, &t.Job, c.origin, given)
	if err == nil {
		_, err = c.grid.Client.Alter(c.ctx, t.ID, alteration)
	}
	strength := "hard"
	for _, o := range given {
		switch {
		case err != nil:
		case o.Name == "-hard" || o.Name == "-soft":
			strength = o.Name[1:]
		case o.Name == "-p":
			t.say("%s@%s sets scheduling priority of job %d to %s", c.origin.User, c.origin.Host, t.ID, o.Args[0])
		default:
			t.say("modified %s of job %d", strings.Replace(altered[o.Name], "hard", strength, 1), t.ID)
		}
	}
	return err
}
