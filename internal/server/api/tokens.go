package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/reach"
	"sheaf/internal/refusal"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/present"
	"sheaf/internal/trust"
)

// This file has the routes of tokens and logins.

// The lifetimes of tokens, unless another is asked for.
var lifetimes = map[string]time.Duration{"worker": 7 * 24 * time.Hour, "user": 7 * 24 * time.Hour, "owner": 24 * time.Hour, "server": time.Hour}

const (
	// maxLogins bounds the logins of one token, so that no user can fill the registry.
	maxLogins   = 1000
	maxHostName = 255
)

// grantFor checks a request for a token.
func grantFor(r *client.TokenSpec) (trust.Grant, error) {
	grant := trust.Grant{Kind: trust.UserToken, Name: r.User, Expires: grid.Expiry(cmp.Or(r.Lifetime.Duration(), lifetimes[r.Kind]))}
	switch {
	case lifetimes[r.Kind] == 0:
		return grant, refusal.New(client.CodeInvalid, "a token's kind is user, worker, server or owner, not %q", r.Kind)
	case r.Lifetime < 0 || len(r.Addresses) > reach.MaxAddresses:
		return grant, refusal.New(client.CodeInvalid, "a token needs a positive lifetime and at most %d addresses", reach.MaxAddresses)
	case r.Kind != "user" && (r.User != "" || r.UserChange != client.UserChange{}):
		return grant, refusal.New(client.CodeInvalid, "only a token of the kind user has a name, a role and an account")
	case r.User == trust.Owner:
		return grant, refusal.New(client.CodeInvalid, "%q is the grid's owner, whose tokens come from `sheaf token owner`: choose another name", r.User)
	case r.Kind == "worker":
		grant.Kind = trust.JoinToken
		return grant, nil
	case r.Kind == "server":
		grant.Kind = trust.ServerToken
		return grant, nil
	case r.Kind == "owner":
		grant.Name = trust.Owner
	}
	if r.Lifetime > 0 {
		grant.LoginsExpire = grant.Expires
	}
	return grant, nil
}

func (c *call) createToken() error {
	var request client.TokenSpec
	if err := c.decode(&request); err != nil {
		return err
	}
	grant, err := grantFor(&request)
	if err != nil {
		return err
	}
	if grant.Kind == trust.ServerToken && c.grant.Name != trust.Owner {
		return errHasTheKeys
	}
	var token *client.Token
	err = c.Do(func() (err error) {
		var warnings []string
		if grant.Kind == trust.UserToken {
			if warnings, err = c.enrol(grant.Name, request.UserChange); err != nil {
				return err
			}
		}
		token, err = c.Issue(c.actor(), grant, c.host.TokenAddresses(request.Addresses))
		token.Warnings = warnings
		return err
	})
	if err != nil {
		return err
	}
	return c.reply(token)
}

// login makes a login that ends when its token is revoked, and when that says. It cannot itself be
// exchanged, so that revoking it leaves its holder nothing.
func (c *call) login() error {
	var request struct {
		Key  []byte `json:"key"`
		Host string `json:"host"`
	}
	switch err := c.decode(&request); {
	case err != nil:
		return err
	case request.Key != nil && !trust.IsKey(request.Key) || len(request.Host) > maxHostName:
		return refusal.New(client.CodeInvalid, "a login's key is an Ed25519 public key, and its host has at most %d bytes", maxHostName)
	case c.grant.Parent != nil:
		return refusal.New(client.CodeForbidden, "that is a login already: log in with the token that it was made with, or a new one from `sheaf token user`")
	}
	var token *client.Token
	err := c.Do(func() (err error) {
		if c.Registry.Logins(time.Now())[c.grant.Digest] >= maxLogins {
			return refusal.New(client.CodeConflict, "the token has %d logins: end some with `sheaf token revoke`", maxLogins)
		}
		token, err = c.Issue(c.actor(), trust.Grant{
			Kind: trust.UserToken, Name: c.grant.Name, Expires: c.grant.LoginsExpire, Parent: new(c.grant.Digest), Key: request.Key, Host: request.Host,
		}, c.token.Addresses)
		return err
	})
	if err != nil {
		return err
	}
	return c.reply(token)
}

// seesToken reports whether a grant is one for the caller's listing.
func (c *call) seesToken(grant trust.Grant) bool {
	return grant.Kind == trust.UserToken && grant.Name == c.grant.Name || grant.Kind != trust.MachineToken && c.isAdmin()
}

func (c *call) listTokens() error {
	var tokens []client.Token
	err := c.Read(func() error {
		now := time.Now()
		logins := c.Registry.Logins(now)
		for digest, grant := range c.Registry.Grants {
			if c.seesToken(grant) && (!grant.Expired(now) || logins[digest] > 0) {
				token := present.Token(&c.Registry, grant, logins[digest])
				token.Current = digest == c.grant.Digest
				tokens = append(tokens, token)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(tokens, func(a, b client.Token) int {
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.From, b.From), strings.Compare(a.ID, b.ID))
	})
	return replyLines(c, tokens)
}

func (c *call) whoami() error { return c.reply(map[string]any{"name": c.grant.Name, "role": c.role}) }

func (c *call) logout() error { return c.revokeTokenWithID(c.grant.Digest.ID()) }

func (c *call) revokeToken() error { return c.revokeTokenWithID(c.r.PathValue("token")) }

func (c *call) revokeTokenWithID(id string) error {
	var token client.Token
	err := c.Do(func() error {
		for digest, grant := range c.Registry.Grants {
			if digest.ID() != id || !c.seesToken(grant) {
				continue
			}
			token = present.Token(&c.Registry, grant, c.Registry.Logins(time.Now())[digest])
			if token.Current = digest == c.grant.Digest; grant.Name != c.grant.Name && !c.role.Manages(trust.Role(token.Role)) {
				return errOwnerOnly
			}
			detail := present.TokenPurpose(token)
			if token.Logins > 0 {
				detail += fmt.Sprintf(", with its logins (%d)", token.Logins)
			}
			c.Audit(c.actor(), "token.revoke", id, detail)
			return c.Withdraw(trust.Fact{Revoked: &digest})
		}
		return refusal.New(client.CodeNotFound, "there is no token with the id %q; `sheaf token list` lists them", id)
	})
	if err != nil {
		return err
	}
	return c.reply(token)
}
