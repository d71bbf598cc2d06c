package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/server/audit"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// This file decides who may make a request, and ends those that are under way when that changes.

// audience is who may call a route.
type audience int

const (
	// everyRole includes viewers. Its routes show no output, and change nothing but the caller's own tokens.
	everyRole audience = iota + 1
	// submitters are all users but viewers.
	submitters
	administrators
	// applicants hold a token for workers. They become members, and once approved, workers.
	applicants
	members
	workers
	// recruits hold a token for servers, and become servers.
	recruits
	servers
)

func (a audience) kind() trust.Kind {
	switch a {
	case applicants:
		return trust.JoinToken
	case members, workers:
		return trust.MachineToken
	case recruits:
		return trust.ServerToken
	case servers:
		return trust.ClusterToken
	}
	return trust.UserToken
}

var purposes = map[trust.Kind]string{
	trust.UserToken:    "a user's token (from `sheaf token user`)",
	trust.JoinToken:    "a token for workers (from `sheaf token worker`)",
	trust.MachineToken: "a worker's own credential",
	trust.ServerToken:  "a token for servers (from `sheaf token server`)",
	trust.ClusterToken: "a server's own credential",
}

// isAdmin reports whether the caller is an administrator, as the owner is.
func (c *call) isAdmin() bool { return c.role.Administers() }

// seesEverybody reports whether the caller may see the state of all users' jobs.
func (c *call) seesEverybody() bool { return c.isAdmin() || c.role == trust.RoleViewer }

// mayAccess reports whether the caller may do with a job what the route does. It holds for a
// viewer and any job, since a viewer is let only into the routes that show a job's state.
func (c *call) mayAccess(job *spec.Job) bool {
	return c.grant.Name == job.Owner || c.seesEverybody()
}

// serve answers one request of a route.
func (r route) serve(c *call) {
	c.ctx, c.cut = context.WithCancelCause(c.r.Context())
	defer c.cut(nil)
	defer c.survive()
	err := c.authenticate()
	if err == nil {
		defer c.leave()
		if err = c.checkQuery(queries[r.pattern]); err == nil {
			err = r.handle(c)
		}
		if err == nil && c.intrusion != nil {
			err = c.Do(func() error { return nil })
		}
	}
	if refused, wasCut := context.Cause(c.ctx).(*client.Error); wasCut && err != nil { //nolint:errorlint // it is never wrapped
		err = refused
	}
	c.finish(err)
}

// authenticate admits a request. If it succeeds, the caller calls leave.
func (c *call) authenticate() (err error) {
	if c.Grid, err = c.host.Grid(); err != nil {
		return err
	}
	bearer, ok := strings.CutPrefix(c.r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return refusal.New(client.CodeUnauthorized, "the request has no `Authorization: Bearer TOKEN` header")
	}
	if c.token, err = trust.ParseToken(bearer); err != nil {
		return refusal.New(client.CodeUnauthorized, "%v", err)
	}
	return c.Read(func() (err error) {
		if c.grant, c.role, err = c.authorize(); err != nil {
			return err
		}
		if c.unguard = c.Guard(c.reconsider); c.grant.Expires != 0 {
			c.expiry = time.AfterFunc(time.Until(time.Unix(c.grant.Expires, 0)), func() {
				_ = c.Read(func() error { c.reconsider(); return nil }) // a grid that has stopped ends its requests itself
			})
		}
		return nil
	})
}

func (c *call) leave() {
	if c.unguard(); c.expiry != nil {
		c.expiry.Stop()
	}
}

