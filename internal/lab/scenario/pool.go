package scenario

import (
	"cmp"
	"strconv"

	"sheaf/internal/lab/model"
	"sheaf/internal/lab/traces"
)

// workers is a group of machines in a pool. What it leaves at zero stays as machine gives it.
type workers struct {
	name  string
	count int
	// machine returns the ith, with fresh timelines.
	machine func(i int) model.Machine
	// traced says that machine gives timelines.
	traced bool

	slots                                 int
	speed, benchmark, memory, cache, load distribution
	labels                                map[string]string
	resources                             map[string]int
	vary                                  variation
	up                                    rhythm
	notice                                float64
	owner                                 model.Owner
	present                               rhythm

	link, inputCache distribution
	cached           []model.Input
	noListen         bool
}

// alike is a group of machines with one slot of speed 1.
func alike(name string, count int) *workers {
	return &workers{name: name, count: count, machine: func(i int) model.Machine {
		m := model.Machine{Name: name, Slots: 1, Speed: 1}
		if count > 1 {
			m.Name += "-" + strconv.Itoa(i+1)
		}
		return m
	}}
}

func ofSpeeds(t *traces.Speeds) *workers {
	return &workers{count: len(t.Names), machine: t.Machine, traced: true}
}

func ofAvailability(t *traces.Availability) *workers {
	return &workers{count: len(t.Names), machine: t.Machine, traced: true}
}

func readWorkers(v value, name string, inputs inputs) *workers {
	v.allow("name", "count", "speeds", "availability", "first", "slots", "speed", "benchmark", "vary",
		"memory", "cpu-cache", "load", "labels", "resources", "churn", "hours", "jitter", "notice", "owner", "link", "listen", "input-cache", "cached")
	g := readMachines(v, name)
	g.name = name
	g.slots = v.get("slots").whole(1, traces.MaxCPUs)
	g.speed, g.benchmark = v.get("speed").distribution(speed), v.get("benchmark").distribution(speed)
	g.memory, g.cache = v.get("memory").distribution(size), v.get("cpu-cache").distribution(size)
	g.load = v.get("load").distribution(plain)
	g.link, g.inputCache = v.get("link").distribution(rate), v.get("input-cache").distribution(space)
	g.cached, g.noListen = inputs.list(v.get("cached")), v.get("listen").off()
	g.resources = readOwnResources(v.get("resources"))
	if labels := v.get("labels"); labels.given() {
		g.labels = map[string]string{}
		for _, label := range labels.entries() {
			g.labels[label.key] = label.text()
		}
	}

	vary := v.get("vary")
	vary.allow("every", "speed")
	g.vary = variation{vary.need("every").stretch(), vary.need("speed").distribution(plain)}
	if g.vary.factor.given() && g.vary.factor.typical == 0 {
		vary.get("speed").must("above 0 on average")
	}

	churn := v.get("churn")
	churn.allow("up", "down")
	g.up = readHours(v)
	g.up.there, g.up.gone = churn.need("up").stretch(), churn.need("down").stretch()
	if g.notice = v.get("notice").in(seconds); !g.up.given() && !v.get("availability").given() {
		v.refuse("needs workers that leave, by churn, hours or availability", "notice")
	}
	if owner := v.get("owner"); owner.given() {
		g.readOwner(owner)
	}
	return g
}

// readMachines reads where a group's machines come from.
func readMachines(v value, name string) *workers {
	g := alike(name, cmp.Or(v.get("count").whole(1, traces.MaxMachines), 1))
	if speeds := v.get("speeds"); speeds.given() {
		v.refuse("does not go with a table of speeds", "availability", "speed", "vary")
		if t, ok := table(speeds, traces.ReadSpeeds, traces.ParseSpeeds); ok {
			g = ofSpeeds(t)
		}
	} else if availability := v.get("availability"); availability.given() {
		v.refuse("does not go with a table of availability", "churn", "hours")
		if t, ok := table(availability, traces.ReadAvailability, traces.ParseAvailability); ok {
			g = ofAvailability(t)
		}
	} else {
		v.refuse("needs a table of speeds or availability: use count", "first")
		return g
	}
	v.refuse("does not go with a table: first takes some of its workers", "count")
	g.count = cmp.Or(v.get("first").whole(1, g.count), g.count)
	return g
}

func (g *workers) readOwner(v value) {
	v.allow("present", "away", "hours", "jitter", "reaction", "suspend-for", "share")
	if g.present = readHours(v); !g.present.given() || v.get("present").given() || v.get("away").given() {
		g.present.there, g.present.gone, g.present.late = v.need("present").stretch(), v.need("away").stretch(), true
	}
	reaction := v.get("reaction").word(string(model.Migrate), string(model.Suspend), string(model.Background))
	g.owner = model.Owner{
		Reaction: cmp.Or(model.Reaction(reaction), model.Migrate), Default: reaction == "",
		Patience: v.get("suspend-for").in(seconds), Share: v.get("share").in(share),
	}
	v.usedIf("suspend-for", g.owner.Reaction == model.Suspend || reaction == "" && v.l.orders(model.Suspend), "the reaction is suspend")
	v.usedIf("share", g.owner.Reaction == model.Background || reaction == "" && v.l.orders(model.Background), "the reaction is background")
	if g.owner.Reaction == model.Background {
		v.need("share")
	}
}

// timed says whether the machines change with time.
func (g *workers) timed() bool {
	return g.traced || g.up.given() || g.present.given() || g.vary.every.given()
}

// changes is about how often the group's drawn timelines change in a second.
func (g *workers) changes() float64 {
	each := g.up.changes() + g.present.changes()
	if g.vary.every.given() {
		each += 1 / g.vary.every.typical
	}
	return each * float64(g.count)
}

// build appends the group's machines.
func (g *workers) build(machines []model.Machine, seed uint64) []model.Machine {
	group := source{seed, "workers " + g.name}
	speed, benchmark := g.speed.draws(group, "speed"), g.benchmark.draws(group, "benchmark")
	memory, cache, load := g.memory.draws(group, "memory"), g.cache.draws(group, "cpu-cache"), g.load.draws(group, "load")
	link, inputCache := g.link.draws(group, "link"), g.inputCache.draws(group, "input-cache")
	for i := range g.count {
		m := g.machine(i)
		m.Slots, m.Speed, m.Benchmark = cmp.Or(g.slots, m.Slots), cmp.Or(speed(), m.Speed), cmp.Or(benchmark(), m.Benchmark)
		m.Memory, m.Cache = cmp.Or(int64(memory()), m.Memory), cmp.Or(int64(cache()), m.Cache)
		m.Load, m.Notice = cmp.Or(load(), m.Load), cmp.Or(g.notice, m.Notice)
		m.Link, m.InputCache, m.Cached, m.NoListen = link(), int64(inputCache()), g.cached, g.noListen
		if g.labels != nil {
			m.Labels = g.labels
		}
		if g.resources != nil {
			m.Resources = g.resources
		}
		own := source{seed, group.part + "\x00" + strconv.Itoa(i)}
		if g.vary.every.given() {
			g.vary.apply(&m, own)
		}
		if g.up.given() {
			m.Up = g.up.spans(own, "up")
		}
		if g.present.given() {
			owner := g.owner
			owner.Present = g.present.spans(own, "owner")
			m.Owner = &owner
		}
		machines = append(machines, m)
	}
	return machines
}
