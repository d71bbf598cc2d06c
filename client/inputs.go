package client

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"sheaf/internal/files"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
)

// Sandboxed reports whether the job asks for a sandbox, or implies one.
func (s *JobSpec) Sandboxed() bool {
	return s.Sandbox || len(s.Inputs)+len(s.Bundles)+len(s.Outputs) > 0 || s.Snapshot != nil || s.InputList+s.TaskInputList != "" ||
		s.Resident || slices.ContainsFunc(s.After, func(d Dependency) bool { return d.Outputs })
}

// program is the command's own file, if that is named by a relative path and is
// not in a bundle.
func (s *JobSpec) program(root *os.Root) []Text {
	if len(s.Command) == 0 || s.Resident || s.Script != "" {
		return nil
	}
	name := string(s.Command[0])
	if s.Shell {
		// A script's first word is sent if it is plainly a file.
		name = strings.TrimSpace(name)
		if end := strings.IndexAny(name, " \t\n;&|<>"); end >= 0 {
			name = name[:end]
		}
	}
	// So is a command that an earlier job may provide.
	if _, err := root.Lstat(name); err != nil && (s.Shell || slices.ContainsFunc(s.After, func(d Dependency) bool { return d.Outputs })) {
		return nil
	}
	if !strings.Contains(name, "/") || path.IsAbs(name) || name[0] == '{' || strings.Contains(name, ":") || slices.Contains(s.Bundles, spec.TopOf(name)) {
		return nil
	}
	return Texts(name)
}

// sendInputs uploads what the server lacks of a job's inputs, and calls use with their lists named.
func (c *Client) sendInputs(ctx context.Context, s JobSpec, use func(JobSpec) error) error {
	if len(s.Inputs) > 0 && s.InputList+s.TaskInputList != "" {
		return &Error{Code: CodeInvalid, Message: "a job has either Inputs or the lists that stand for them, and not both"}
	}
	root, err := os.OpenRoot(cmp.Or(string(s.Dir), "."))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	patterns := slices.Concat(s.Inputs, s.program(root))
	if s.Dir = ""; len(patterns) == 0 || s.InputList+s.TaskInputList != "" {
		return use(s)
	}
	u := &upload{layout: layout{open: root.Open}, client: c, report: s.Progress}
	common, own, err := u.gatherInputs(ctx, root, &s, patterns)
	if err != nil {
		return err
	}
	sets := [][][]*local{nil, own}
	// Inputs that turn out to be no files still need a list, to ask for a sandbox.
	if len(common) > 0 || len(own) == 0 {
		sets[0] = [][]*local{common}
	}
	return u.run(ctx, sets, func(lists []string) error {
		s.InputList, s.TaskInputList = lists[0], lists[1]
		return use(s)
	})
}

// gatherInputs finds and lays out the files that all tasks get and, if a pattern has a
// placeholder, each task's own.
func (u *upload) gatherInputs(ctx context.Context, root *os.Root, s *JobSpec, patterns []Text) (common []*local, own [][]*local, err error) {
	g := gatherer{root: root, bundles: s.Bundles, known: map[string]*local{}}
	expand := rest.Request{
		Method: http.MethodPost, Path: "/v1/inputs/expand", JSON: map[string]any{"sources": s.Sources, "inputs": patterns, "bundles": s.Bundles},
	}
	for line, err := range lines[[]Text](ctx, u.client, expand) {
		if err != nil {
			return nil, nil, err
		}
		var row, fresh []*local
		if g.common == nil {
			common, err = g.row(line, func(found []*local) { u.add(found, "") })
			g.common, g.known = g.known, map[string]*local{}
		} else {
			row, err = g.row(line, func(found []*local) { fresh = append(fresh, found...) })
			own = append(own, row)
			u.addTask(fresh)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return common, own, nil
}

// gatherer finds the files of a job's rows, so that each has one [local] however many
// tasks name it.
type gatherer struct {
	root    *os.Root
	bundles []string
	// Both are by path. What is common is left out of the rows that follow.
	common, known map[string]*local
}

// row returns what some patterns match. For each, it passes on the files that are new.
func (g *gatherer) row(patterns []Text, found func([]*local)) (row []*local, err error) {
	var fresh []*local
	finder := files.Finder{Root: g.root, Visit: func(e files.Entry) {
		if g.common[e.Path] != nil {
			return
		}
		f := g.known[e.Path]
		if f == nil {
			f = newLocal(e.Path, e.Path, e.Info)
			g.known[e.Path], fresh = f, append(fresh, f)
		}
		row = append(row, f)
	}}
	for _, pattern := range patterns {
		if err := finder.Add(string(pattern)); err != nil {
			return nil, badInput(err)
		}
		for _, f := range fresh {
			if err := spec.CheckOutside(f.path, g.bundles); err != nil {
				return nil, &Error{Code: CodeInvalid, Message: err.Error()}
			}
		}
		found(fresh)
		fresh = nil
	}
	return row, nil
}
