package cli

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/internal/spec"
	"sheaf/internal/units"
)

// This file parses the values of flags and arguments.

// size is a flag in bytes.
type size int64

func (s *size) Set(text string) error {
	n, err := units.Bytes(text)
	*s = size(n)
	return err
}

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return strings.ReplaceAll(strings.Replace(humanize.IBytes(uint64(*s)), ".0", "", 1), " ", "")
}

func (*size) Type() string { return "SIZE" }

// duration is a flag such as 90s, 1h30m, 2d, 1:30:00, or a number of seconds.
type duration time.Duration

func (d *duration) Set(text string) error {
	parsed, err := units.Duration(text)
	if *d = duration(parsed); err != nil || parsed == 0 {
		return errors.New("write a positive duration such as 90s, 1h30m, 2d or 1:30:00")
	}
	return nil
}

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "DURATION" }

// positive is a flag for a count of at least 1. Until it is given it is 0.
type positive int

func (p *positive) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n == 0 {
		return errors.New("write a whole number of at least 1")
	}
	*p = positive(n)
	return nil
}

func (p *positive) String() string { return strconv.Itoa(int(*p)) }

func (*positive) Type() string { return "N" }

// gpus is a flag for a number of GPUs, or a part of one.
type gpus float64

func (g *gpus) Set(text string) error {
	n, ok := new(big.Rat).SetString(text[:min(len(text), 20)])
	if !ok || len(text) > 20 || strings.ContainsAny(text, "eEpP") || n.Sign() < 0 {
		return errors.New("write a whole number, or a part of one GPU such as 0.5 or 1/3")
	}
	value, _ := n.Float64()
	*g = gpus(value)
	return nil
}

func (g *gpus) String() string { return humanize.Ftoa(float64(*g)) }

func (*gpus) Type() string { return "N" }

// counts is a repeatable flag of NAME=N, in which a lone name counts 1.
type counts map[string]int

func (c *counts) Set(text string) error {
	name, number, given := strings.Cut(text, "=")
	n := positive(1)
	if given && n.Set(number) != nil {
		return errors.New("write NAME=N, with a whole number of at least 1")
	} else if _, twice := (*c)[name]; twice {
		return fmt.Errorf("%s is given twice", name)
	} else if *c == nil {
		*c = counts{}
	}
	(*c)[name] = int(n)
	return spec.CheckResource(name, int(n))
}

func (c *counts) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(*c)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", name, (*c)[name]))
	}
	return strings.Join(pairs, " ")
}

func (*counts) Type() string { return "stringArray" }

// environment resolves NAME[=VALUE] flags. A lone name takes this process's value.
func environment(flags []string) ([]string, error) {
	var pairs []string
	for _, flag := range flags {
		name, value, given := strings.Cut(flag, "=")
		if name == "" {
			return nil, usage("--env %q has no name: write NAME or NAME=VALUE", flag)
		}
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, usage("--env %s: that variable is not set here; set it, or write --env %[1]s=VALUE", name)
			}
		}
		pairs = append(pairs, name+"="+value)
	}
	return pairs, nil
}

// target is JOB or JOB.TASKS.
type target struct {
	job   int64
	tasks string
}

func (t target) String() string {
	if t.tasks == "" {
		return fmt.Sprintf("job %d", t.job)
	}
	return fmt.Sprintf("job %d.%s", t.job, t.tasks)
}

func parseTargets(args []string) ([]target, error) {
	targets := make([]target, len(args))
	for i, arg := range args {
		id, tasks, some := strings.Cut(arg, ".")
		job, err := strconv.ParseUint(id, 10, 63)
		if err != nil || some && tasks == "" {
			return nil, usage("%q is not a job: write its id, such as 12, or some of its tasks, such as 12.5-9", arg)
		}
		targets[i] = target{int64(job), tasks}
	}
	return targets, nil
}
