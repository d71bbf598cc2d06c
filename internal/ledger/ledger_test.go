package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sheaf/internal/calendar"
	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

const hour, day = 3600, 24 * 3600

func TestAttemptIsSplitAmongPeriods(t *testing.T) {
	f := newFixture(t, nil)
	f.assign(core.Assigned{Attempt: 1})
	f.apply(core.Fact{Saved: &core.Saved{Attempt: 1, Snapshot: core.Snapshot{At: at(30 * hour)}}})
	f.end(1, 20*hour, 50*hour, wire.Evicted, core.Again)
	zone, err := calendar.ParseZone("7200", epoch)
	check(t, err)
	totals, err := f.View(nil).Sum(t.Context(), everything, Grouping{Period: calendar.Day, Zone: zone})
	if check(t, err); len(totals) != 3 {
		t.Fatalf("got %v", totals)
	}
	for period, want := range map[string][4]float64{"2026-03-01": {2, 4, 0, 0}, "2026-03-02": {24, 16, 32, 0}, "2026-03-03": {4, 0, 8, 1}} {
		u := totals[Key{Period: period}]
		if got := []float64{u.Used / hour, u.Reserved[Useful] / hour, u.Reserved[Evicted] / hour, float64(u.Attempts)}; !slices.EqualFunc(got, want[:], near) {
			t.Errorf("%s has %v hours used, useful and evicted, and attempts; want %v", period, got, want)
		}
	}
	if got := f.total(Filter{Since: at(21 * hour), Until: at(22 * hour)}, 0); !near(got.Wall, hour) || got.Attempts != 0 {
		t.Errorf("an hour of it is %+v", got)
	}
}

func TestPagesAreFilteredAndLeaveNoLitter(t *testing.T) {
	const n = 52_000
	f := newFixture(t, nil)
	f.fill(n)
	before := f.View(nil)
	f.reopen()
	f.Add([]core.Record{f.record(n+1, 99, "late", at(n+1))})
	f.reopen()
	if got, want := slices.Sorted(f.blobs.All()), slices.Sorted(slices.Values(f.Blobs())); len(f.stored) < 2 || !slices.Equal(got, want) {
		t.Errorf("with %d pages, the blobs are %v, want %v", len(f.stored), got, want)
	}
	for want, narrow := range map[int64]func(*Filter){
		n + 1:  func(q *Filter) { q.User, q.Queue = "ann", "default" },
		n / 26: func(q *Filter) { q.Worker = "c" },
		1000:   func(q *Filter) { q.Job = 30 },
		30_000: func(q *Filter) { q.Since, q.Until = at(100), at(30_100) },
		0:      func(q *Filter) { q.User = "bob" },
	} {
		filter := everything
		if narrow(&filter); f.total(filter, 0).Attempts != want {
			t.Errorf("%+v has %d attempts, want %d", filter, f.total(filter, 0).Attempts, want)
		}
	}
	if totals, err := before.Sum(t.Context(), everything, Grouping{}); err != nil || totals[Key{}].Attempts != n {
		t.Errorf("an earlier view has %+v (%v)", totals[Key{}], err)
	}
}

// quarterly has a page for each of three attempts, of which the last is open.
func quarterly(t *testing.T) *fixture {
	f := newFixture(t, nil)
	for i := range 3 {
		f.Add([]core.Record{f.record(i+1, 1, "w1", at(i*90*day))})
	}
	f.reopen()
	return f
}

func TestOldPagesExpire(t *testing.T) {
	f := quarterly(t)
	for i, days := range []time.Duration{0, 1, 91, 181} {
		if expired := f.Expire(epoch.Add(days * 24 * time.Hour)); expired != (i > 0) {
			t.Errorf("at day %d, expired is %v", days, expired)
		}
		f.want(0, int64(3-i), [fates]float64{Useful: float64(6 - 2*i)})
	}
}

func TestDamageIsNamedAndRepaired(t *testing.T) {
	for left, pick := range []func(*Ledger) string{
		func(l *Ledger) string { return l.root.Catalogue }, func(l *Ledger) string { return l.root.Head }, func(l *Ledger) string { return l.stored[0].Blob },
	} {
		f := quarterly(t)
		name := pick(f.Ledger)
		check(t, os.WriteFile(filepath.Join(f.dir, name), []byte("rot"), 0o600))
		l, err := Open(f.blobs, f.root, false)
		if err == nil {
			_, err = l.View(nil).Sum(t.Context(), everything, Grouping{Worker: true}) // which no summary has
		}
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "sheaf server repair") {
			t.Errorf("got %v", err)
		}
		f.Ledger, err = Open(f.blobs, f.root, true)
		if check(t, err); len(f.GivenUp()) != 1 {
			t.Errorf("gave up %v", f.GivenUp())
		}
		n := min(left+1, 2)
		f.want(0, int64(n), [fates]float64{Useful: float64(2 * n)})
	}
}

func TestNewerFormatIsNotRepairedAway(t *testing.T) {
	f := newFixture(t, nil)
	name, err := f.blobs.PutBytes(codec.Marshal(head{Version: formatVersion + 1}))
	check(t, err)
	if _, err := Open(f.blobs, Root{Head: name}, true); err == nil || !strings.Contains(err.Error(), "newer sheaf") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkSumOfMillionAttempts(b *testing.B) {
	f := newFixture(b, nil)
	f.fill(1_000_000)
	f.reopen()
	var size int64
	for _, name := range f.Blobs() {
		info, err := f.blobs.Stat(name)
		check(b, err)
		size += info.Size()
	}
	for b.Loop() {
		_, err := f.View(nil).Sum(b.Context(), everything, Grouping{User: true, Worker: true, Period: calendar.Day})
		check(b, err)
	}
	b.ReportMetric(float64(size)/1e6, "B/attempt")
}
