package items

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand )?totals?|sum):?\s*$`)

// checkTotals refuses a last row that a spreadsheet has added up, which would run as a task. A row that
// is only called Total is data.
func (t *Table) checkTotals(line int, last []string) error {
	if !slices.ContainsFunc(last, totalLabel.MatchString) {
		return nil
	}
	sums, above, previous := make([]float64, len(last)), 0, last
	for at, row := range t.Numbered {
		if at == line {
			break
		}
		above, previous = above+1, row
		for i, cell := range row {
			sums[i] += figure(cell)
		}
	}
	for i, sum := range sums {
		counts := figure(last[i]) == figure(previous[i])+1 // the rows, as 1, 2, 3 does
		if above > 1 && sum != 0 && !counts && math.Abs(figure(last[i])/sum-1) < 1e-9 {
			return fmt.Errorf("line %d looks like a row of totals, since it adds up the column %q: remove it or, if it is data, move it up", line, t.Names[i])
		}
	}
	return nil
}

// figure is 0 for a cell that is no number.
func figure(cell string) float64 {
	n, _ := strconv.ParseFloat(strings.Replace(strings.TrimSpace(cell), ",", ".", 1), 64)
	return n
}
