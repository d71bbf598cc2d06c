package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"sheaf/internal/blob"
	"sheaf/internal/files"
	"sheaf/internal/rest"
)

const (
	// askBlobs is how many blobs one request asks about, and uploads how many are sent
	// at once.
	askBlobs = 10_000
	uploads  = 8
)

// File is a file or directory that is put into a sandbox.
type File struct {
	// Path is relative, with forward slashes.
	Path Text `json:"path"`
	// Mode holds the permission bits.
	Mode uint32 `json:"mode"`
	// Blob is the content's SHA-256 in hexadecimal, and empty for a directory.
	Blob string `json:"blob,omitempty"`
	Size int64  `json:"size,omitempty"`
}

func (s *JobSpec) sandboxed() bool {
	return s.Sandbox || len(s.Inputs)+len(s.Outputs) > 0 || s.Snapshot != nil || s.InputList+s.TaskInputList != ""
}

// program is the command's own file, if that is named by a relative path.
func (s *JobSpec) program(root *os.Root) []Text {
	if len(s.Command) == 0 {
		return nil
	}
	name := string(s.Command[0])
	if s.Shell {
		// A script's first word is sent if it is plainly a file.
		name = strings.TrimSpace(name)
		if end := strings.IndexAny(name, " \t\n;&|<>"); end >= 0 {
			name = name[:end]
		}
		if _, err := root.Lstat(name); err != nil {
			return nil
		}
	}
	if !strings.Contains(name, "/") || path.IsAbs(name) || name[0] == '{' || strings.Contains(name, ":") {
		return nil
	}
	return Texts(name)
}

// sender uploads a job's inputs from one directory.
type sender struct {
	*Client
	root   *os.Root
	known  map[string]File // by path
	byBlob map[string]File
}

// sendInputs uploads what the server lacks of a job's inputs, and names them in its
// specification.
func (c *Client) sendInputs(ctx context.Context, spec *JobSpec) error {
	root, err := os.OpenRoot(cmp.Or(string(spec.Dir), "."))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	patterns := slices.Concat(spec.Inputs, spec.program(root))
	if len(patterns) == 0 || spec.InputList+spec.TaskInputList != "" {
		return nil
	}
	s := &sender{c, root, map[string]File{}, map[string]File{}}
	var rows [][]File // the common inputs, and then each task's
	expand := rest.Request{Method: http.MethodPost, Path: "/v1/inputs/expand", JSON: map[string]any{"sources": spec.Sources, "inputs": patterns}}
	for line, err := range lines[[]Text](ctx, c, expand) {
		if err != nil {
			return err
		}
		row, err := s.describe(ctx, line)
		if err != nil {
			return &Error{CodeInvalid, "bad input: " + err.Error()}
		}
		rows = append(rows, row)
	}
	if err := s.sendBlobs(ctx); err != nil {
		return err
	}
	// Inputs that turn out to be no files still need a list, to ask for a sandbox.
	if len(rows[0]) > 0 || len(rows) == 1 {
		spec.InputList, err = uploadLines(ctx, c, "/v1/inputs", slices.Values(rows[:1]))
	}
	if len(rows) > 1 && err == nil {
		spec.TaskInputList, err = uploadLines(ctx, c, "/v1/inputs", slices.Values(rows[1:]))
	}
	return err
}

func (s *sender) describe(ctx context.Context, patterns []Text) ([]File, error) {
	finder := files.Finder{Root: s.root}
	for _, pattern := range patterns {
		if err := finder.Add(string(pattern)); err != nil {
			return nil, err
		}
	}
	row := make([]File, len(finder.Entries))
	for i, e := range finder.Entries {
		file, known := s.known[e.Path]
		if !known {
			file = File{Path: Text(e.Path), Mode: uint32(e.Info.Mode().Perm())}
		}
		if !known && !e.Info.IsDir() {
			content, err := s.root.Open(e.Path)
			if err != nil {
				return nil, err
			}
			file.Blob, file.Size, err = blob.Hash(content)
			if err = errors.Join(err, content.Close(), ctx.Err()); err != nil {
				return nil, err
			}
			s.byBlob[file.Blob] = file
		}
		row[i], s.known[e.Path] = file, file
	}
	return row, nil
}

func (s *sender) sendBlobs(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(uploads)
	for ids := range slices.Chunk(slices.Collect(maps.Keys(s.byBlob)), askBlobs) {
		missing, err := rest.Call[[]string](ctx, s.api, rest.Request{Method: http.MethodPost, Path: "/v1/blobs/missing", JSON: ids})
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		for _, id := range *missing {
			group.Go(func() error { return s.sendBlob(ctx, s.byBlob[id]) })
		}
	}
	return group.Wait()
}

func (s *sender) sendBlob(ctx context.Context, file File) error {
	content, err := s.root.Open(string(file.Path))
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = rest.Call[struct{}](ctx, s.api, rest.Request{
		Method: http.MethodPut, Path: "/v1/blobs/" + file.Blob, Query: url.Values{"size": {strconv.FormatInt(file.Size, 10)}},
		Body: io.LimitReader(content, file.Size),
	})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == CodeInvalid {
		return &Error{CodeInvalid, fmt.Sprintf("the input %s changed while it was being sent", file.Path)}
	}
	return err
}