// authorize checks the request's token against the registry as it is now. The caller holds the lock.
func (c *call) authorize() (grant trust.Grant, role trust.Role, err error) {
	if c.token.Kind == trust.ClusterToken && c.token.Digest() == c.Registry.Authority.ClusterToken(nil).Digest() {
		grant = trust.Grant{Digest: c.token.Digest(), Kind: trust.ClusterToken, Name: trust.Server}
	} else if grant, err = c.Registry.Authenticate(c.token.Digest(), time.Now()); err != nil {
		return grant, "", refusal.New(client.CodeUnauthorized, "%v", err)
	}
	if grant.Kind == trust.UserToken {
		user, _ := c.Registry.User(grant.Name)
		role = user.Role
	}
	switch standing := c.Registry.Members[grant.Name].Standing; {
	case grant.Kind != c.audience.kind():
		err = refusal.New(client.CodeForbidden, "that is %s, and this needs %s", purposes[grant.Kind], purposes[c.audience.kind()])
	case c.audience == administrators && !role.Administers():
		err = refusal.New(client.CodeForbidden, "only the grid's administrators may do that, and %s is a %s: ask one of them", grant.Name, role)
	case c.audience == submitters && role != trust.RoleUser && !role.Administers():
		err = refusal.New(client.CodeForbidden, "%s is a viewer, who sees the state of jobs and can do no more: ask an administrator for the role user", grant.Name)
	case c.audience == workers && standing != trust.Approved:
		err = refusal.New(client.CodeForbidden, "the worker %s is %s", grant.Name, standing)
	}
	return grant, role, err
}

// stillAllowed is the refusal of a request that would not be admitted now as it was. The caller holds the lock.
func (c *call) stillAllowed() error {
	_, role, err := c.authorize()
	if err == nil && role != c.role { // a client makes it again, and is judged by the new role
		return refusal.New(client.CodeUnavailable, "the role of %s has just changed: try again", c.grant.Name)
	}
	return err
}

// reconsider ends a request, by its context, if it is no longer allowed. The caller holds the lock.
func (c *call) reconsider() {
	if err := c.stillAllowed(); err != nil {
		c.cut(err)
	}
}

// Do is the grid's, for a request. It changes nothing for a caller who has lost the right to, and
// puts an act on another user's job on record in the same round.
func (c *call) Do(apply func() error) error {
	return c.Grid.Do(func() error {
		err := c.stillAllowed()
		if err == nil {
			err = apply()
		}
		if act := c.intrusion; act != nil && err == nil {
			c.Audit(c.actor(), act.Action, act.Target, act.Detail)
			c.intrusion = nil
		}
		return err
	})
}

// job finds the job that the path names, if the caller may access it.
func (c *call) job() (id int64, job *spec.Job, err error) {
	id, _ = strconv.ParseInt(c.r.PathValue("job"), 10, 64)
	err = c.Read(func() error {
		if job = c.Core.Spec(id); job == nil || !c.mayAccess(job) {
			return refusal.New(client.CodeNotFound, "there is no job %s; `sheaf status` lists the jobs", c.r.PathValue("job"))
		}
		return nil
	})
	if err == nil && job.Owner != c.grant.Name && c.audience != everyRole && !c.intruded {
		err = c.intrude(id, job)
	}
	return id, job, err
}

// intrude notes that an administrator acts on another user's job, under the last word of the route.
// A change is put on record when it is made, and a reading before it begins.
func (c *call) intrude(id int64, job *spec.Job) error {
	verb := path.Base(c.r.URL.Path)
	switch {
	case verb == "events" && c.r.URL.Query().Get("output") == "": // that is only its state
		return nil
	case c.r.Method == http.MethodGet:
		verb = "read"
	case c.r.Method == http.MethodDelete:
		verb = "forget"
	}
	c.intruded, c.intrusion = true, &audit.Entry{Action: "job." + verb, Target: fmt.Sprint(id), Detail: "of " + job.Owner}
	if verb != "read" {
		return nil
	}
	c.intrusion.Detail = path.Base(c.r.URL.Path) + " " + c.intrusion.Detail
	return c.Do(func() error { return nil })
}

func (c *call) actor() audit.Actor {
	host, _, err := net.SplitHostPort(c.r.RemoteAddr)
	if err != nil {
		host = "inside"
	}
	return audit.Actor{User: c.grant.Name, Token: c.grant.Digest.ID(), Address: host}
}
