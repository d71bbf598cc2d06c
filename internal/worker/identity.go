package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"

	"github.com/nats-io/nkeys"

	"sheaf/client"
	"sheaf/internal/disk"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

const identityVersion = 1

// ErrNotJoined means that a worker has neither a token nor an earlier membership.
var ErrNotJoined = errors.New("this worker has not joined a grid yet: give it --join TOKEN, from `sheaf token worker` beside the server")

// identity is the file by which a worker is the same one after a restart.
type identity struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Seed    string `json:"seed"`
	// Token is the worker's own credential, and says where its grid is.
	Token string `json:"token,omitempty"`
	// Authority is the grid's certificate, by which jobs are verified.
	Authority []byte `json:"authority,omitempty"`

	path      string
	key       nkeys.KeyPair
	token     trust.Token
	verifier  *trust.Verifier
	restarted bool
}

// enrol loads or makes the worker's identity, and joins if there is a token.
func enrol(ctx context.Context, config *Config) (*identity, error) {
	id, err := loadIdentity(filepath.Join(config.Dir, identityFile), config.Name)
	switch {
	case err != nil:
		return nil, err
	case config.Join == "" && id.Token == "":
		return nil, ErrNotJoined
	case config.Join == "":
		return id, nil
	}
	join, err := trust.ParseToken(config.Join)
	if err != nil {
		return nil, refusal.New(client.CodeUnauthorized, "%v", err)
	}
	// The key is on disk before the server binds the name to it. Saving also shows that there is room
	// for the new credential, which replaces a member's old one.
	member := id.Token != "" && id.token.Pin == join.Pin
	if err = id.save(); err == nil {
		err = id.join(ctx, join, config)
	}
	if err != nil && member {
		// A member needs no token, so a service that always passes its first one
		// goes on after that has expired, and starts while the server is down or its disk is full.
		id.token.Addresses = trust.MergeAddresses(join.Addresses, id.token.Addresses)
		_ = id.readdress(id.token.Addresses) // or else the next start merges them again
		return id, nil
	} else if err != nil {
		return nil, err
	}
	id.Token = id.token.Encode()
	return id, id.save()
}

func loadIdentity(path, name string) (*identity, error) {
	id := &identity{Version: identityVersion, Name: name, path: path}
	const remedy = "remove it, and join again under another --name"
	err := disk.ReadJSON(path, identityVersion, id, remedy)
	if errors.Is(err, fs.ErrNotExist) {
		if id.key, err = nkeys.CreateUser(); err != nil {
			return nil, err
		}
		seed, err := id.key.Seed()
		id.Seed = string(seed)
		return id, err
	} else if err != nil {
		return nil, err
	}
	id.restarted = true
	id.key, err = nkeys.FromSeed([]byte(id.Seed))
	if err == nil && id.Token != "" {
		err = id.accept(trust.Admission{Token: id.Token, Authority: id.Authority})
	}
	if err != nil {
		return nil, disk.Damaged(path, err, remedy)
	}
	if id.Token != "" && id.Name != name {
		return nil, fmt.Errorf("%s belongs to the worker %q: use that --name, or another --dir", filepath.Dir(path), id.Name)
	}
	id.Name = name
	return id, nil
}

// save writes the file even if it has not changed, by which enrol finds out that there is room.
func (id *identity) save() error {
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(id.path, append(data, '\n'))
}

// readdress changes where the worker's next run looks for its grid.
func (id *identity) readdress(addresses []string) error {
	next := *id
	next.token.Addresses = addresses
	next.Token = next.token.Encode()
	return next.save()
}

func (id *identity) join(ctx context.Context, join trust.Token, config *Config) error {
	application, err := trust.NewApplication(id.Name, id.key, join.Pin, wire.Protocol)
	if err != nil {
		return err
	}
	api := rest.NewClient(join, config.DialAPI, refusal.Received)
	defer api.Close()
	admission, err := rest.Call[trust.Admission](ctx, api, rest.Request{Method: http.MethodPost, Path: "/v1/workers", JSON: application})
	if err != nil {
		return err
	}
	return id.accept(*admission)
}

// accept takes on a membership, or changes nothing.
func (id *identity) accept(a trust.Admission) error {
	token, err := trust.ParseToken(a.Token)
	if err != nil {
		return err
	}
	verifier, err := trust.NewVerifier(token.Pin, a.Authority)
	if err == nil {
		id.token, id.verifier, id.Authority = token, verifier, a.Authority
	}
	return err
}

// fingerprint is what `sheaf worker list` shows of the key of a worker that waits for approval.
func (id *identity) fingerprint() string {
	public, _ := id.key.PublicKey() // it was checked when it was loaded
	return trust.Fingerprint([]byte(public))
}

// mark tells this worker's processes from any other's, also from those of a worker
// in a copy of its directory.
func (id *identity) mark() string {
	sum := sha256.Sum256([]byte("sheaf mark\x00" + id.Seed + id.path))
	return hex.EncodeToString(sum[:8])
}
