package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"sheaf/policy"
)

// Outlook says whether the present workers could run a job.
type Outlook struct {
	// Obstacle is why none could, or empty if one could.
	Obstacle string
	// Lasting is set if only another worker would remove the obstacle.
	Lasting bool
	// Unshared names the workers that lack nothing but the job's directory.
	Unshared []string
}

// Outlook examines an unfinished job against every connected worker.
func (c *Core) Outlook(id int64) Outlook {
	j := c.job(id)
	if j == nil || j.class == nil {
		return Outlook{}
	}
	var outlook Outlook
	var obstacles []obstacle
	var most policy.Resources
	counts, fit := map[obstacle]int{}, 0
	for _, w := range c.workers {
		if !w.Connected {
			continue
		}
		o, has := obstacle{}, w.Machine.Capacity
		switch {
		case j.class.score(w) == unfit:
			o = j.class.obstacle(w)
		case w.Restriction.Drain != 0:
			o.kind = drained
		case !w.trusted():
			o.kind = quarantined
		case w.owner != "":
			o.kind = owned
		case c.lacksTime(j, w):
			o.kind = littleTime
		default:
			fit++
			continue
		}
		if counts[o]++; counts[o] == 1 {
			obstacles = append(obstacles, o)
		}
		if o.kind == noDirectory {
			outlook.Unshared = append(outlook.Unshared, w.Name)
		}
		most = policy.Resources{CPUs: max(most.CPUs, has.CPUs), Memory: max(most.Memory, has.Memory), GPUs: max(most.GPUs, has.GPUs)}
	}
	fits := fit >= max(j.Spec.Nodes, 1)
	if waiting := j.Ready.AndCardinality(&j.wary); fits && waiting > 0 && len(j.live) == 0 && !c.hasWitness(j, nil, 0) {
		outlook.Obstacle = fmt.Sprintf("%s failed, and can be tried again only on workers that are busy; `sheaf tasks %d` shows the errors",
			english.Plural(int(waiting), "task has", "tasks have"), j.ID)
	}
	if fits {
		bulky, _ := c.explainBulky(j)
		outlook.Obstacle = cmp.Or(outlook.Obstacle, c.explainReserved(j), bulky)
		return outlook
	}
	outlook.Lasting = !slices.ContainsFunc(obstacles, func(o obstacle) bool {
		return o.kind == owned || o.kind == quarantined || o.kind == fullDisk || o.kind == crowdedCache || o.kind == failsCondition && j.class.require[o.condition].Varies
	})
	causes := make([]string, len(obstacles))
	for i, o := range obstacles {
		causes[i] = j.class.explain(o, most)
		if len(obstacles) > 1 || fit > 0 {
			causes[i] += fmt.Sprintf(" (rules out %d)", counts[o])
		}
	}
	if fit > 0 {
		causes = slices.Insert(causes, 0, fmt.Sprintf("a task needs %d workers, and only %d can run it", j.Spec.Nodes, fit))
	}
	if outlook.Obstacle = strings.Join(causes, "; "); len(causes) == 0 {
		outlook.Obstacle = "no worker is connected; add one with `sheaf worker start`"
	}
	return outlook
}

// explainReserved is for a job that has nothing running only because of a reservation.
func (c *Core) explainReserved(j *job) string {
	for _, w := range c.reserved {
		if len(j.live) == 0 && j.waits() && j.class.score(w) != unfit && w.reserved.job != j && c.holds(j, w) > 0 && c.roomFor(j, w) == 0 {
			return fmt.Sprintf("the free slots of %s are kept for job %d, which is ahead and needs more; a short --time-limit lets tasks fill the gap",
				w.Name, w.reserved.job.ID)
		}
	}
	return ""
}

// explain is an obstacle in one phrase, with its remedy where that is not plain.
func (k *class) explain(o obstacle, most policy.Resources) string {
	switch reason, _ := k.explainOne(o, most); o.kind {
	case noDirectory:
		return reason + "; send files with --input, use --sandbox, or start the workers with --shared if it is"
	case serversAccount:
		return reason + "; start a worker as root, under another account or on another machine, or pilots with --any-user"
	case smallCache:
		return reason + "; start a worker with a larger --cache"
	case drained:
		return "workers that fit are drained; see `sheaf worker resume`"
	case quarantined:
		return "workers that fit are in quarantine; see `sheaf worker list`"
	case owned:
		return "workers that fit are in use by their owners"
	default:
		return reason
	}
}

