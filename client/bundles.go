package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"

	"sheaf/internal/files"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
)

// Bundle is a named set of files that the server keeps for a user's jobs.
type Bundle struct {
	Name string `json:"name"`
	// Size is that of its Files together, in bytes. Directories do not count.
	Size    int64     `json:"size"`
	Files   int64     `json:"files"`
	Updated time.Time `json:"updated"`
}

// BundleSpec describes a bundle to store.
type BundleSpec struct {
	// Name is also its directory in a sandbox.
	Name string
	// Paths are files and directories anywhere on this machine. A single directory gives its
	// contents. Otherwise each goes in by its base name.
	Paths []Text
	// Progress is as in [JobSpec].
	Progress func(Progress)
}

// RemovedBundle is the answer to [Client.RemoveBundle].
type RemovedBundle struct {
	Name string `json:"name"`
	// Freed is the size in bytes of what no job or other bundle needs.
	Freed int64 `json:"freed"`
}

// Bundles lists the user's bundles by name.
func (c *Client) Bundles(ctx context.Context) ([]Bundle, error) {
	return rest.Collect(lines[Bundle](ctx, c, get("/v1/bundles", nil)))
}

// RemoveBundle removes a bundle. Jobs that were submitted with it keep its files.
func (c *Client) RemoveBundle(ctx context.Context, name string) (*RemovedBundle, error) {
	if err := spec.CheckBundleName(name); err != nil {
		return nil, &Error{Code: CodeInvalid, Message: err.Error()}
	}
	return rest.Call[RemovedBundle](ctx, c.api, rest.Request{Method: http.MethodDelete, Path: "/v1/bundles/" + name})
}

// PutBundle stores a bundle, in place of any of that name. It sends only what the server lacks.
// Jobs that have been submitted keep the files that they had.
func (c *Client) PutBundle(ctx context.Context, b BundleSpec) (bundle *Bundle, err error) {
	if err := spec.CheckBundleName(b.Name); err != nil {
		return nil, &Error{Code: CodeInvalid, Message: err.Error()}
	}
	// A server that is down is reported before the files are read, and is not waited for.
	if _, err := c.Bundles(ctx); err != nil {
		return nil, err
	}
	u := &upload{layout: layout{open: os.Open}, client: c, report: b.Progress}
	row, err := b.gather()
	if err != nil {
		return nil, badInput(err)
	}
	u.add(row, b.Name)
	err = u.run(ctx, [][][]*local{{row}}, func(lists []string) error {
		return u.persist(ctx, func() (err error) {
			bundle, err = rest.Call[Bundle](ctx, c.api, rest.Request{
				Method: http.MethodPut, Path: "/v1/bundles/" + b.Name, JSON: map[string]string{"list": lists[0]},
			})
			return err
		})
	})
	return bundle, err
}

// gather finds a bundle's files, after its own directory.
func (b *BundleSpec) gather() ([]*local, error) {
	if len(b.Paths) == 0 {
		return nil, errors.New("a bundle needs at least one path")
	}
	row, taken := []*local{{path: b.Name, mode: os.ModeDir | 0o755}}, map[string]Text{}
	for _, given := range b.Paths {
		source := string(given)
		info, err := os.Stat(source)
		switch {
		case errors.Is(err, os.ErrNotExist):
			return nil, fmt.Errorf("%s does not exist", source)
		case err != nil:
			return nil, err
		case !info.IsDir() && !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is neither a file nor a directory", source)
		}
		place := b.Name
		if len(b.Paths) > 1 || !info.IsDir() {
			absolute, err := filepath.Abs(source)
			if err != nil {
				return nil, err
			}
			if place = path.Join(b.Name, filepath.Base(absolute)); taken[place] != "" {
				return nil, fmt.Errorf("%s and %s would both be %s: rename one, or name a directory that holds both", taken[place], given, place)
			}
			taken[place], row = given, append(row, newLocal(place, source, info))
		}
		if info.IsDir() {
			if row, err = appendTree(row, source, place); err != nil {
				return nil, fmt.Errorf("in %s, %w", source, err)
			}
		}
		if len(row) > spec.MaxFiles {
			return nil, fmt.Errorf("there are over %d files: put them in an archive", spec.MaxFiles)
		}
	}
	return row, nil
}

// appendTree adds what a directory holds, under a place in the sandbox.
func appendTree(row []*local, dir, place string) ([]*local, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	// Join would clean "link/.." into another directory than the one that was opened.
	if !os.IsPathSeparator(dir[len(dir)-1]) {
		dir += string(filepath.Separator)
	}
	finder := files.Finder{Root: root, Visit: func(e files.Entry) {
		row = append(row, newLocal(place+"/"+e.Path, dir+filepath.FromSlash(e.Path), e.Info))
	}}
	err = finder.Add(".")
	return row, err
}
