package present

import (
	"cmp"
	"math"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/layout"
)

// Queue shows a queue to a user.
func Queue(q core.QueueView, user string) client.Queue {
	return client.Queue{
		Name: q.Name, Sequence: q.Sequence, Open: q.Admits(user), OnRequest: q.OnRequest, Allow: q.Allow, Deny: q.Deny,
		Workers: append([]string{}, q.Workers...), Slots: q.CPUs, SlotsUsed: q.Used, Waiting: q.Waiting,
		TimeLimit: Seconds(q.TimeLimit), MaxCPUs: q.MaxCPUs, MaxCPUsPerUser: q.MaxCPUsPerUser,
	}
}

// Shares leaves out the users who have nothing in the grid, and have used next to none of it.
func Shares(views []core.ShareView, rules core.Config) client.Shares {
	answer := client.Shares{Order: rules.OrderName, HalfLife: Seconds(cmp.Or(rules.Layout.HalfLife, layout.DefaultHalfLife)), Users: []client.Share{}}
	for _, v := range views {
		if v.Jobs > 0 || v.Held > 0 || v.Used >= 0.5 {
			answer.Users = append(answer.Users, client.Share{
				User: v.User, Shares: v.Shares, Due: math.Round(v.Due*100) / 100, Held: v.Held, Jobs: v.Jobs, Waiting: v.Waiting, Used: client.Seconds(math.Round(v.Used)),
			})
		}
	}
	return answer
}
