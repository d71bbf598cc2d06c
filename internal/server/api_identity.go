package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/reach"
	"sheaf/internal/refusal"
	"sheaf/internal/server/audit"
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

func expiry(lifetime time.Duration) int64 { return time.Now().Add(lifetime).Unix() + 1 }

// issue makes a token for a grant, inside a round.
func (g *grid) issue(by audit.Actor, grant trust.Grant, addresses []string) (*client.Token, error) {
	token := trust.NewToken(grant.Kind, g.registry.Authority.Pin(), addresses)
	grant.Digest, grant.Created = token.Digest(), time.Now().Unix()
	answer := present.Token(&g.registry, grant, 0)
	answer.Token, answer.Addresses = token.Encode(), addresses
	detail := present.TokenPurpose(answer)
	if grant.Expires != 0 {
		detail += ", until " + answer.Expires.Format(time.RFC3339)
	}
	g.audit(by, "token.create", answer.ID, detail)
	return &answer, g.identify(trust.Fact{Granted: &grant})
}

// grantFor checks a request for a token.
func grantFor(r *client.TokenSpec) (trust.Grant, error) {
	grant := trust.Grant{Kind: trust.UserToken, Name: r.User, Expires: expiry(cmp.Or(r.Lifetime.Duration(), lifetimes[r.Kind]))}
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
	err = c.do(func() (err error) {
		var warnings []string
		if grant.Kind == trust.UserToken {
			if warnings, err = c.enrol(grant.Name, request.UserChange); err != nil {
				return err
			}
		}
		token, err = c.issue(c.actor(), grant, c.server.tokenAddresses(request.Addresses))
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
	err := c.do(func() (err error) {
		if c.registry.Logins(time.Now())[c.grant.Digest] >= maxLogins {
			return refusal.New(client.CodeConflict, "the token has %d logins: end some with `sheaf token revoke`", maxLogins)
		}
		token, err = c.issue(c.actor(), trust.Grant{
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
	err := c.read(func() error {
		now := time.Now()
		logins := c.registry.Logins(now)
		for digest, grant := range c.registry.Grants {
			if c.seesToken(grant) && (!grant.Expired(now) || logins[digest] > 0) {
				token := present.Token(&c.registry, grant, logins[digest])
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
	err := c.do(func() error {
		for digest, grant := range c.registry.Grants {
			if digest.ID() != id || !c.seesToken(grant) {
				continue
			}
			token = present.Token(&c.registry, grant, c.registry.Logins(time.Now())[digest])
			if token.Current = digest == c.grant.Digest; grant.Name != c.grant.Name && !c.role.Manages(trust.Role(token.Role)) {
				return errOwnerOnly
			}
			detail := present.TokenPurpose(token)
			if token.Logins > 0 {
				detail += fmt.Sprintf(", with its logins (%d)", token.Logins)
			}
			c.audit(c.actor(), "token.revoke", id, detail)
			return c.withdraw(trust.Fact{Revoked: &digest})
		}
		return refusal.New(client.CodeNotFound, "there is no token with the id %q; `sheaf token list` lists them", id)
	})
	if err != nil {
		return err
	}
	return c.reply(token)
}

// withdraw is identify for a fact that may take rights away.
func (g *grid) withdraw(fact trust.Fact) error {
	defer g.reconsiderCalls()
	return g.identify(fact)
}
