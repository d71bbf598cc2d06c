package contents

import (
	"errors"
	"maps"
	"slices"

	"sheaf/internal/spec"
)

// Set gathers blobs together with all that they lead to.
type Set struct {
	store *Store
	names map[string]bool
	// These have the lists that have been read. Being among the names does not show that, since
	// an input may have the same bytes as a list.
	inputLists, segmentLists map[string]bool
}

// NewSet is empty.
func (s *Store) NewSet() *Set {
	return &Set{s, map[string]bool{}, map[string]bool{}, map[string]bool{}}
}

// AddJob adds a job's items, inputs and bundles.
func (s *Set) AddJob(job *spec.Job) (err error) {
	for _, source := range job.Sources {
		if source.List != "" {
			s.names[source.List] = true
		}
	}
	for _, list := range append(job.Run.CommonLists(), job.TaskInputs) {
		err = errors.Join(err, s.AddInputs(list))
	}
	return err
}

// AddInputs adds a list of inputs, if the name is not empty.
func (s *Set) AddInputs(id string) error {
	if id == "" || s.inputLists[id] {
		return nil
	}
	s.names[id], s.inputLists[id] = true, true
	return s.store.eachInput(id, func(f spec.File) error { return s.addContent(f.Content) })
}

func (s *Set) addContent(c spec.Content) error {
	if s.names[c.Blob] = true; c.Segments == 0 || s.segmentLists[c.Blob] {
		return nil
	}
	s.segmentLists[c.Blob] = true
	list, err := s.store.blobs.OpenList(c.Blob)
	if err != nil {
		return err
	}
	defer list.Close()
	segments, err := list.Segments()
	for _, segment := range segments {
		s.names[segment.Blob] = true
	}
	return err
}

// Add adds blobs that lead to no others.
func (s *Set) Add(names ...string) {
	for _, name := range names {
		s.names[name] = true
	}
}

// Has reports whether a blob is in the set.
func (s *Set) Has(name string) bool { return s.names[name] }

// Names lists the blobs, in no order.
func (s *Set) Names() []string { return slices.Collect(maps.Keys(s.names)) }
