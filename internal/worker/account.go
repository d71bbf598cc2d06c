package worker

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"sheaf/internal/probe"
	"sheaf/internal/proc"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// This file decides whether an attempt may run, and under which account.

const (
	// unprivileged is the account for a user who has none. Its number serves where it has no name.
	unprivileged   = "nobody"
	unprivilegedID = 65534
	// accountLife is how long a change to a local account can go unnoticed.
	accountLife = time.Minute
	// maxVerified bounds the jobs that are remembered as verified.
	maxVerified = 4096
)

// gatekeeper remembers what is too slow to find out for every attempt.
type gatekeeper struct {
	host, uid string

	mu       sync.Mutex
	verified map[trust.Digest]bool
	// latest is the last template that was verified, which the attempts of one order share.
	latest *spec.Run

	lookingUp sync.Mutex
	accounts  map[string]*proc.Account // nil for a name that is none here
	lookedUp  time.Time
}

func newGatekeeper() *gatekeeper {
	return &gatekeeper{host: probe.Host(), uid: probe.UID(), verified: map[trust.Digest]bool{}}
}

// admit checks an attempt against its job's signature, and sets its account. Nothing of an attempt
// may run before that, and all of it runs through [Worker.command].
func (w *Worker) admit(a *attempt) (err error) {
	if err := w.verify(a); err != nil {
		if w.complaints.Allow() {
			w.config.Log.Warn("refusing a job", "job", a.Job, "error", err)
		}
		return fmt.Errorf("the worker refuses the job: %w", err)
	}
	a.account, err = w.accountFor(a.Run.Signature.User, a.Run.Accounts)
	return err
}

func (w *Worker) verify(a *attempt) error {
	if err := w.gate.verify(w.identity.verifier, a.Run); err != nil {
		return err
	}
	for place := range a.count() {
		_, values := a.item(place)
		if err := trust.VerifyTask(a.Run.Signature.Leeway, values, len(a.Inputs) > 0); err != nil {
			return err
		}
	}
	return nil
}

// verify checks a job's signature once. A template that comes again has only to be the same.
func (g *gatekeeper) verify(verifier *trust.Verifier, run *spec.Run) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if run == g.latest {
		return nil
	}
	if claim := verifier.Claim(run); !g.verified[claim] {
		if err := verifier.Verify(run); err != nil {
			return err
		} else if len(g.verified) == maxVerified {
			clear(g.verified)
		}
		g.verified[claim] = true
	}
	g.latest = run
	return nil
}

// accountFor chooses the account for a user's tasks. It is nil for the worker's own.
func (w *Worker) accountFor(user string, facts spec.Accounts) (account *proc.Account, err error) {
	if w.config.OwnerOnly && user != trust.Owner {
		return nil, errors.New("the worker runs only the tasks of the grid's owner")
	}
	g := w.gate
	uid := g.uid
	if g.uid == "0" {
		if account = w.accountUnderRoot(user, facts); account != nil {
			uid = strconv.Itoa(account.UID)
		}
	}
	if facts.Servers.Exposed(g.host, uid) && user != trust.Owner {
		return nil, errors.New("the worker would run it under the server's account, which can read the grid's keys: " +
			"an administrator can map its user to another with `sheaf user set " + user + " --account NAME`")
	}
	return account, nil
}

func (w *Worker) accountUnderRoot(user string, facts spec.Accounts) *proc.Account {
	// Beside the server, the owner's tasks get no more than the owner has there already.
	servers := facts.Servers.On(w.gate.host)
	owns := user == trust.Owner && servers != ""
	mayBeRoot := w.config.AllowRoot || w.config.Private || owns && servers == "0"
	name := facts.Mapped
	if name == "" && mayBeRoot {
		return nil
	} else if name == "" && owns {
		name = servers
	}
	switch account := w.findAccount(name); {
	case account == nil:
	case account.UID != 0:
		return account
	case mayBeRoot:
		return nil
	}
	if account := w.findAccount(unprivileged); account != nil && account.UID != 0 {
		return account
	}
	return &proc.Account{Name: unprivileged, UID: unprivilegedID, GID: unprivilegedID}
}

// findAccount returns nil if this machine has no such account.
func (w *Worker) findAccount(name string) *proc.Account {
	if name == "" {
		return nil
	}
	g := w.gate
	g.lookingUp.Lock()
	defer g.lookingUp.Unlock()
	if time.Since(g.lookedUp) > accountLife {
		g.accounts, g.lookedUp = map[string]*proc.Account{}, time.Now()
	}
	account, known := g.accounts[name]
	if !known {
		var err error
		if account, err = proc.LookUp(name); err != nil && name != unprivileged {
			w.config.Log.Warn("a user is mapped to an account that this machine lacks, so their tasks run as "+unprivileged, "account", name)
		}
		g.accounts[name] = account
	}
	return account
}

// accountEnvironment replaces the variables that describe the worker's own account. One without
// a home, such as nobody, gets its sandbox for that, since many programs must write there.
func accountEnvironment(a *attempt, dir string) []string {
	home, name := a.account.Home, a.account.Name
	if a.Run.Sandboxed() {
		if info, err := os.Stat(home); errors.Is(err, os.ErrNotExist) || err == nil && !ownedBy(info, a.account.UID) {
			home = dir
		}
	}
	return []string{"HOME=" + home, "USER=" + name, "LOGNAME=" + name, "SHELL=" + spec.ShellPath}
}

func ownedBy(info os.FileInfo, uid int) bool {
	owner, _ := proc.OwnerOf(info)
	return owner == uid
}
