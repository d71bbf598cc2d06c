package spec

import (
	"errors"
	"fmt"
)

// MaxDescribed is the size of job up to which tasks can have sizes, powers and parents of their own.
const MaxDescribed = 10_000_000

// validateParents refuses a graph that does not match the job, or has a cycle.
func (j *Job) validateParents() error {
	if j.Parents == nil {
		return nil
	}
	count := len(j.Parents)
	if count != int(j.Sources.Count()) || count > MaxDescribed {
		return fmt.Errorf("a graph needs a list of parents for each task, and can have %d tasks", MaxDescribed)
	}
	children := make([]int, count)
	for _, parents := range j.Parents {
		for _, parent := range parents {
			if int(parent) >= count {
				return errors.New("a task waits for one that the job does not have")
			}
			children[parent]++
		}
	}
	var peeled []uint32
	for task, n := range children {
		if n == 0 {
			peeled = append(peeled, uint32(task))
		}
	}
	for i := 0; i < len(peeled); i++ {
		for _, parent := range j.Parents[peeled[i]] {
			if children[parent]--; children[parent] == 0 {
				peeled = append(peeled, parent)
			}
		}
	}
	if len(peeled) < count {
		return errors.New("the tasks wait for each other in a cycle")
	}
	return nil
}
