package traces

import (
	"fmt"
	"slices"
	"strings"

	"sheaf/internal/lab/model"
)

// CheckAcyclic returns an error that names the tasks on a cycle, and one of those tasks, if
// the graph has a cycle.
func CheckAcyclic(parents [][]model.Edge, names []string) (task int, err error) {
	const shown = 20
	cycle := findCycle(parents)
	if cycle == nil {
		return 0, nil
	}
	var chain []string
	for _, task := range cycle[:min(len(cycle), shown)] {
		chain = append(chain, names[task])
	}
	if len(cycle) > shown {
		chain = append(chain, fmt.Sprintf("%d more", len(cycle)-shown))
	}
	return cycle[0], fmt.Errorf("the tasks form a cycle, in which each waits for the next: %s -> %s", strings.Join(chain, " -> "), chain[0])
}

// findCycle searches depth first, with its own stack, since a chain may be millions long.
func findCycle(parents [][]model.Edge) []int {
	onPath, followed := make([]bool, len(parents)), make([]int, len(parents))
	var path []int
	for root := range parents {
		for path = append(path, root); len(path) > 0; {
			task := path[len(path)-1]
			if onPath[task] = followed[task] < len(parents[task]); !onPath[task] {
				path = path[:len(path)-1]
				continue
			}
			parent := parents[task][followed[task]].Parent
			if followed[task]++; onPath[parent] {
				return path[slices.Index(path, parent):]
			}
			path = append(path, parent)
		}
	}
	return nil
}
