// Package home is the layout of SHEAF_HOME: at most one server's state, the
// user's logins, and the state of workers.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"

	"sheaf/internal/disk"
	"sheaf/internal/trust"
)

// LocalGrid is the name under which a server logs its own home in.
const LocalGrid = "local"

// The variables that carry secrets, which keeps those out of `ps`. A server's token has one of its own,
// so that a server is not sent to join by a worker's.
const (
	JoinVariable       = "SHEAF_JOIN"
	ServerJoinVariable = "SHEAF_SERVER_JOIN"
	NATSVariable       = "SHEAF_NATS"
)

// Secret reports whether NAME=VALUE sets one of those, and so must not travel with the rest of an environment.
func Secret(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return name == JoinVariable || name == ServerJoinVariable || name == NATSVariable
}

const loginsVersion = 1

// Home is a directory, which need not exist yet.
type Home string

// Default is $SHEAF_HOME, or else "sheaf" in the user's state directory.
func Default() Home {
	dir := os.Getenv("SHEAF_HOME")
	if dir == "" {
		dir = filepath.Join(xdg.StateHome, "sheaf")
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return Home(dir)
}

// Server is the server's directory.
func (h Home) Server() string { return filepath.Join(string(h), "server") }

// Workers is the directory that holds a directory for each worker of one
// machine. Homes are often shared between machines.
func (h Home) Workers(hostname string) string { return filepath.Join(string(h), "workers", hostname) }

// Login is a grid that the user can reach.
type Login struct {
	Grid  string `json:"grid"`
	Token string `json:"token"`
}

type loginsFile struct {
	Version int `json:"version"`
	// Logins has the latest last.
	Logins []Login `json:"logins"`
}

func (h Home) loginsPath() string { return filepath.Join(string(h), "logins.json") }

// Logins lists the logins. The last is the default.
func (h Home) Logins() ([]Login, error) {
	var file loginsFile
	err := disk.ReadJSON(h.loginsPath(), loginsVersion, &file, "remove it and log in again")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return file.Logins, err
}

// ErrNoLogin means that there is no login at all.
var ErrNoLogin = errors.New("not logged in to a grid: start one with `sheaf server start`, or join one with `sheaf login TOKEN`")

// Login finds the named login, or the default if the name is empty.
func (h Home) Login(grid string) (Login, error) {
	logins, err := h.Logins()
	if err != nil {
		return Login{}, err
	}
	var names []string
	for _, login := range slices.Backward(logins) {
		if grid == "" || login.Grid == grid {
			return login, nil
		}
		names = append(names, login.Grid)
	}
	if grid == "" {
		return Login{}, ErrNoLogin
	}
	if names == nil {
		names = []string{"none"}
	}
	return Login{}, fmt.Errorf("there is no login named %q (there are: %s)", grid, strings.Join(names, ", "))
}

var gridName = regexp.MustCompile(`^[\w.:-]{1,100}$`)

// CheckGridName refuses what cannot name a login.
func CheckGridName(name string) error {
	if !gridName.MatchString(name) {
		return fmt.Errorf("%q cannot name a grid: use letters, digits, dots and dashes", name)
	}
	return nil
}

// Save stores a login. It becomes the default if it is new, or if asked.
func (h Home) Save(login Login, makeDefault bool) error {
	return h.update(func(logins []Login) []Login {
		i := slices.IndexFunc(logins, func(l Login) bool { return l.Grid == login.Grid })
		if i < 0 {
			return append(logins, login)
		}
		if makeDefault {
			return append(slices.Delete(logins, i, i+1), login)
		}
		logins[i] = login
		return logins
	})
}

// Readdress changes where the logins with a token's secret look for their grid.
func (h Home) Readdress(token trust.Token, addresses []string) error {
	return h.update(func(logins []Login) []Login {
		for i, login := range logins {
			if saved, err := trust.ParseToken(login.Token); err == nil && saved.Digest() == token.Digest() {
				saved.Addresses = addresses
				logins[i].Token = saved.Encode()
			}
		}
		return logins
	})
}

// Remove forgets a login.
func (h Home) Remove(grid string) error {
	return h.update(func(logins []Login) []Login {
		return slices.DeleteFunc(logins, func(l Login) bool { return l.Grid == grid })
	})
}

func (h Home) update(change func([]Login) []Login) error {
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(string(h), "logins.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	logins, err := h.Logins()
	if err != nil {
		return err
	}
	return disk.WriteJSON(h.loginsPath(), loginsFile{loginsVersion, change(logins)})
}