// explainOne gives an obstacle and what would remove it, given the most that any worker offers.
func (k *class) explainOne(o obstacle, most policy.Resources) (reason, remedy string) {
	needs := k.spec.Run.Needs
	lack := func(need string, everywhere bool, most any) string {
		if everywhere {
			return fmt.Sprintf("a task needs %s, and the most that a worker offers is %v", need, most)
		}
		return fmt.Sprintf("a task needs %s, which is more than the worker offers", need)
	}
	switch o.kind {
	case fewCPUs:
		return lack(fmt.Sprint(needs.CPUs, " CPUs"), most.CPUs < needs.CPUs, most.CPUs), "Ask for fewer --cpus, or add a worker with more --slots"
	case littleMemory:
		return lack(humanize.IBytes(uint64(needs.Memory))+" of memory", most.Memory < needs.Memory, humanize.IBytes(uint64(most.Memory))),
			"Ask for less --memory, or add a worker with more"
	case fewGPUs:
		if most.GPUs == 0 {
			return fmt.Sprintf("a task needs %s, and no worker has any", count(max(needs.GPUs, 1), "GPU")), "Leave out --gpus, or add a worker that has them"
		}
		return lack(count(max(needs.GPUs, 1), "GPU"), most.GPUs < needs.GPUs, most.GPUs), "Ask for fewer --gpus, or add a worker with more"
	case fewResources:
		r := k.spec.Resources[o.condition]
		return fmt.Sprintf("a task needs %d of %s, which is more than the worker has", r.Count, r.Name),
			fmt.Sprintf("`sheaf resources` lists what there is, and a worker offers it with --resource %s=N", r.Name)
	case noQueue:
		remedy = "`sheaf queues` shows the queues' workers, users and limits"
		if _, refusals := k.core.config.Layout.Sort(k.spec); refusals != nil {
			remedy += ": " + strings.Join(refusals[:min(len(refusals), maxNamed)], "; ")
		}
		return "the worker is in no queue that takes the job", remedy
	case smallCache:
		return fmt.Sprintf("a task's inputs take %s, which is more than the worker's cache holds", byteSize(k.spec.Run.Bulk.With(k.spec.LeastOwn).Cache)),
			"Start a worker with a larger --cache"
	case crowdedCache:
		return "the worker's cache is full of inputs that running tasks use", "Start a worker with a larger --cache"
	case fullDisk:
		return fmt.Sprintf("a task's inputs take %s of disk in the cache and the sandbox, and the worker has less free", byteSize(k.spec.Run.Bulk.With(k.spec.LeastOwn).Disk)),
			"Free some of a worker's disk, or give it a --dir on a larger one"
	case failsCondition:
		text := k.require[o.condition].Text
		return fmt.Sprintf("the condition '%s' is not met", text), fmt.Sprintf("Give '%s' to --prefer and not --require, or add a worker that meets it", text)
	case noDirectory:
		return fmt.Sprintf("the directory %s is not shared with the workers", k.spec.Run.Dir),
			"Send files with --input, use --sandbox, or start the workers with --shared if they do see the directory"
	case serversAccount:
		return "the worker runs only the owner's tasks, since its account can read the grid's keys or a login",
			"Start a worker as root, under another account or on another machine, or pilots with --any-user"
	case littleTime:
		return "the worker's time runs out before a task would end", "Give the job a shorter --time-limit or a --snapshot, or add a worker with more time"
	case drained:
		return "the worker is drained", "`sheaf worker resume NAME` ends a drain"
	case quarantined:
		return "the worker is in quarantine", "Mend the machine; `sheaf worker resume NAME` then ends its quarantine"
	case owned:
		return "the worker is in use by its owner", ""
	default:
		return k.broken.Error(), ""
	}
}
