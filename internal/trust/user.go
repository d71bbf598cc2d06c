package trust

import (
	"fmt"
	"regexp"

	"sheaf/internal/spec"
)

// These names are no ordinary user's.
const (
	// Owner is the user who runs the grid.
	Owner = spec.GridOwner
	// Server stands, in the audit log, for the server acting by itself.
	Server = "server"
)

// Role says what a user may do. The words are stored.
type Role string

// The roles.
const (
	// RoleOwner is the owner's alone, who also appoints administrators.
	RoleOwner Role = "owner"
	// RoleAdmin manages workers, the users below and everybody's jobs.
	RoleAdmin Role = "admin"
	// RoleUser runs jobs, and sees no others.
	RoleUser Role = "user"
	// RoleViewer sees the state of every job but no output, and changes nothing.
	RoleViewer Role = "viewer"
)

// Administers reports whether the role is the owner's or an administrator's.
func (r Role) Administers() bool { return r == RoleOwner || r == RoleAdmin }

// Manages reports whether the role may give another, and act on the users who have that. An
// administrator manages no administrator, and so cannot extend their own access.
func (r Role) Manages(other Role) bool {
	return r == RoleOwner || r == RoleAdmin && !other.Administers()
}

// User is somebody who may use the grid.
type User struct {
	Name string `cbor:"1,keyasint"`
	Role Role   `cbor:"2,keyasint"`
	// Account is the local one under which workers that are root run their tasks.
	Account string `cbor:"3,keyasint,omitempty"`
}

// User finds a user. The owner is always there.
func (r *Registry) User(name string) (User, bool) {
	u, ok := r.Users[name]
	if !ok && name == Owner {
		return User{Name: Owner, Role: RoleOwner}, true
	}
	return u, ok
}

var userName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._@-]{0,63}$`)

// Validate refuses a user who cannot be enrolled.
func (u User) Validate() error {
	const rule = "use up to 64 letters, digits and the signs . _ @ -, starting with a letter or digit"
	switch {
	case !userName.MatchString(u.Name):
		return fmt.Errorf("%q cannot be a user's name: %s", u.Name, rule)
	case u.Name == Server:
		return fmt.Errorf("the name %q is kept for the server itself: choose another", u.Name)
	case u.Account != "" && !userName.MatchString(u.Account):
		return fmt.Errorf("%q cannot be an account's name: %s", u.Account, rule)
	case u.Name == Owner && u.Role != RoleOwner:
		return fmt.Errorf("the role of %q cannot change", u.Name)
	case u.Name != Owner && u.Role != RoleAdmin && u.Role != RoleUser && u.Role != RoleViewer:
		return fmt.Errorf("the role is %q, and must be user, viewer or admin", u.Role)
	}
	return nil
}
