package request

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// This file finds the files of a job's output.

// A job's paths are written with the variables that Sheaf gives each task. brace is one more, which
// keeps a path's own braces from being read as placeholders.
const brace = "SGE_BRACE"

var pseudoVariable = regexp.MustCompile(`\$(HOME|USER|JOB_NAME|JOB_ID|TASK_ID|HOSTNAME)|^~(/|$)`)

func (r *Request) known(name string) (string, bool) {
	value, known := map[string]string{"$HOME": r.Origin.Home, "~": r.Origin.Home, "~/": r.Origin.Home + "/", "$USER": r.Origin.User}[name]
	if name == "$JOB_NAME" && r.Name != "" {
		return r.Name, true
	} else if name == "$TASK_ID" && r.Tasks == nil && r.Name != "" {
		return "0", true
	}
	return value, known
}

// expandKnown fills in the variables that are known at submission.
func (r *Request) expandKnown(path string) string {
	return pseudoVariable.ReplaceAllStringFunc(path, func(name string) string {
		if value, known := r.known(name); known {
			return value
		}
		return name
	})
}

var runtimeVariables = strings.NewReplacer(
	"$JOB_ID", "${SHEAF_JOB}", "$TASK_ID", "${SHEAF_TASK}", "$HOSTNAME", "${SHEAF_HOSTNAME}", "{", "${"+brace+"}")

func (r *Request) workDir() string { return cmp.Or(r.Dir, r.Origin.Home) }

func (r *Request) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(r.workDir(), "/") + "/" + path
}

// streams gives the paths of stdout and stderr. If the job could start at once, their directories must exist.
func (r *Request) streams(imminent bool) (paths [2]string, err error) {
	for i, given := range []string{r.Stdout, r.Stderr} {
		if i == 1 && r.Join {
			return [2]string{paths[0], paths[0]}, nil
		}
		path := r.absolute(r.expandKnown(given))
		if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
			if path = strings.TrimSuffix(path, "/") + "/" + r.Name + []string{".o", ".e"}[i] + "$JOB_ID"; r.Tasks != nil {
				path += ".$TASK_ID"
			}
		}
		if dir := filepath.Dir(path); imminent && !pseudoVariable.MatchString(dir) {
			if err := checkDir(dir, "the directory of the output file"); err != nil {
				return paths, err
			}
		}
		paths[i] = runtimeVariables.Replace(path)
	}
	return paths, nil
}

func checkDir(dir, what string) error {
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return Rejected("job rejected: %s, %q, does not exist", what, dir)
	}
	return nil
}
