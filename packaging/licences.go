package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^([a-z0-9]+[-_])?(licen[cs]e|copying|copyright|notice|patents)([-_][-\w]+)?(\.(md|txt|rst|mit|bsd|apache2?))?$`)

// component is a module, or Go itself.
type component struct {
	dir string
	// packages are the directories of what is linked from it.
	packages []string
}

// linkedLicences joins the licences and notices of all that the program is built from.
func (s source) linkedLicences(env []string) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{else}}Go\t{{.Root}}\t{{.Dir}}{{end}}"
	listing, err := s.output(env, "go", "list", "-deps", "-f", format, mainPackage)
	if err != nil {
		return nil, err
	}
	components := map[string]component{}
	for line := range strings.SplitSeq(listing, "\n") {
		if f := strings.Split(line, "\t"); len(f) == 3 {
			components[f[0]] = component{f[1], append(components[f[0]].packages, f[2])}
		}
	}
	text := []byte("The sheaf program includes the following software, under these terms.\n")
	for _, name := range slices.Sorted(maps.Keys(components)) {
		c := components[name]
		paths := c.licenceFiles()
		if len(paths) == 0 {
			return nil, fmt.Errorf("%s has no licence file in %s, so it cannot be passed on", name, c.dir)
		}
		for _, path := range paths {
			data, err := os.ReadFile(filepath.Join(c.dir, path))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n\n%s\n%s: %s\n%[1]s\n\n%[4]s", strings.Repeat("=", 80), name, path, data)
		}
	}
	return text, nil
}

// licenceFiles looks in each linked package and in the directories above it, since a part of a
// module can have terms of its own. Its paths are relative, with slashes.
func (c component) licenceFiles() []string {
	dirs := map[string]bool{".": true}
	for _, dir := range c.packages {
		for dir, _ = filepath.Rel(c.dir, dir); !dirs[dir]; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	var paths []string
	for dir := range dirs {
		entries, _ := os.ReadDir(filepath.Join(c.dir, dir))
		for _, entry := range entries {
			if !entry.IsDir() && licenceName.MatchString(entry.Name()) {
				paths = append(paths, filepath.ToSlash(filepath.Join(dir, entry.Name())))
			}
		}
	}
	slices.Sort(paths)
	return paths
}
