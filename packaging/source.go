package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sheaf/internal/cli"
)

const mainPackage = "./cmd/sheaf"

// source is the checkout that is packaged.
type source struct {
	dir string
	// commit is empty outside git.
	commit string
	// time and maintainer are the commit's, so that they do not depend on who builds it, or when.
	time       time.Time
	maintainer string
}

func findSource() (source, error) {
	// The date is the first that a zip file can hold.
	s := source{time: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC), maintainer: "Sheaf <root@localhost>"}
	dir, err := s.output(nil, "go", "list", "-m", "-f", "{{.Dir}}", "sheaf")
	if err != nil {
		return s, fmt.Errorf("run this in Sheaf's checkout: %w", err)
	}
	s.dir = dir
	if _, err := os.Stat(filepath.Join(dir, ".git")); err != nil {
		return s, nil
	}
	head, err := s.output(nil, "git", "log", "-1", "--no-show-signature", "--format=%H%n%ct%n%cn <%ce>")
	if err != nil {
		return s, err
	}
	fields := strings.Split(head, "\n")
	seconds, err := strconv.ParseInt(fields[1], 10, 64)
	if err != nil {
		return s, err
	}
	s.commit, s.time, s.maintainer = fields[0][:12], time.Unix(seconds, 0).UTC(), fields[2]
	changes, err := s.output(nil, "git", "status", "--porcelain")
	if changes != "" {
		s.commit += cli.Modified
	}
	return s, err
}

// output runs a tool in the checkout, with more variables.
func (s source) output(env []string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = s.dir, os.Stderr
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(args[:2], " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}

// goEnvironment overrides whatever the user has set that would change a build. A quick one keeps
// all that, and so finds its dependencies in the build cache.
func goEnvironment(p platform, quick bool) []string {
	env := []string{"GOOS=" + p.os(), "GOARCH=" + p.arch()}
	if quick {
		return env
	}
	return append(env, "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=", "GOFIPS140=off", "GOWORK=off")
}

// compile stamps the commit itself, since Go finds none in a linked work tree.
func (s source) compile(env []string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "sheaf-build-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program := filepath.Join(dir, "sheaf")
	ldflags := "-ldflags=-s -w -X sheaf/internal/cli.stampedCommit=" + s.commit
	if _, err := s.output(env, "go", "build", "-buildvcs=false", ldflags, "-o", program, mainPackage); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}
