package dryrun

import (
	"fmt"
	"os"

	"sheaf/internal/files"
	"sheaf/internal/spec"
)

// FindInputs looks under root for what some patterns name for each task, as a submission would.
// It reads no file.
func (j Job) FindInputs(root *os.Root, patterns []string) error {
	templates, err := spec.ParsePaths(patterns, j.Sources)
	if err != nil {
		return err
	}
	for _, t := range templates {
		for index, values := range j.tasks {
			finder := files.Finder{Root: root, Visit: func(files.Entry) {}}
			if err := finder.Add(t.Pattern(index, values)); err != nil {
				return fmt.Errorf("bad input: %w", err)
			} else if !t.Varies() {
				break
			}
		}
	}
	return nil
}
