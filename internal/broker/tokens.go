package broker

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/broker/market"
	"sheaf/internal/reach"
	"sheaf/internal/refusal"
	"sheaf/internal/trust"
)

// Role says what a broker's token is good for. The words are stored.
type Role string

// The roles. Each may read the tables and the queue.
const (
	// Owner is the broker's own home. It manages tokens and types, and may apply as a user does.
	Owner Role = "owner"
	// User applies for providers.
	User Role = "user"
	// Provider publishes one grid, under the token's name.
	Provider Role = "provider"
)

const (
	// kindPrefix comes before the role in a token's kind, so that it is never taken for a grid's.
	kindPrefix      = "broker-"
	defaultLifetime = 90 * 24 * time.Hour
	// keepExpired is how long the holder of an expired token is told so, and not that it is unknown.
	keepExpired = 90 * 24 * time.Hour
	maxTokens   = 10_000
)

// RoleOf returns the role that a token claims. That is empty unless it is a broker's token.
func RoleOf(token string) Role {
	t, err := trust.ParseToken(token)
	if role, ok := strings.CutPrefix(string(t.Kind), kindPrefix); ok && err == nil {
		return Role(role)
	}
	return ""
}

// TokenSpec describes a token to make.
type TokenSpec struct {
	Role Role   `json:"role"`
	Name string `json:"name"`
	// Lifetime defaults to 90 days.
	Lifetime client.Seconds `json:"lifetime,omitempty"`
}

// Token describes a token.
type Token struct {
	// Token is the secret, and Addresses are those in it. Only a new one has them.
	Token     string    `json:"token,omitempty"`
	Addresses []string  `json:"addresses,omitempty"`
	ID        string    `json:"id"`
	Role      Role      `json:"role"`
	Name      string    `json:"name"`
	Created   time.Time `json:"created"`
	// Expires is zero for the owner's.
	Expires time.Time `json:"expires,omitzero"`
}

func (t Token) expired(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }

func digestOf(t trust.Token) string {
	digest := t.Digest()
	return hex.EncodeToString(digest[:])
}

// authenticate finds what a secret allows now.
func (b *Broker) authenticate(digest string) (Token, error) {
	const remedy = "its owner makes a new one with `sheaf broker token`"
	t, known := b.identity.Tokens[digest]
	if !known {
		return t, refusal.New(client.CodeUnauthorized, "the broker does not know the token, or it has been revoked: "+remedy)
	}
	if t.expired(time.Now()) {
		return t, refusal.New(client.CodeUnauthorized, "the broker's token expired at %s: "+remedy, t.Expires.UTC().Format(time.RFC3339))
	}
	return t, nil
}

// changeTokens changes nothing unless the change is on disk.
func (b *Broker) changeTokens(change func(map[string]Token)) error {
	next := b.identity
	next.Tokens = map[string]Token{}
	maps.Copy(next.Tokens, b.identity.Tokens)
	if change(next.Tokens); len(next.Tokens) > maxTokens {
		return refusal.New(client.CodeBusy, "the broker has %d tokens, and makes no more: revoke some", maxTokens)
	}
	if err := next.save(b.dir); err != nil {
		return fmt.Errorf("the broker cannot save its tokens: %w", err)
	}
	b.identity.Tokens = next.Tokens
	return nil
}

// issue makes a token. It replaces those that expired long ago, and a new owner's replaces the old.
func (b *Broker) issue(spec TokenSpec, addresses []string) (Token, error) {
	now := time.Now()
	secret := trust.NewToken(trust.Kind(kindPrefix+spec.Role), b.identity.Authority.Pin(), addresses)
	t := Token{ID: secret.Digest().ID(), Role: spec.Role, Name: spec.Name, Created: now}
	if spec.Role != Owner {
		t.Expires = now.Add(cmp.Or(spec.Lifetime.Duration(), defaultLifetime))
	}
	err := b.changeTokens(func(tokens map[string]Token) {
		maps.DeleteFunc(tokens, func(_ string, old Token) bool {
			return old.expired(now.Add(-keepExpired)) || old.Role == Owner && t.Role == Owner
		})
		tokens[digestOf(secret)] = t
	})
	t.Token, t.Addresses = secret.Encode(), addresses
	return t, err
}

// OwnerToken returns the token for the broker's own home. That is the previous one, if it still holds,
// with the present addresses.
func (b *Broker) OwnerToken(previous string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	addresses := []string{b.identity.Listen}
	if host, port, _ := net.SplitHostPort(b.identity.Listen); reach.Everywhere(host) {
		addresses = trust.MergeAddresses([]string{net.JoinHostPort("127.0.0.1", port)}, b.addresses)
	}
	if old, err := trust.ParseToken(previous); err == nil {
		if t, err := b.authenticate(digestOf(old)); err == nil && t.Role == Owner {
			old.Addresses = addresses
			return old.Encode(), nil
		}
	}
	t, err := b.issue(TokenSpec{Role: Owner, Name: string(Owner)}, addresses)
	return t.Token, err
}

func (c *call) createToken(spec TokenSpec) (any, error) {
	switch err := market.CheckName(string(spec.Role), spec.Name); {
	case spec.Role != User && spec.Role != Provider:
		return nil, refusal.New(client.CodeInvalid, "a token is for a user or a provider")
	case err != nil:
		return nil, refusal.Invalid(err)
	case spec.Name == string(Owner):
		return nil, refusal.New(client.CodeInvalid, "the name %q is kept for the broker's own home: choose another", spec.Name)
	case spec.Lifetime < 0:
		return nil, refusal.New(client.CodeInvalid, "a token's lifetime cannot be negative")
	}
	t, err := c.issue(spec, c.addresses)
	if err == nil {
		c.log.Info("token made", "id", t.ID, "role", t.Role, "name", t.Name)
	}
	return t, err
}

func (c *call) listTokens() (any, error) {
	tokens := slices.SortedFunc(maps.Values(c.identity.Tokens), func(a, b Token) int { return a.Created.Compare(b.Created) })
	return slices.DeleteFunc(tokens, func(t Token) bool { return t.expired(time.Now()) }), nil
}

func (c *call) revokeToken() (any, error) {
	id := c.request.PathValue("id")
	var t Token
	var digest string
	for d, candidate := range c.identity.Tokens {
		if candidate.ID == id {
			t, digest = candidate, d
		}
	}
	if digest == "" {
		return nil, refusal.New(client.CodeNotFound, "the broker has no token with the id %.40q: `sheaf broker token list` lists them", id)
	}
	if t.Role == Owner {
		return nil, refusal.New(client.CodeConflict, "that is the owner's login, and without it nobody could manage the broker: "+
			"to replace it, run `sheaf broker logout --broker local` and restart the broker")
	}
	if err := c.changeTokens(func(tokens map[string]Token) { delete(tokens, digest) }); err != nil {
		return nil, err
	}
	if delete(c.limiters, digest); t.Role == Provider {
		c.market.Drop(t.Name, tokenEnded) // if it has another token, its next report brings it back
	}
	c.log.Info("token revoked", "id", t.ID, "role", t.Role, "name", t.Name)
	c.announce()
	return t, nil
}

// bearerDigest is empty unless a request has a token.
func bearerDigest(r *http.Request) string {
	t, err := trust.ParseToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if err != nil {
		return ""
	}
	return digestOf(t)
}
