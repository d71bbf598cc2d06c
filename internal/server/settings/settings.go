// Package settings has the file in which a server remembers how it was started.
package settings

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/codec"
	"sheaf/internal/disk"
)

// File is the name of the file in a server's directory.
const File = "settings.json"

// ConfigName is that of the configuration file there, which the server reads unless it is given another.
const ConfigName = "config.yaml"

const version = 1

// Settings is the content of the file. Its workers
// expect it where it was, and a forgotten flag must not shorten what it keeps.
type Settings struct {
	Version   int      `json:"version"`
	Listen    string   `json:"listen"`
	Advertise []string `json:"advertise,omitempty"`
	// ClusterListen is where the server would listen for the others of a cluster.
	ClusterListen string         `json:"cluster_listen,omitempty"`
	Keep          client.Seconds `json:"keep,omitempty"`
	Policy        string         `json:"policy,omitempty"`
	Order         string         `json:"order,omitempty"`
	Config        string         `json:"config,omitempty"`
	// ApproveWorkers makes new workers wait for an administrator.
	ApproveWorkers bool `json:"approve_workers,omitempty"`
}

// Read gives the zero value for a directory that has no settings.
func Read(dir string) (s Settings, err error) {
	err = disk.ReadJSON(filepath.Join(dir, File), version, &s, "remove it, and give the server all its flags again")
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return s, err
}

// Save writes the file.
func (s Settings) Save(dir string) error {
	s.Version = version
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return disk.Ensure(filepath.Join(dir, File), append(data, '\n'))
}

// Portable is what a backup keeps: where the server listens, and the setup that is in force.
func (s Settings) Portable(inForce cluster.Setup) Settings {
	kept := Settings{Version: version, Listen: s.Listen, Advertise: s.Advertise}
	kept.SetSetup(inForce)
	return kept
}

// Setup is the part that all the servers of a cluster share. It has no file.
func (s Settings) Setup() cluster.Setup {
	return cluster.Setup{Keep: s.Keep.Duration(), Policy: s.Policy, Order: s.Order, ApproveWorkers: s.ApproveWorkers}
}

// SetSetup is the reverse of Setup.
func (s *Settings) SetSetup(setup cluster.Setup) {
	s.Keep, s.Policy, s.Order, s.ApproveWorkers = client.Seconds(setup.Keep.Seconds()), setup.Policy, setup.Order, setup.ApproveWorkers
}

// CheckVersion refuses settings that are newer than this program, and have not come through Read.
func (s Settings) CheckVersion() error { return codec.CheckVersion("its "+File, s.Version, version) }
