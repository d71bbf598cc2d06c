package server

import (
	"errors"

	"sheaf/internal/spec"
)

// blobSet gathers blobs together with all that they lead to.
type blobSet struct {
	grid  *grid
	names map[string]bool
	// These have the lists that have been read. Being among the names does not show that, since
	// an input may have the same bytes as a list.
	inputLists, segmentLists map[string]bool
}

func newBlobSet(g *grid) *blobSet {
	return &blobSet{g, map[string]bool{}, map[string]bool{}, map[string]bool{}}
}

// addJob adds a job's items, inputs and bundles.
func (s *blobSet) addJob(job *spec.Job) (err error) {
	for _, source := range job.Sources {
		if source.List != "" {
			s.names[source.List] = true
		}
	}
	for _, list := range append(job.Run.CommonLists(), job.TaskInputs) {
		err = errors.Join(err, s.addInputs(list))
	}
	return err
}

// addInputs adds a list of inputs, if the name is not empty.
func (s *blobSet) addInputs(id string) error {
	if id == "" || s.inputLists[id] {
		return nil
	}
	s.names[id], s.inputLists[id] = true, true
	return s.grid.eachInput(id, func(f spec.File) error { return s.addContent(f.Content) })
}

func (s *blobSet) addContent(c spec.Content) error {
	if s.names[c.Blob] = true; c.Segments == 0 || s.segmentLists[c.Blob] {
		return nil
	}
	s.segmentLists[c.Blob] = true
	list, err := s.grid.blobs.OpenList(c.Blob)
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
