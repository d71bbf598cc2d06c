package client

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"sheaf/internal/files"
	"sheaf/internal/rest"
)

// FetchOptions choose which outputs to fetch, and where to.
type FetchOptions struct {
	Tasks string
	// Into is a directory, which is created if need be. It defaults to ".".
	Into string
	// Delivered, if not nil, collects the paths of files over the calls that fetch
	// different tasks of one job, so that none replaces another task's file. It stops
	// growing at a million.
	Delivered map[string]bool
}

const maxDelivered = 1_000_000

// Fetched counts what was fetched.
type Fetched struct {
	Files int64 `json:"files"`
	// Size is that of the files together, in bytes.
	Size int64 `json:"size"`
}

// Outputs returns those of the tasks that have succeeded, as a tar archive with the paths that
// [Client.Fetch] would give them.
func (c *Client) Outputs(ctx context.Context, job int64, tasks string) (io.ReadCloser, error) {
	return c.api.Open(ctx, get(jobPath(job, "/outputs"), url.Values{"tasks": {tasks}}))
}

// Fetch delivers the outputs of the tasks that have succeeded. They are first
// written to a hidden directory under Into and then moved, so each file, and each
// directory that is new, appears whole or not at all. If something is in the way, the error
// names the hidden directory, which is then kept.
func (c *Client) Fetch(ctx context.Context, job int64, o FetchOptions) (*Fetched, error) {
	body, err := c.Outputs(ctx, job, o.Tasks)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	into := cmp.Or(o.Into, ".")
	if err := os.MkdirAll(into, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(into)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	staging := ".sheaf-fetch-" + rand.Text()
	fetched, names, err := stage(root, staging, body, o.Delivered)
	if err == nil {
		if err := merge(root, staging, "."); err != nil { // a private grid takes the only other copy with it
			return nil, fmt.Errorf("delivering outputs to %s: %w; what has not been moved is in %s", into, err, filepath.Join(into, staging))
		}
	}
	if _ = root.RemoveAll(staging); err != nil {
		return nil, fmt.Errorf("delivering outputs to %s: %w", into, err)
	}
	for _, name := range names {
		o.Delivered[name] = true
	}
	return fetched, nil
}

// stage unpacks an archive, and returns the names to add to delivered.
func stage(root *os.Root, staging string, body io.Reader, delivered map[string]bool) (_ *Fetched, names []string, _ error) {
	if err := root.Mkdir(staging, 0o700); err != nil {
		return nil, nil, err
	}
	inside, err := root.OpenRoot(staging)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = inside.Close() }()
	fetched, archive := &Fetched{}, tar.NewReader(body)
	err = files.Each(archive, func(h *tar.Header) error {
		if h.Typeflag == tar.TypeReg {
			fetched.Files, fetched.Size = fetched.Files+1, fetched.Size+h.Size
			if delivered != nil && len(delivered)+len(names) < maxDelivered {
				names = append(names, h.Name)
			}
		}
		err := files.Unpack(inside, h.Name, h, archive)
		if errors.Is(err, fs.ErrExist) || delivered[h.Name] {
			return fmt.Errorf("two tasks deliver %s: fetch them into different directories", h.Name)
		}
		return err
	})
	return fetched, names, err
}

// merge moves what is in one directory into another.
func merge(root *os.Root, from, to string) error {
	dir, err := root.Open(from)
	if err != nil {
		return err
	}
	entries, err := dir.ReadDir(-1)
	err = errors.Join(err, dir.Close())
	for _, entry := range entries {
		source, target := path.Join(from, entry.Name()), path.Join(to, entry.Name())
		existing, absent := root.Lstat(target)
		switch info, statErr := root.Stat(target); {
		case err != nil:
		case absent == nil && entry.IsDir() && (statErr != nil || !info.IsDir()):
			err = fmt.Errorf("%s is in the way of a directory, or is a link that leads outside: move it, or choose another --into", target)
		case absent == nil && entry.IsDir():
			err = merge(root, source, target)
		case absent == nil && existing.IsDir():
			err = fmt.Errorf("%s is a directory, and in the way of a file: move it, or choose another --into", target)
		default:
			err = root.Rename(source, target)
		}
	}
	return err
}

// Forgotten is the result of [Client.Forget].
type Forgotten struct {
	Job int64 `json:"job"`
	// Freed is the size of the inputs, outputs and long logs that only the job needed.
	Freed int64 `json:"freed"`
}

// Forget removes a job that has ended, with its logs, outputs and inputs.
func (c *Client) Forget(ctx context.Context, job int64) (*Forgotten, error) {
	return rest.Call[Forgotten](ctx, c.api, rest.Request{Method: http.MethodDelete, Path: jobPath(job, "")})
}
