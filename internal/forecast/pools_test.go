package forecast

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"sheaf/internal/lab/traces"
)

// This file makes the pools on which the tests measure forecasts.

const madeDays = 21

// maker makes machine i's spans, which may overlap the end.
type maker func(r *rand.Rand, i int) []Span

var makers = []struct {
	name string
	make maker
}{{"churn", churn}, {"office", office}, {"owners", owners}, {"mixed", mixed}}

func alternate(r *rand.Rand, up, down float64) (spans []Span) {
	for t := 0.0; t < madeDays*day; t += down * r.ExpFloat64() {
		spans = append(spans, Span{t, t + up*r.ExpFloat64()})
		t = spans[len(spans)-1].To
	}
	return spans
}

// churn is memoryless, with mean spells from 1 to 55 hours.
func churn(r *rand.Rand, _ int) []Span { return alternate(r, hour*math.Exp(4*r.Float64()), 2*hour) }

// office is away for nine hours on five days a week, from about 08:00 or, for one in five, another hour.
func office(r *rand.Rand, i int) (spans []Span) {
	leaves, from := 8*hour, 0.0
	if i%5 == 4 {
		leaves = (2 + 12*r.Float64()) * hour
	}
	for d := range madeDays {
		if d%7 < 5 {
			to := float64(d)*day + leaves + 900*r.NormFloat64()
			spans, from = append(spans, Span{from, to}), to+9*hour+1800*r.NormFloat64()
		}
	}
	return append(spans, Span{from, math.Inf(1)})
}

// owners come and go at random, but only from 09:00 to 18:00.
func owners(r *rand.Rand, i int) (spans []Span) {
	from := 0.0
	for _, s := range alternate(r, float64(1+i%4)*hour, hour/2) {
		if at := math.Mod(s.To, day); at > 9*hour && at < 18*hour && s.To > from {
			spans, from = append(spans, Span{from, s.To}), s.To+hour/2*r.ExpFloat64()
		}
	}
	return append(spans, Span{from, math.Inf(1)})
}

func steady(*rand.Rand, int) []Span { return []Span{{0, math.Inf(1)}} }

func mixed(r *rand.Rand, i int) []Span { return []maker{churn, office, owners, steady}[i%4](r, i/4) }

func made(m maker, machines int) History {
	r, h := rand.New(rand.NewPCG(1, 2)), History{Now: math.Inf(1)}
	for i := range machines {
		h.Machines = append(h.Machines, Machine{Slots: 1 + i%3, Speed: 1 + float64(i%7)/10, Up: m(r, i)})
	}
	return h.until(madeDays * day)
}

// renamed makes each spell a machine of its own, as with rented instances.
func (h History) renamed() History {
	out := History{Now: h.Now}
	for _, m := range h.Machines {
		for _, s := range m.Up {
			out.Machines = append(out.Machines, Machine{m.Slots, m.Speed, []Span{s}})
		}
	}
	return out
}

// until is what was known at a moment.
func (h History) until(now float64) History {
	out := History{Now: now, Machines: make([]Machine, len(h.Machines))}
	for i, m := range h.Machines {
		out.Machines[i] = Machine{Slots: m.Slots, Speed: m.Speed}
		for _, s := range m.Up {
			if s.From <= now {
				out.Machines[i].Up = append(out.Machines[i].Up, Span{s.From, min(s.To, now)})
			}
		}
	}
	return out
}

// spanAt is the span in which a machine is at a moment.
func (m Machine) spanAt(t float64) (Span, bool) {
	if up := m.after(t); len(up) > 0 && up[0].From <= t {
		return up[0], true
	}
	return Span{}, false
}

func recorded(t testing.TB, name string) History {
	dir := os.Getenv("SHEAF_DATA")
	if dir == "" {
		t.Skip("SHEAF_DATA does not name the folder of public data")
	}
	table, err := traces.ReadAvailability(filepath.Join(dir, "availability", name+".csv"))
	if err != nil {
		t.Fatal(err)
	}
	h := History{Now: table.End}
	for _, up := range table.Up {
		m := Machine{Slots: 1, Speed: 1}
		for _, s := range up {
			m.Up = append(m.Up, Span(s))
		}
		h.Machines = append(h.Machines, m)
	}
	return h
}

// eachPool runs a test on the made pools and the recorded ones.
func eachPool(t *testing.T, test func(t *testing.T, name string, h History)) {
	if testing.Short() {
		t.Skip("it replays weeks of history")
	}
	for _, m := range makers {
		t.Run(m.name, func(t *testing.T) { test(t, m.name, made(m.make, 60)) })
	}
	t.Run("rented", func(t *testing.T) { test(t, "rented", made(churn, 20).renamed()) })
	for _, name := range []string{"skype", "spot"} {
		t.Run(name, func(t *testing.T) { test(t, name, recorded(t, name)) })
	}
}

// replay makes forecasts at many moments, at all times of day, from the second week on.
func replay(h History, check func(known History, f *Forecast)) {
	step := 1.37 * hour
	if len(h.Machines) > 1000 {
		step *= 4
	}
	for now := 7 * day; now < h.Now-day; now += step {
		known := h.until(now)
		check(known, Predict(known))
	}
}
