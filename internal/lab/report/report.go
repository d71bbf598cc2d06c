// Package report draws a comparison as one HTML page, which needs no script and no network.
package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"sheaf/internal/lab/compare"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
)

// These keep a page under about 4 MB.
const (
	maxTimelines = 50
	pageBudget   = 2_500_000 // bytes for the bars of all Gantt charts
	chartBudget  = 500_000   // and of any one
)

type page struct {
	Title, Description string
	Style              template.CSS
	StyleHash          string

	Seeds     int
	HasCases  bool
	Columns   []compare.Column
	Lines     []line
	Makespans []makespans

	UserColumns []compare.UserColumn
	UserLines   []line
	// MaxUsers is set if some row has more.
	MaxUsers int

	Activities []look
	Timelines  []timeline
	// Undrawn counts the traces beyond maxTimelines.
	Undrawn int
}

// line is a row of the table. Drawn says that there is a timeline with its ID.
type line struct {
	ID                        int
	Case, Policy, Name, Error string
	Cells                     []cell
	NewCase, Best, Drawn      bool
}

// cell has its spread on a second line, so that the table fits a desktop's width.
type cell struct{ Mean, Spread string }

// timeline is the course of one row's first run.
type timeline struct {
	ID            int
	Name, Summary string
	Axis          axis
	End           percent
	Gantt         gantt
	Usage         usage
}

// Write writes the page. A row has a timeline if its first result has a trace. Large traces
// are sampled and merged, and the page says so where they are.
func Write(w io.Writer, title, description string, rows []compare.Row) error {
	t, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(style))
	p := page{
		Title: title, Description: description,
		Style: template.CSS(style), StyleHash: base64.StdEncoding.EncodeToString(hash[:]),
		Columns: compare.Columns(rows...), Activities: activities[:],
	}
	p.addTable(rows)
	p.addUsers(rows)
	p.addTimelines(rows)
	buffer := bufio.NewWriter(w)
	if err := t.Execute(buffer, p); err != nil {
		return err
	}
	return buffer.Flush()
}

func (p *page) addTable(rows []compare.Row) {
	for i, row := range rows {
		l := line{ID: i, Case: row.Case, Policy: row.Policy, Name: name(row), Error: row.Error}
		l.NewCase = row.Case != "" && (i == 0 || row.Case != rows[i-1].Case)
		for _, c := range p.Columns {
			mean, spread, _ := strings.Cut(c.Value(row), " ")
			l.Cells = append(l.Cells, cell{mean, spread})
		}
		p.Lines = append(p.Lines, l)
		p.Seeds, p.HasCases = max(p.Seeds, row.Seeds), p.HasCases || row.Case != ""
	}
	for _, rivals := range compare.Rivals(rows) {
		p.Makespans = append(p.Makespans, newMakespans(rows, rivals))
		for _, i := range rivals {
			p.Lines[i].Best = len(rivals) > 1 && rows[i].Relative.Mean == 1 && halfWidth(rows[i].Relative) == 0
		}
	}
}

// addUsers gives each user a line, under the name of their row.
func (p *page) addUsers(rows []compare.Row) {
	p.UserColumns = compare.UserColumns(rows...)
	for _, row := range rows {
		if len(row.Users) > compare.MaxUsers {
			p.MaxUsers = compare.MaxUsers
		}
		for i, u := range row.Heaviest() {
			l := line{Case: name(row), Name: u.Name, NewCase: i == 0}
			for _, c := range p.UserColumns {
				mean, spread, _ := strings.Cut(c.Value(u), " ")
				l.Cells = append(l.Cells, cell{mean, spread})
			}
			p.UserLines = append(p.UserLines, l)
		}
	}
}

func (p *page) addTimelines(rows []compare.Row) {
	var drawn []int
	ends := map[string]float64{}
	for i, row := range rows {
		switch {
		case row.First == nil || row.First.Trace == nil || len(row.First.Trace.Machines) == 0:
		case len(drawn) == maxTimelines:
			p.Undrawn++
		default:
			drawn = append(drawn, i)
			ends[row.Case] = max(ends[row.Case], row.First.Makespan)
		}
	}
	for _, i := range drawn {
		result, a := rows[i].First, newAxis(ends[rows[i].Case])
		p.Lines[i].Drawn = true
		p.Timelines = append(p.Timelines, timeline{
			ID: i, Name: name(rows[i]), Axis: a, End: a.at(result.Makespan),
			Summary: fmt.Sprintf("%s on %s, done in %s",
				plural(result.Tasks, "task"), plural(len(result.Trace.Machines), "machine"), duration(result.Makespan)),
			Gantt: newGantt(result, a, min(pageBudget/len(drawn), chartBudget)),
			Usage: newUsage(result, a),
		})
	}
}

func name(row compare.Row) string {
	if row.Case == "" {
		return row.Policy
	}
	return row.Case + " · " + row.Policy
}
