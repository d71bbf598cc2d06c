package labcmd

import (
	"slices"
	"strings"

	"sheaf/internal/lab/compare"
)

// printUsers adds a table of the rows' users, if they have any. Each line begins with the cells that name its row.
func (a *app) printUsers(rows []compare.Row, header []string, name func(compare.Row) []string) {
	columns := compare.UserColumns(rows...)
	if columns == nil {
		return
	}
	header = append(slices.Clone(header), "USER")
	for _, column := range columns {
		header = append(header, strings.ToUpper(column.Title))
	}
	a.Printf("\n")
	table, most := a.Table(header...), 0
	for _, row := range rows {
		most = max(most, len(row.Users))
		for _, u := range row.Heaviest() {
			cells := append(name(row), u.Name)
			for _, column := range columns {
				cells = append(cells, column.Value(u))
			}
			table.Row(cells...)
		}
	}
	table.End()
	contested := slices.Contains(header, "GOT")
	if contested || most > compare.MaxUsers {
		a.Printf("\n")
	}
	switch {
	case contested && len(rows) == 1:
		a.Printf("GOT is each user's part of the CPU time in the %s for which all had tasks waiting.\n", rows[0].AllWaiting.Duration())
	case contested:
		a.Printf("GOT is each user's part of the CPU time while all had tasks waiting.\n")
	}
	if most > compare.MaxUsers {
		a.Printf("These are the %d of %d users with the most CPU time; --json has all.\n", compare.MaxUsers, most)
	}
}
