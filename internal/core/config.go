package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/policy"
)

// Config is what a core is built with.
type Config struct {
	// Policies are those that jobs may name. They include the default.
	Policies  []policy.Policy
	Order     policy.Order
	OrderName string
	// NoPrefetch is for a shell whose round trips take no time, and NoLeases for one that
	// tells the core of every loss itself.
	NoPrefetch, NoLeases bool
	// NoForecast keeps policies from knowing which workers may leave.
	NoForecast bool
}

// DefaultConfig has the built-in policies, and the default order.
func DefaultConfig() Config {
	config, _ := Configure(policy.Builtin(), "", "")
	return config
}

// Configure sets up a grid whose own policy and job order have the given names. Without an
// order it takes that of the policy, or else the default.
func Configure(policies []policy.Policy, name, order string) (Config, error) {
	config := Config{Policies: policies}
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
