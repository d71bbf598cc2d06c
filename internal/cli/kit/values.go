package kit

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
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/spec"
	"sheaf/internal/units"
)

// Size is a flag in bytes.
type Size int64

// Set implements [pflag.Value].
func (s *Size) Set(text string) error {
	n, err := units.Bytes(text)
	*s = Size(n)
	return err
}

func (s *Size) String() string {
	if *s == 0 {
		return ""
	}
	return strings.ReplaceAll(strings.Replace(humanize.IBytes(uint64(*s)), ".0", "", 1), " ", "")
}

// Type implements [pflag.Value].
func (*Size) Type() string { return "SIZE" }

// Duration is a flag such as 90s, 1h30m, 2d, 1:30:00, or a number of seconds.
type Duration time.Duration

// Set implements [pflag.Value].
func (d *Duration) Set(text string) error {
	parsed, err := units.Duration(text)
	if *d = Duration(parsed); err != nil || parsed == 0 {
		return errors.New("write a positive duration such as 90s, 1h30m, 2d or 1:30:00")
	}
	return nil
}

func (d *Duration) String() string {
	if *d == 0 {
		return ""
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(*d).String())
}

// Type implements [pflag.Value].
func (*Duration) Type() string { return "DURATION" }

// Positive is a flag for a count of at least 1. Until it is given it is 0.
type Positive int

// Set implements [pflag.Value].
func (p *Positive) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n == 0 {
		return errors.New("write a whole number of at least 1")
	}
	*p = Positive(n)
	return nil
}

func (p *Positive) String() string { return strconv.Itoa(int(*p)) }

// Type implements [pflag.Value].
func (*Positive) Type() string { return "N" }

// GPUs is a flag for a number of GPUs, or a part of one.
type GPUs float64

// Set implements [pflag.Value].
func (g *GPUs) Set(text string) error {
	n, ok := new(big.Rat).SetString(text[:min(len(text), 20)])
	if !ok || len(text) > 20 || strings.ContainsAny(text, "eEpP") || n.Sign() < 0 {
		return errors.New("write a whole number, or a part of one GPU such as 0.5 or 1/3")
	}
	value, _ := n.Float64()
	*g = GPUs(value)
	return nil
}

func (g *GPUs) String() string { return humanize.Ftoa(float64(*g)) }

// Type implements [pflag.Value].
func (*GPUs) Type() string { return "N" }

// Counts is a repeatable flag of NAME=N, in which a lone name counts 1.
type Counts map[string]int

// Set implements [pflag.Value].
func (c *Counts) Set(text string) error {
	name, number, given := strings.Cut(text, "=")
	n := Positive(1)
	if given && n.Set(number) != nil {
		return errors.New("write NAME=N, with a whole number of at least 1")
	} else if _, twice := (*c)[name]; twice {
		return fmt.Errorf("%s is given twice", name)
	} else if *c == nil {
		*c = Counts{}
	}
	(*c)[name] = int(n)
	return spec.CheckResource(name, int(n))
}

func (c *Counts) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(*c)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", name, (*c)[name]))
	}
	return strings.Join(pairs, " ")
}

// Type implements [pflag.Value].
func (*Counts) Type() string { return "stringArray" }

// Environment resolves NAME[=VALUE] flags. A lone name takes this process's value.
func Environment(flags []string) ([]string, error) {
	var pairs []string
	for _, flag := range flags {
		name, value, given := strings.Cut(flag, "=")
		if name == "" {
			return nil, Usage("--env %q has no name: write NAME or NAME=VALUE", flag)
		}
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, Usage("--env %s: that variable is not set here; set it, or write --env %[1]s=VALUE", name)
			}
		}
		pairs = append(pairs, name+"="+value)
	}
	return pairs, nil
}

// Seconds is a flag like [Duration], which is kept as the API's type.
func Seconds(to *client.Seconds) pflag.Value { return &seconds{to: to} }

type seconds struct {
	Duration
	to *client.Seconds
}

func (s *seconds) Set(text string) error {
	err := s.Duration.Set(text)
	*s.to = client.Seconds(time.Duration(s.Duration).Seconds())
	return err
}
