package skeleton

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/resident"
)

// parcel is a temporary directory with the program for each platform.
type parcel struct {
	dir, program string
	platforms    []platform
}

var (
	platformPart = regexp.MustCompile(`^[a-z0-9]+$`)
	notInName    = regexp.MustCompile(`^\W+|[^\w.-]+`)
)

func pack(given map[platform]string) (*parcel, error) {
	own, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("finding this program's executable: %w", err)
	}
	name := notInName.ReplaceAllString(strings.TrimSuffix(filepath.Base(own), ".exe"), "")
	if ownPlatform.os == "linux" {
		// This is what is running, even if the file has been rebuilt or removed.
		own = "/proc/self/exe"
	}
	binaries := map[platform]string{ownPlatform: own}
	maps.Copy(binaries, given)

	p := &parcel{program: cmp.Or(name, "program")}
	p.platforms = slices.SortedFunc(maps.Keys(binaries), comparePlatforms)
	if p.dir, err = os.MkdirTemp("", "sheaf-program-"); err != nil {
		return nil, err
	}
	for _, target := range p.platforms {
		if err := p.add(target, binaries[target]); err != nil {
			p.remove()
			return nil, fmt.Errorf("the binary for %s: %w", target, err)
		}
	}
	return p, nil
}

func (p platform) String() string { return p.os + "/" + p.arch }

func comparePlatforms(a, b platform) int { return cmp.Compare(a.String(), b.String()) }

func (p *parcel) add(target platform, path string) error {
	if !platformPart.MatchString(target.os) || !platformPart.MatchString(target.arch) {
		return errors.New(`name a platform as GOOS and GOARCH do, such as "linux", "arm64"`)
	}
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	path = filepath.Join(p.dir, resident.Path(p.program, target.os, target.arch))
	if err := os.Mkdir(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func (p *parcel) remove() { _ = os.RemoveAll(p.dir) }

// spec describes a function's job.
func (p *parcel) spec(f *function) client.JobSpec {
	spec := f.spec
	spec.Name, spec.Resident = f.name, true
	spec.Command, spec.Dir = client.Texts(p.program, f.name), client.Text(p.dir)
	var fits []string
	for _, target := range p.platforms {
		spec.Inputs = append(spec.Inputs, client.Text(resident.Path(p.program, target.os, target.arch)))
		fits = append(fits, fmt.Sprintf("os == %q && arch == %q", target.os, target.arch))
	}
	spec.Require = append([]string{strings.Join(fits, " || ")}, spec.Require...)
	return spec
}
