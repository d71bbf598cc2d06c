package spec

import "slices"

// GridOwner is the name of the user who runs the grid.
const GridOwner = "owner"

// Signature shows who asked for a job. Package trust makes and checks it.
type Signature struct {
	User string `cbor:"1,keyasint"`
	// Key is the public key of one of the user's logins, and Voucher the word of the grid's
	// authority for that. Without them, the authority has itself signed on the user's behalf.
	Key     []byte `cbor:"2,keyasint,omitempty"`
	Voucher []byte `cbor:"3,keyasint,omitempty"`
	Value   []byte `cbor:"4,keyasint"`
	Leeway  Leeway `cbor:"5,keyasint,omitzero"`
}

// Leeway is what a signature leaves the server to add to a job's template.
type Leeway struct {
	// Columns has one entry for each of a task's values: its range, or nil if it may be any text.
	Columns []*Range `cbor:"1,keyasint,omitempty"`
	// OwnInputs allows files for single tasks, and Upstream the outputs of earlier jobs.
	OwnInputs bool `cbor:"2,keyasint,omitempty"`
	Upstream  bool `cbor:"3,keyasint,omitempty"`
}

// Leeway is what the job's tasks need.
func (j *Job) Leeway() Leeway {
	l := Leeway{OwnInputs: j.TaskInputs != ""}
	for _, d := range j.After {
		l.Upstream = l.Upstream || d.Outputs
	}
	if j.Run.Resident { // its calls have arguments, and no values
		return l
	}
	for _, s := range j.Sources {
		for range max(len(s.Names), 1) {
			l.Columns = append(l.Columns, s.Range)
		}
	}
	return l
}

// Accounts is what a worker goes by in choosing the account for a user's task.
type Accounts struct {
	// Mapped is the one that an administrator has given the user, if any.
	Mapped string `cbor:"1,keyasint,omitempty"`
	// Servers are the accounts that can read the grid's keys.
	Servers ServerAccounts `cbor:"2,keyasint,omitempty"`
}

// ServerAccount says where a server runs, and as whom.
type ServerAccount struct {
	Host string `cbor:"1,keyasint,omitempty"`
	UID  string `cbor:"2,keyasint,omitempty"`
}

// ServerAccounts are those of all a grid's servers.
type ServerAccounts []ServerAccount

// On returns the account of a server on a host, or "" if none runs there.
func (s ServerAccounts) On(host string) (uid string) {
	for _, server := range s {
		if server.Host == host {
			return server.UID
		}
	}
	return ""
}

// Exposed reports whether tasks under an account could read the grid's keys. Root's run under others.
func (s ServerAccounts) Exposed(host, uid string) bool {
	return uid != "0" && slices.Contains(s, ServerAccount{host, uid})
}
