package scenario

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// source names a part of a world under a seed. Each purpose of each part draws from its own
// stream, so that a change to one leaves the draws of the others alone.
type source struct {
	seed uint64
	part string
}

func (s source) stream(purpose string) *rand.Rand {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d\x00%s\x00%s", s.seed, s.part, purpose))
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])))
}

// distribution gives values of a unit. It either has a formula or takes values in turn, and a
// constant is a list of one. The zero distribution is absent, and gives 0.
type distribution struct {
	values  []float64
	formula func(*rand.Rand) float64
	// typical is a value that draws are not mostly far below.
	typical float64
}

func constant(n float64) distribution { return listed([]float64{n}) }

func listed(values []float64) distribution {
	return distribution{values: values, typical: mean(values)}
}

func mean(values []float64) (sum float64) {
	for _, n := range values {
		sum += n
	}
	return sum / float64(len(values))
}

func (d distribution) given() bool { return d.formula != nil || d.values != nil }

func (d distribution) or(n float64) distribution {
	if d.given() {
		return d
	}
	return constant(n)
}

// draws returns a fresh series of values.
func (d distribution) draws(s source, purpose string) func() float64 {
	if d.formula != nil {
		r := s.stream(purpose)
		return func() float64 { return d.formula(r) }
	}
	values, next := d.or(0).values, 0
	return func() float64 {
		n := values[next]
		if next++; next == len(values) {
			next = 0
		}
		return n
	}
}

// distribution reads a constant, a list or a formula.
func (v value) distribution(u unit) distribution {
	switch {
	case !v.given():
		return distribution{}
	case v.is(yaml.SequenceNode):
		var values []float64
		for _, item := range v.list("an item of " + v.key) {
			values = append(values, item.in(u))
		}
		return listed(values)
	case !v.scalar():
		v.must(u.want + ", a list or a distribution")
	}
	d, err := parseDistribution(v.node.Value, u)
	if err != nil {
		v.fail("%s is %.60q: %w", v.key, v.node.Value, err)
	}
	v.l.random = v.l.random || d.formula != nil
	return d
}

func parseDistribution(text string, u unit) (distribution, error) {
	text = strings.TrimSpace(text)
	name, rest, isFormula := strings.Cut(text, "(")
	if isFormula {
		arguments, closed := strings.CutSuffix(rest, ")")
		if !closed {
			return distribution{}, errors.New("it must end with a closing bracket")
		}
		return parseFormula(strings.TrimSpace(name), strings.Split(arguments, ","), u)
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		values, err := readAll(strings.Split(text[1:len(text)-1], ","), func(int) unit { return u })
		return listed(values), err
	}
	n, ok := u.read(text)
	if !ok {
		return distribution{}, fmt.Errorf("write %s, a list, or a distribution such as uniform(LEAST, MOST)", u.want)
	}
	return constant(n), nil
}

func readAll(texts []string, unitOf func(i int) unit) ([]float64, error) {
	values := make([]float64, len(texts))
	for i, text := range texts {
		var ok bool
		if values[i], ok = unitOf(i).read(text); !ok {
			return nil, fmt.Errorf("%.40q must be %s", strings.TrimSpace(text), unitOf(i).want)
		}
	}
	return values, nil
}

// formulas are the distributions as they are written.
var formulas = []string{
	"uniform(LEAST, MOST)", "normal(MEAN, DEVIATION)", "exponential(MEAN)",
	"lognormal(MEDIAN, SIGMA)", "pareto(LEAST, SHAPE)", "choice(A, B, ...)",
}

func parseFormula(name string, arguments []string, u unit) (d distribution, err error) {
	known := slices.IndexFunc(formulas, func(f string) bool { return strings.HasPrefix(f, name+"(") })
	if known < 0 {
		return d, fmt.Errorf("the distributions are %s", strings.Join(formulas, ", "))
	} else if name != "choice" && len(arguments) != 1+strings.Count(formulas[known], ",") {
		return d, fmt.Errorf("write %s", formulas[known])
	}
	p, err := readAll(arguments, func(i int) unit {
		switch {
		case i == 1 && name == "lognormal":
			return sigma
		case i == 1 && name == "pareto":
			return unit{want: "a shape from 0.1 to 100", parse: parseNumber, least: 0.1, most: 100}
		case i == 1 && name == "normal":
			return unit{want: "a deviation from 0, in the unit of the mean", parse: u.parse, most: u.most}
		case i == 0 && name == "uniform" && !u.whole: // an end that is never drawn may be 0
			return unit{want: u.want, parse: u.parse, most: u.most}
		}
		return u
	})
	if err != nil {
		return d, err
	} else if name == "uniform" && p[0] > p[1] {
		return d, fmt.Errorf("write %s, with the smaller first", formulas[known])
	}
	draw := sampler(name, p, u)
	if d.typical = p[0]; name == "uniform" || name == "choice" {
		d.typical = mean(p)
	}
	d.formula = func(r *rand.Rand) float64 {
		n := min(max(draw(r), u.least), u.most)
		if u.whole {
			return math.Round(n)
		}
		return n
	}
	return d, nil
}

func sampler(name string, p []float64, u unit) func(*rand.Rand) float64 {
	switch name {
	case "uniform":
		if u.whole { // each end is as likely as any other number
			return func(r *rand.Rand) float64 { return p[0] + math.Floor((p[1]-p[0]+1)*r.Float64()) }
		}
		return func(r *rand.Rand) float64 { return p[0] + (p[1]-p[0])*r.Float64() }
	case "normal":
		return func(r *rand.Rand) float64 {
			for { // at least half of the draws pass
				if n := p[0] + p[1]*r.NormFloat64(); n >= u.least {
					return n
				}
			}
		}
	case "exponential":
		return func(r *rand.Rand) float64 { return p[0] * r.ExpFloat64() }
	case "lognormal":
		return func(r *rand.Rand) float64 { return p[0] * math.Exp(p[1]*r.NormFloat64()) }
	case "pareto":
		return func(r *rand.Rand) float64 { return p[0] * math.Exp(r.ExpFloat64()/p[1]) }
	}
	return func(r *rand.Rand) float64 { return p[r.IntN(len(p))] }
}
