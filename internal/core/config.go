package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/internal/layout"
	"sheaf/policy"
)

// Config is what a core is built with.
type Config struct {
	// Policies are those that jobs may name. They include the default.
	Policies  []policy.Policy
	Order     policy.Order
	OrderName string
	// Layout may be nil.
	Layout *layout.Layout
	// NoPrefetch is for a shell whose round trips take no time, and NoLeases for one that
	// tells the core of every loss itself.
	NoPrefetch, NoLeases bool
	// NoForecast keeps policies from knowing which workers may leave.
	NoForecast bool
	// Seed varies the draws of an order that is a lottery.
	Seed uint64
}

// DefaultConfig has the built-in policies, and the default order.
func DefaultConfig() Config {
	config, _ := Configure(policy.Builtin(), "", "")
	return config
}

// Configure sets up a grid whose own policy and job order have the given names. Without an
// order it takes that of the policy, or else the default.
func Configure(policies []policy.Policy, name, order string) (Config, error) {
	config := Config{Policies: policies, Layout: &layout.Layout{}}
	own, err := config.Policy(cmp.Or(name, policy.Default))
	if err != nil {
		return config, err
	}
	if order == "" && own.Order != nil {
		order = own.Name
	}
	var orders []string
	for _, p := range policies {
		if p.Order == nil {
			continue
		}
		if orders = append(orders, p.Name); p.Name == cmp.Or(order, policy.DefaultOrder) {
			config.Order, config.OrderName = p.Order, p.Name
			return config, nil
		}
	}
	return config, fmt.Errorf("there is no job order named %q (there are: %s)", order, strings.Join(orders, ", "))
}

// Reconfigure replaces the configuration. Running tasks go on, also where they could no longer start.
func (c *Core) Reconfigure(config Config) {
	config.Layout = cmp.Or(config.Layout, &layout.Layout{})
	c.config, c.policies, c.sharedIn, c.rateAt, c.reservers, c.stirred = config, map[string]*policy.Policy{}, 0, 0, nil, true
	if c.sharer, _ = config.Order.(policy.Sharer); c.sharer == nil {
		c.rater, _ = config.Order.(policy.Rater)
	} else {
		c.rater = nil
	}
	for _, u := range c.users {
		u.rules = config.Layout.User(u.name)
	}
	for _, w := range c.workers {
		w.stamp++
	}
	for _, j := range c.jobs {
		j.own, j.policy = c.policyNamed(j.Spec.Policy), c.policyNamed(cmp.Or(j.regime.Policy, j.Spec.Policy))
	}
	clear(c.classes)
	clear(c.kinds)
	for _, j := range c.queue {
		j.turn, j.plan, j.survey, j.chosenFor = 0, nil, survey{}, survey{}
		c.joinClass(j)
		for _, a := range j.liveAttempts() {
			if !a.claimed { // it is placed again by the new rules
				c.recall(a)
			}
		}
	}
	slices.SortFunc(c.queue, c.compare)
}

// Policy finds a policy by its name.
func (c Config) Policy(name string) (*policy.Policy, error) {
	i := slices.IndexFunc(c.Policies, func(p policy.Policy) bool { return p.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no policy named %q; `sheaf policies` lists them", name)
	}
	return &c.Policies[i], nil
}

// Ranking is that of a policy, and may be nil.
func (c Config) Ranking(name string) policy.Ranking { return c.complete(name).Ranking }

// complete is a policy with the default's choices in its gaps. A job that names a policy which
// this program lacks, because another build accepted it, gets the default.
func (c Config) complete(name string) *policy.Policy {
	usual, _ := c.Policy(policy.Default)
	named, err := c.Policy(name)
	if err != nil {
		return usual
	}
	p := *named
	if p.Placement == nil && p.Planner == nil && p.Trigger == nil {
		p.Trigger, p.Ranking, p.MindsData = usual.Trigger, cmp.Or(p.Ranking, usual.Ranking), true
	}
	if p.Placement == nil { // also under a planner, for the tasks that are placed apart
		p.Placement = usual.Placement
	}
	if p.Replication == nil {
		p.Replication = usual.Replication
	}
	return &p
}

func (c *Core) policyNamed(name string) *policy.Policy {
	if c.policies[name] == nil {
		c.policies[name] = c.config.complete(name)
	}
	return c.policies[name]
}
