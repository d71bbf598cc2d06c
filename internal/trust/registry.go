package trust

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// keepExpired is how long an expired token is remembered, so that whoever uses it
// is told that it has expired and not that it is unknown.
const keepExpired = 90 * 24 * time.Hour

// Fact is a change to the registry, as the journal stores it. One field is set.
type Fact struct {
	Founded *Authority `cbor:"1,keyasint,omitempty"`
	Granted *Grant     `cbor:"2,keyasint,omitempty"`
	// Revoked ends a token, and the logins that were made with it.
	Revoked *Digest `cbor:"3,keyasint,omitempty"`
	// Joined adds a worker, or replaces what is known of it.
	Joined *Member `cbor:"4,keyasint,omitempty"`
	// Enrolled adds a user, or replaces what is known of them.
	Enrolled *User `cbor:"5,keyasint,omitempty"`
	// Removed names a user who goes, with all their tokens.
	Removed string `cbor:"6,keyasint,omitempty"`
	// Departed names workers that are gone for good, with their credentials and their pilots' tokens.
	Departed []string `cbor:"7,keyasint,omitempty"`
}

// Grant is what the holder of a token may do. Its times are in Unix seconds.
type Grant struct {
	Digest Digest `cbor:"1,keyasint"`
	Kind   Kind   `cbor:"2,keyasint"`
	// Name is the user's, or the worker's for a MachineToken.
	Name string `cbor:"3,keyasint,omitempty"`
	// Expires is 0 for never, and so is LoginsExpire, which its logins get for their own.
	Expires      int64 `cbor:"4,keyasint,omitempty"`
	LoginsExpire int64 `cbor:"5,keyasint,omitempty"`
	Created      int64 `cbor:"6,keyasint,omitempty"`
	// Parent is set for a login, and is the token that it was made with.
	Parent *Digest `cbor:"7,keyasint,omitempty"`
	// Key is the public half of the one that its holder signs jobs with, if there is one.
	Key []byte `cbor:"8,keyasint,omitempty"`
	// Local is set if the server made it for its own home, or for the worker in its own process.
	Local bool `cbor:"9,keyasint,omitempty"`
	// Host is the name that a login's machine gave for itself.
	Host string `cbor:"10,keyasint,omitempty"`
	// Pilot, if set, names the one worker that a JoinToken admits.
	Pilot string `cbor:"11,keyasint,omitempty"`
}

// Expired reports whether the token's time is over.
func (g Grant) Expired(now time.Time) bool { return g.Expires != 0 && now.Unix() >= g.Expires }

// Registry is the sum of the facts. Its zero value is empty, and it encodes as
// its own checkpoint.
type Registry struct {
	Authority *Authority        `cbor:"1,keyasint,omitempty"`
	Grants    map[Digest]Grant  `cbor:"2,keyasint,omitempty"`
	Members   map[string]Member `cbor:"3,keyasint,omitempty"`
	// Users may lack the owner: see [Registry.User].
	Users map[string]User `cbor:"4,keyasint,omitempty"`
	// Barred has the keys of revoked workers, also once another has taken the name.
	Barred map[string]bool `cbor:"5,keyasint,omitempty"`

	pruned int64 // when, in Unix seconds
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// Apply changes the registry by one fact.
func (r *Registry) Apply(fact Fact) error {
	switch {
	case fact.Founded != nil:
		r.Authority = fact.Founded
	case fact.Granted != nil:
		set(&r.Grants, fact.Granted.Digest, *fact.Granted)
	case fact.Revoked != nil:
		maps.DeleteFunc(r.Grants, func(d Digest, g Grant) bool {
			return d == *fact.Revoked || g.Parent != nil && *g.Parent == *fact.Revoked
		})
	case fact.Joined != nil:
		m := *fact.Joined
		delete(r.Grants, r.Members[m.Name].Credential)
		set(&r.Members, m.Name, m)
		set(&r.Grants, m.Credential, Grant{Digest: m.Credential, Kind: MachineToken, Name: m.Name})
		if delete(r.Barred, m.Key); m.Standing == Revoked {
			set(&r.Barred, m.Key, true)
		}
	case fact.Enrolled != nil:
		set(&r.Users, fact.Enrolled.Name, *fact.Enrolled)
	case fact.Removed != "":
		delete(r.Users, fact.Removed)
		maps.DeleteFunc(r.Grants, func(_ Digest, g Grant) bool { return g.Kind == UserToken && g.Name == fact.Removed })
	case fact.Departed != nil:
		for _, name := range fact.Departed {
			delete(r.Grants, r.Members[name].Credential)
			delete(r.Members, name)
		}
		maps.DeleteFunc(r.Grants, func(_ Digest, g Grant) bool { return g.Pilot != "" && slices.Contains(fact.Departed, g.Pilot) })
	default:
		return errors.New("an identity fact of an unknown kind")
	}
	return nil
}

// Logins counts, for each token, the logins made with it that still hold.
func (r *Registry) Logins(now time.Time) map[Digest]int {
	counts := map[Digest]int{}
	for _, g := range r.Grants {
		if g.Parent != nil && !g.Expired(now) {
			counts[*g.Parent]++
		}
	}
	return counts
}

// Prune forgets tokens that expired long ago. One stays while it has logins, so that
// revoking it can still end them. A pilot's goes at once, since there are so many.
// It looks at every token, and so does nothing twice in one second.
func (r *Registry) Prune(now time.Time) {
	if r.pruned == now.Unix() {
		return
	}
	r.pruned = now.Unix()
	logins := r.Logins(now)
	maps.DeleteFunc(r.Grants, func(d Digest, g Grant) bool {
		return g.Expired(now.Add(-keepExpired)) && logins[d] == 0 || g.Pilot != "" && g.Expired(now)
	})
}

// Authenticate returns what the token with some digest allows.
func (r *Registry) Authenticate(d Digest, now time.Time) (Grant, error) {
	const remedy = "an administrator makes a new token with `sheaf token`"
	grant, ok := r.Grants[d]
	if !ok {
		return Grant{}, errors.New("this grid does not know the token, or it has been revoked: " + remedy)
	} else if !grant.Expired(now) {
		return grant, nil
	}
	what := "token"
	if grant.Parent != nil {
		what = "login"
	}
	return Grant{}, fmt.Errorf("the %s expired at %s: %s", what, time.Unix(grant.Expires, 0).UTC().Format(time.RFC3339), remedy)
}
