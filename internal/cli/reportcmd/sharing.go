package reportcmd

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

// This file has the commands that show how a grid is divided.

func (a *app) queuesCommand() *cobra.Command {
	command := &cobra.Command{Use: "queues", Short: "List the queues, with their users and limits", Example: "  sheaf queues", Args: kit.NoArgs}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		queues, err := c.Queues(ctx)
		if err != nil {
			return err
		} else if a.JSON {
			return kit.PrintEach(a.App, queues)
		}
		table := a.Table("QUEUE", "SEQUENCE", "WORKERS", "SLOTS", "WAITING", "RULES")
		for _, q := range queues {
			table.Row(q.Name, strconv.Itoa(q.Sequence), strconv.Itoa(len(q.Workers)), fmt.Sprintf("%d/%d", q.SlotsUsed, q.Slots), kit.UnlessZero(q.Waiting), a.describeRules(q))
		}
		table.End()
		return nil
	}))
}

func (a *app) describeRules(q client.Queue) string {
	var rules []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			rules = append(rules, console.Inert(fmt.Sprintf(format, args...)))
		}
	}
	some := func(users []string) string {
		const most = 4
		if len(users) > most {
			return fmt.Sprintf("%s and %d more", strings.Join(users[:most-1], ", "), len(users)-most+1)
		} else if len(users) == 0 {
			return "nobody"
		}
		return strings.Join(users, ", ")
	}
	if !q.Open {
		rules = append(rules, a.Out.Paint(console.Yellow, "closed to you"))
	}
	add(q.Allow != nil, "for %s", some(q.Allow))
	add(len(q.Deny) > 0, "not for %s", some(q.Deny))
	add(q.OnRequest, "only with --queue")
	add(q.TimeLimit > 0, "tasks of up to %s", console.Duration(q.TimeLimit.Duration()))
	add(q.MaxCPUs > 0, "%s in all", console.Count(int64(q.MaxCPUs), "CPU"))
	add(q.MaxCPUsPerUser > 0, "%s a user", console.Count(int64(q.MaxCPUsPerUser), "CPU"))
	return strings.Join(rules, "; ")
}

func (a *app) resourcesCommand() *cobra.Command {
	command := &cobra.Command{Use: "resources", Short: "List the countable resources, such as licences", Example: "  sheaf resources", Args: kit.NoArgs}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		resources, err := c.Resources(ctx)
		if err != nil {
			return err
		} else if a.JSON {
			return kit.PrintEach(a.App, resources)
		}
		table := a.Table("RESOURCE", "IN USE", "OF")
		for _, r := range resources {
			table.Row(console.Inert(r.Name), fmt.Sprintf("%d/%d", r.Used, r.Count), map[bool]string{true: "the whole grid", false: "single workers"}[r.GridWide])
		}
		if !table.End() {
			a.Note("there are none; a worker offers one with --resource NAME=N, and the grid under resources in its configuration")
		}
		return nil
	}))
}

func (a *app) sharesCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "shares", Short: "Show who holds how much of the grid, and who is due it", Example: "  sheaf shares", Args: kit.NoArgs,
		Long: `Show who holds how much of the grid. DUE is the CPUs that fair share means a user to have: their
part by shares, and up to half of that more or less for recent use.`,
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		shares, err := c.Shares(ctx)
		if err != nil {
			return err
		} else if a.JSON {
			return a.PrintJSON(shares)
		}
		table := a.Table("USER", "SHARES", "DUE", "HOLDS", "JOBS", "WAITING", "RECENT USE")
		for _, u := range shares.Users {
			due := "-"
			if u.Due > 0 {
				due = humanize.FtoaWithDigits(u.Due, 1)
			}
			table.Row(console.Inert(u.User), humanize.Ftoa(u.Shares), due, kit.UnlessZero(int64(u.Held)), kit.UnlessZero(int64(u.Jobs)), kit.UnlessZero(u.Waiting), console.Duration(u.Used.Duration()))
		}
		if !table.End() {
			a.Note("nobody has used the grid lately")
		}
		a.Note("the order is %s, and past use counts half after %s", shares.Order, console.Duration(shares.HalfLife.Duration()))
		return nil
	}))
}
