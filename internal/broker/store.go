package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sheaf/internal/broker/market"
	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/trust"
)

// The files in a broker's directory. Each is replaced whole.
const (
	identityFile = "identity.json"
	tablesFile   = "tables.json"
	storeVersion = 1
)

// identity is what a broker cannot do without: its authority, its tokens and its settings.
type identity struct {
	Version   int              `json:"version"`
	Authority *trust.Authority `json:"authority"`
	// Tokens are by the hashes of their secrets.
	Tokens    map[string]Token `json:"tokens"`
	Listen    string           `json:"listen"`
	Advertise []string         `json:"advertise,omitempty"`
	MaxCost   *float64         `json:"max_cost,omitempty"`
}

// storedTables is apart from the identity, because it changes at every match and can be done without.
type storedTables struct {
	Version int `json:"version"`
	market.Tables
}

// load reads a file, if there is one. The remedy is for one that is damaged.
func load(dir, name, remedy string, into any) (found bool, err error) {
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var head struct{ Version int }
	if err = json.Unmarshal(data, &head); err == nil {
		if err := codec.CheckVersion(path, head.Version, storeVersion); err != nil {
			return true, err
		}
		err = json.Unmarshal(data, into)
	}
	if id, ok := into.(*identity); ok && err == nil && id.Authority == nil {
		err = errors.New("it has no authority")
	}
	if err != nil {
		return true, fmt.Errorf("%s is damaged (%w): %s", path, err, remedy)
	}
	return true, nil
}

func loadIdentity(dir string) (id identity, err error) {
	found, err := load(dir, identityFile, "restore it, or remove it to make a new broker, for which everybody needs a new token", &id)
	if !found && err == nil {
		id.Authority, err = trust.NewAuthority()
	}
	id.Version = storeVersion
	return id, err
}

func loadTables(dir string) (market.Tables, error) {
	var stored storedTables
	_, err := load(dir, tablesFile, "remove it, which only makes the broker forget its types", &stored)
	return stored.Tables, err
}

func save(dir, name string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(dir, name), append(data, '\n'))
}
