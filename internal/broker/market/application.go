package market

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	maxGrids = 256
	maxTasks = 1e12
)

var (
	word = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)
	pin  = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// CheckName refuses what cannot name a type, a provider or a user.
func CheckName(what, name string) error {
	if !word.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a %s: use up to 64 letters, digits and the signs . _ @ -, starting with a letter or digit", name, what)
	}
	return nil
}

// Application is all that a broker learns of a job. Its only free text is the name of its type.
type Application struct {
	Type string `json:"type"`
	// Needs, if zero, are taken from the table of types.
	Needs Needs `json:"needs"`
	// Tasks is how many could run at once, and Duration the seconds that all take, added up.
	Tasks    int64   `json:"tasks"`
	Duration float64 `json:"duration"`
	// CPUTime is in seconds. If it is zero, each task is taken to have all the Needs.
	CPUTime float64 `json:"cpu_time,omitempty"`
	// MaxCost is nil for no limit.
	MaxCost *float64 `json:"max_cost,omitempty"`
	// Grids are the pins of those at which the user has a login, and Tried of those that have let them down.
	Grids []string `json:"pins"`
	Tried []string `json:"tried,omitempty"`
}

// Needs is what each task needs on each of its workers. Zero CPUs and zero nodes are one.
type Needs struct {
	CPUs   int     `json:"cpus,omitempty"`
	Memory int64   `json:"memory,omitempty"`
	GPUs   float64 `json:"gpus,omitempty"`
	Nodes  int     `json:"nodes,omitempty"`
}

// Validate refuses an application that is past the limits.
func (a Application) Validate() error {
	switch n := a.Needs; {
	case !within(n.CPUs, 0, maxCount) || !within(n.Nodes, 0, maxCount) || !within(n.GPUs, 0, maxCount) || n.Memory < 0:
		return fmt.Errorf("a task can need from 0 to %d CPUs, GPUs and nodes, and no negative memory", maxCount)
	case !within(a.Tasks, 1, maxTasks):
		return errors.New("an application has from 1 to 10^12 tasks")
	case !within(a.Duration, math.SmallestNonzeroFloat64, MaxAmount*MaxAmount) || !within(a.CPUTime, 0, MaxAmount*MaxAmount):
		return errors.New("an application's duration must be a positive number of seconds")
	case a.MaxCost != nil && !within(*a.MaxCost, 0, MaxAmount):
		return errors.New("the cost limit must be from 0 to 10^15")
	case len(a.Grids) > maxGrids || len(a.Tried) > maxGrids:
		return fmt.Errorf("an application may name %d grids: log out of some", maxGrids)
	case slices.ContainsFunc(slices.Concat(a.Grids, a.Tried), func(grid string) bool { return !pin.MatchString(grid) }):
		return errors.New("an application must name each grid by 64 hexadecimal digits")
	}
	return CheckName("type", a.Type)
}

func (n Needs) cpus() int  { return max(n.CPUs, 1) }
func (n Needs) nodes() int { return max(n.Nodes, 1) }

func (n Needs) fitOn(k Machines) bool {
	return k.CPUs >= n.cpus() && k.Memory >= n.Memory && float64(k.GPUs) >= n.GPUs
}

func (n Needs) String() string {
	count := func(v float64, noun string) string {
		if v > 1 {
			noun += "s"
		}
		return humanize.FtoaWithDigits(v, 3) + " " + noun
	}
	parts := []string{count(float64(n.cpus()), "CPU")}
	if n.Memory > 0 {
		parts = append(parts, humanize.IBytes(uint64(n.Memory)))
	}
	if n.GPUs > 0 {
		parts = append(parts, count(n.GPUs, "GPU"))
	}
	if n.Nodes > 1 {
		return fmt.Sprintf("%s on each of %d workers", strings.Join(parts, ", "), n.Nodes)
	}
	return strings.Join(parts, ", ")
}

// Amount writes a price, a cost or a number of hours, to six digits.
func Amount(v float64) string { return strconv.FormatFloat(rounded(v, 6), 'f', -1, 64) }

// Roughly is Amount for an estimate, to three digits.
func Roughly(v float64) string { return Amount(rounded(v, 3)) }

func rounded(v float64, digits int) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
	return v
}
