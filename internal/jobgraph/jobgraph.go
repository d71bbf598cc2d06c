// Package jobgraph draws jobs and their dependencies, for a terminal and for Graphviz.
package jobgraph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sheaf/client"
	"sheaf/internal/console"
)

// Node is a job. One that has not been submitted has no ID or State. One that is only known
// to be waited for has no Tasks.
type Node struct {
	ID    int64               `json:"id,omitempty"`
	Name  string              `json:"name,omitempty"`
	State client.State        `json:"state,omitempty"`
	Tasks int64               `json:"tasks,omitempty"`
	After []client.Dependency `json:"after,omitempty"`
}

// Graph has each node after those that it waits for.
type Graph []Node

// Label names a job by what it has of an id and a name.
func Label(id int64, name string) string {
	switch name = console.Inert(name); {
	case id == 0 && name == "":
		return "job"
	case id == 0:
		return name
	case name == "":
		return strconv.FormatInt(id, 10)
	}
	return fmt.Sprintf("%d (%s)", id, name)
}

// Flag is the flag, without its dashes, that asks for a kind of wait.
func Flag(wait client.Wait) string {
	switch wait {
	case client.WaitEach:
		return "after-each"
	case client.WaitEnd:
		return "after-any"
	case client.WaitEachEnd:
		return "after-each-any"
	}
	return "after"
}

// Waits describes dependencies in the words of their flags, those of one kind together.
func Waits(after []client.Dependency) string {
	var groups []string
	for _, flag := range []string{"after", "after-each", "after-any", "after-each-any"} {
		for _, outputs := range []bool{true, false} {
			var jobs []string
			for _, d := range after {
				if Flag(d.For) == flag && d.Outputs == outputs {
					jobs = append(jobs, Label(d.Job, d.Name))
				}
			}
			if text := flag + " " + strings.Join(jobs, ", "); len(jobs) > 0 && outputs {
				groups = append(groups, text+", with outputs")
			} else if len(jobs) > 0 {
				groups = append(groups, text)
			}
		}
	}
	return strings.Join(groups, "; ")
}

// finder returns a function that gives the position of the job that a dependency names.
func (g Graph) finder() func(client.Dependency) int {
	ids, names := map[int64]int{}, map[string]int{}
	for i, n := range g {
		if n.ID != 0 {
			ids[n.ID] = i
		} else {
			names[n.Name] = i
		}
	}
	return func(d client.Dependency) int {
		if d.Job != 0 {
			return ids[d.Job]
		}
		return names[d.Name]
	}
}

// dotText keeps a name from being read as syntax, an escape or an entity.
var dotText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

var dotColours = map[client.State]string{
	client.Succeeded: "darkgreen", client.Failed: "red", client.Cancelled: "darkorange", client.Held: "darkorange", client.Running: "blue",
}

// Dot writes the graph in Graphviz's language.
func (g Graph) Dot() string {
	var out strings.Builder
	out.WriteString("digraph jobs {\n  node [shape=box];\n")
	for i, n := range g {
		lines, colour := []string{dotText.Replace(Label(n.ID, n.Name))}, ""
		if n.Tasks > 0 {
			lines = append(lines, console.Count(n.Tasks, "task"))
		}
		if n.State != "" {
			lines = append(lines, dotText.Replace(string(n.State)))
		}
		if c := dotColours[n.State]; c != "" {
			colour = ", color=" + c
		}
		fmt.Fprintf(&out, "  n%d [label=\"%s\"%s];\n", i, strings.Join(lines, `\n`), colour)
	}
	find := g.finder()
	for i, n := range g {
		for _, d := range n.After {
			label, style := Flag(d.For), "solid"
			if d.Outputs {
				label, style = label+", with outputs", "bold"
			} else if d.For == client.WaitEnd || d.For == client.WaitEachEnd {
				style = "dashed"
			}
			fmt.Fprintf(&out, "  n%d -> n%d [label=\" %s\", style=%s];\n", find(d), i, label, style)
		}
	}
	return out.String() + "}\n"
}

// maxLanes is how many lines can run side by side and still be followed.
const maxLanes = 12

// Row is the part of a drawing that stands beside a job, and the part between it and the next.
type Row struct{ Beside, Below string }

// Draw gives each job a dot, from which a line runs down to the jobs that wait for it. It returns
// nil for a graph that is too wide.
func (g Graph) Draw() []Row {
	find := g.finder()
	parents, lastChild := make([][]int, len(g)), make([]int, len(g))
	for i, n := range g {
		for _, d := range n.After {
			parents[i], lastChild[find(d)] = append(parents[i], find(d)), i
		}
	}
	const free = -1
	var lanes []int // the job whose line runs in each
	rows := make([]Row, len(g))
	for i := range g {
		// A job continues a line that ends at it, or else begins one.
		own := slices.IndexFunc(lanes, func(job int) bool { return job != free && lastChild[job] == i })
		if own < 0 {
			own = slices.Index(lanes, free)
		}
		if own < 0 {
			own, lanes = len(lanes), append(lanes, free)
		}
		if len(lanes) > maxLanes {
			return nil
		}
		first, last := own, own
		for _, parent := range parents[i] {
			lane := slices.Index(lanes, parent)
			first, last = min(first, lane), max(last, lane)
		}
		for lane, job := range lanes {
			joins := slices.Contains(parents[i], job)
			ends := joins && lastChild[job] == i
			rows[i].Beside += glyph(lane == own, job != free, joins, ends, lane > first && lane <= last, lane >= first && lane < last)
			if lane == own && lastChild[i] > i {
				lanes[lane] = i
			} else if ends {
				lanes[lane] = free
			}
			if lanes[lane] == free {
				rows[i].Below += "  "
			} else {
				rows[i].Below += "│ "
			}
		}
		rows[i] = Row{strings.TrimRight(rows[i].Beside, " "), strings.TrimRight(rows[i].Below, " ")}
	}
	return rows
}

// glyph draws a lane's two columns. Left and right say on which sides the job's own line runs.
func glyph(own, used, joins, ends, left, right bool) string {
	text := " "
	switch sides := map[[2]bool]int{{false, true}: 0, {true, true}: 1, {true, false}: 2}[[2]bool{left, right}]; {
	case own:
		text = "●"
	case ends:
		text = []string{"╰", "┴", "╯"}[sides]
	case joins:
		text = []string{"├", "┼", "┤"}[sides]
	case used:
		text = "│"
	case left:
		text = "─"
	}
	if right {
		return text + "─"
	}
	return text + " "
}
