package scenario

import (
	"math"
	"strings"
	"time"

	"sheaf/internal/lab/model"
)

const (
	day = 24 * 60 * 60.0
	// minPeriod is the least that a timeline's stretches may typically last, in seconds, so that
	// simulating it makes progress. minStretch is the least that any one lasts.
	minPeriod  = 0.1
	minStretch = 0.001
)

// rhythm says when something is there: within daily hours, or by turns, or by turns that begin
// afresh, with it being there, as each day's hours begin.
type rhythm struct {
	// from and length are the hours, if length is set. Each end moves by up to jitter.
	from, length, jitter float64
	there, gone          distribution
	// late makes turns that have no hours begin with it being gone.
	late bool
}

func (r rhythm) given() bool { return r.length > 0 || r.there.given() }

// changes is about how often it changes in a second.
func (r rhythm) changes() float64 {
	if r.there.given() {
		return 2 / (r.there.typical + r.gone.typical)
	}
	return 0
}

// stretch reads how long the stretches of a timeline last.
func (v value) stretch() distribution {
	d := v.distribution(seconds)
	if v.given() && d.typical < minPeriod {
		v.must("at least 100ms on average")
	}
	return d
}

// readHours reads the keys hours and jitter of a map.
func readHours(v value) (r rhythm) {
	hours, jitter := v.get("hours"), v.get("jitter")
	if !hours.given() {
		v.refuse("needs hours", "jitter")
		return r
	}
	first, second, _ := strings.Cut(hours.node.Value, "-")
	from, fromOK := timeOfDay(first)
	to, toOK := timeOfDay(second)
	r = rhythm{from: from, length: math.Mod(to-from+day, day), jitter: jitter.in(seconds)}
	if !fromOK || !toOK || r.length == 0 {
		hours.must("a part of the day, such as 08:00-18:00 or 18:00-08:00")
	} else if 2*r.jitter >= min(r.length, day-r.length) {
		jitter.must("less than half of the hours, and of the rest of the day")
	}
	v.l.random = v.l.random || r.jitter > 0
	return r
}

func timeOfDay(text string) (float64, bool) {
	if text = strings.TrimSpace(text); text == "24:00" {
		return 0, true
	}
	t, err := time.Parse("15:04", text)
	return float64(t.Hour()*3600 + t.Minute()*60), err == nil
}

// spans returns a fresh, endless timeline, or nil if there is no rhythm.
func (r rhythm) spans(s source, purpose string) model.Spans {
	if !r.given() {
		return nil
	}
	var days model.Spans
	if r.length > 0 {
		if days = r.days(s, purpose); !r.there.given() {
			return days
		}
	}
	there, gone := r.there.draws(s, purpose+" there"), r.gone.draws(s, purpose+" gone")
	var left model.Span // what remains of the hours
	if days == nil {
		if left.To = math.Inf(1); r.late {
			left.From = gone()
		}
	}
	return func() (model.Span, bool) {
		if left.From >= left.To {
			left, _ = days()
		}
		next := model.Span{From: left.From, To: min(after(left.From, there()), left.To)}
		left.From = after(next.To, gone())
		return next, true
	}
}

func (r rhythm) days(s source, purpose string) model.Spans {
	random := s.stream(purpose + " jitter")
	shift := func() float64 { return r.jitter * (2*random.Float64() - 1) }
	next := r.from - 2*day // earlier hours may reach past time 0
	return func() (model.Span, bool) {
		for {
			span := model.Span{From: max(next+shift(), 0), To: next + r.length + shift()}
			if next += day; span.To > 0 {
				return span, true
			}
		}
	}
}

// after is the end of a stretch, which is always later than its beginning.
func after(moment, stretch float64) float64 {
	return max(moment+max(stretch, minStretch), math.Nextafter(moment, math.Inf(1)))
}

// variation is a factor on a speed that is drawn again and again.
type variation struct{ every, factor distribution }

// apply gives a machine its first varied speed, and endless further ones.
func (v variation) apply(m *model.Machine, s source) {
	every, factor := v.every.draws(s, "vary every"), v.factor.draws(s, "vary speed")
	base, at := m.Speed, 0.0
	m.Speed = base * factor()
	m.Steps = func() (model.Step, bool) {
		at = after(at, every())
		return model.Step{At: at, Speed: base * factor()}, true
	}
}
