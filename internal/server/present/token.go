package present

import (
	"sheaf/client"
	"sheaf/internal/trust"
)

// Token leaves the secret out.
func Token(registry *trust.Registry, grant trust.Grant, logins int) client.Token {
	t := client.Token{
		ID: grant.Digest.ID(), Kind: string(grant.Kind), User: grant.Name, Host: grant.Host, Logins: logins,
		Created: UnixTime(grant.Created), Expires: UnixTime(grant.Expires), LoginsExpire: UnixTime(grant.LoginsExpire),
	}
	if user, ok := registry.User(grant.Name); ok {
		t.Role = client.Role(user.Role)
	}
	switch {
	case grant.Parent != nil:
		t.Kind, t.From = "login", grant.Parent.ID()
	case grant.Kind == trust.UserToken && grant.Local:
		t.Kind = "login"
	case grant.Name == trust.Owner:
		t.Kind = "owner"
	}
	if grant.Key != nil {
		t.Key = trust.Fingerprint(grant.Key)
	}
	return t
}

// TokenPurpose says in a few words whom a token is for.
func TokenPurpose(t client.Token) string {
	switch t.Kind {
	case "worker":
		return "for workers"
	case "server":
		return "for servers"
	case "login":
		return "a login of " + t.User
	}
	return "for " + t.User
}
