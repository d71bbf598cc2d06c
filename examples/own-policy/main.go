// This is sheaf with one more policy, which packs tasks onto few workers so that the rest can sleep.
//
//	go run ./examples/own-policy run --policy pack --range 1-10 -- echo {}
package main

import (
	"sheaf"
	"sheaf/policy"
)

type pack struct{}

// Place gives each task to the worker with the least room left.
func (pack) Place(r policy.Round) (choices []policy.Choice) {
	for task := range r.Tasks {
		best := -1
		for i, w := range r.Workers {
			if w.Room > 0 && (best < 0 || w.Room < r.Workers[best].Room) {
				best = i
			}
		}
		r.Workers[best].Room--
		choices = append(choices, policy.Choice{Task: task, Worker: best, Reason: "the fullest worker"})
	}
	return choices
}

func main() {
	sheaf.Main(policy.Policy{Name: "pack", Summary: "each task to the fullest worker that has room", Placement: pack{}})
}
