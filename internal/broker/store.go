package broker

import (
	"errors"
	"io/fs"
	"path/filepath"

	"sheaf/internal/broker/market"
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

// loadIdentity makes a new one if there is none.
func loadIdentity(dir string) (id identity, err error) {
	const remedy = "restore it, or remove it to make a new broker, for which everybody needs a new token"
	path := filepath.Join(dir, identityFile)
	if err = disk.ReadJSON(path, storeVersion, &id, remedy); errors.Is(err, fs.ErrNotExist) {
		id.Authority, err = trust.NewAuthority()
	} else if err == nil && id.Authority == nil {
		err = disk.Damaged(path, errors.New("it has no authority"), remedy)
	}
	id.Version = storeVersion
	return id, err
}

func (id identity) save(dir string) error {
	return disk.WriteJSON(filepath.Join(dir, identityFile), id)
}

func loadTables(dir string) (market.Tables, error) {
	var stored storedTables
	err := disk.ReadJSON(filepath.Join(dir, tablesFile), storeVersion, &stored, "remove it, which only makes the broker forget its types")
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return stored.Tables, err
}

func saveTables(dir string, tables market.Tables) error {
	return disk.WriteJSON(filepath.Join(dir, tablesFile), storedTables{storeVersion, tables})
}
