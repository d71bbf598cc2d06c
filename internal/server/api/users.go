package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

var errOwnerOnly = refusal.New(client.CodeForbidden, "only the grid's owner may appoint administrators, or act for one or for the owner")

// enrol makes or changes a user, inside a round, if the caller manages them before and after.
func (c *call) enrol(name string, change client.UserChange) (warnings []string, err error) {
	before, known := c.Registry.User(name)
	user := trust.User{Name: name, Role: cmp.Or(trust.Role(change.Role), before.Role, trust.RoleUser), Account: *cmp.Or(change.Account, &before.Account)}
	switch err := user.Validate(); {
	case err != nil:
		return nil, refusal.Invalid(err)
	case !c.role.Manages(before.Role) || !c.role.Manages(user.Role):
		return nil, errOwnerOnly
	case user == before:
		return nil, nil
	}
	action, detail := "user.change", fmt.Sprintf("role %s, account %s", user.Role, cmp.Or(user.Account, "none"))
	if !known {
		action = "user.create"
		if left := len(c.jobsOf(name)); left > 0 {
			warnings = append(warnings, fmt.Sprintf("%s takes over %s from an earlier user of that name; `sheaf forget` removes jobs",
				name, english.Plural(left, "job", "")))
		}
	}
	if user.Account == "root" && before.Account != "root" {
		warnings = append(warnings, "only workers with --allow-root take the account root; the others use an unprivileged one")
	}
	c.Audit(c.actor(), action, name, detail)
	return warnings, c.Withdraw(trust.Fact{Enrolled: &user})
}

// jobsOf has each of a user's jobs, and whether it has ended. The caller holds the lock.
func (c *call) jobsOf(user string) map[int64]bool {
	jobs := map[int64]bool{}
	for view := range c.Core.JobsWhere(func(job *spec.Job, _ bool) bool { return job.Owner == user }) {
		jobs[view.ID] = view.Status.Final()
	}
	return jobs
}

// users describes every user, by name. The caller holds the lock.
func (c *call) users() map[string]client.User {
	logins, jobs, now := map[string]int{}, map[string]int{}, time.Now()
	for _, grant := range c.Registry.Grants {
		if (grant.Parent != nil || grant.Local) && !grant.Expired(now) {
			logins[grant.Name]++
		}
	}
	for view := range c.Core.JobsWhere(func(_ *spec.Job, ended bool) bool { return !ended }) {
		jobs[view.Spec.Owner]++
	}
	users := map[string]client.User{}
	for _, name := range append(slices.Collect(maps.Keys(c.Registry.Users)), trust.Owner) {
		u, _ := c.Registry.User(name)
		users[name] = client.User{Name: name, Role: client.Role(u.Role), Account: u.Account, Logins: logins[name], Jobs: jobs[name]}
	}
	return users
}

func (c *call) listUsers() error {
	var users map[string]client.User
	if err := c.Read(func() error { users = c.users(); return nil }); err != nil {
		return err
	}
	return replyLines(c, slices.SortedFunc(maps.Values(users), func(a, b client.User) int { return cmp.Compare(a.Name, b.Name) }))
}

func noUser(name string) error {
	return refusal.New(client.CodeNotFound, "there is no user %q; `sheaf user list` lists them, and `sheaf token user` makes one", name)
}

func (c *call) changeUser() error {
	var change client.UserChange
	if err := c.decode(&change); err != nil {
		return err
	}
	var user client.User
	name := c.r.PathValue("user")
	err := c.Do(func() error {
		if _, known := c.Registry.User(name); !known {
			return noUser(name)
		}
		_, err := c.enrol(name, change)
		user = c.users()[name]
		return err
	})
	if err != nil {
		return err
	}
	return c.reply(user)
}

// removeUser leaves the user's jobs to administrators until they are forgotten. The files of their
// bundles go as orphans.
func (c *call) removeUser() error {
	var user client.User
	name := c.r.PathValue("user")
	err := c.Do(func() error {
		switch user = c.users()[name]; {
		case user.Name == "":
			return noUser(name)
		case !c.role.Manages(trust.Role(user.Role)):
			return errOwnerOnly
		case name == trust.Owner:
			return refusal.New(client.CodeConflict, "the grid's owner cannot be removed; `sheaf token revoke` ends a login")
		}
		jobs := c.jobsOf(name)
		// Later jobs first, so that they end as cancelled and not as failed for those that they wait for.
		for _, id := range slices.Backward(slices.Sorted(maps.Keys(jobs))) {
			if jobs[id] {
				continue
			} else if _, err := c.Core.Change(core.Change{Job: id, Action: core.Cancel}); err != nil {
				return err
			}
		}
		c.Dispossess(name)
		c.Audit(c.actor(), "user.remove", name, "cancelled "+english.Plural(user.Jobs, "job", ""))
		return c.Withdraw(trust.Fact{Removed: name})
	})
	if err != nil {
		return err
	}
	return c.reply(user)
}

func (c *call) showAudit() error {
	last, err := c.number("last", 0)
	if err != nil {
		return err
	}
	var log audit.Log
	if err := c.Read(func() error { log = c.AuditLog; return nil }); err != nil {
		return err
	}
	lines := c.lines()
	return log.Each(c.Blobs, last, func(e audit.Entry) error {
		return lines.Encode(client.AuditEntry{
			Seq: e.Seq, At: present.Instant(e.At), User: e.By.User, Token: e.By.Token, Address: e.By.Address, Action: e.Action, Target: e.Target, Detail: e.Detail,
		})
	})
}
