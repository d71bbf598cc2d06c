package jobgraph

import (
	"fmt"
	"strings"
	"testing"

	"sheaf/client"
)

// graph reads jobs such as "c:ab", which waits for a and b.
func graph(text string) (g Graph) {
	for job := range strings.FieldsSeq(text) {
		name, parents, _ := strings.Cut(job, ":")
		n := Node{Name: name}
		for _, parent := range parents {
			n.After = append(n.After, client.Dependency{Name: string(parent)})
		}
		g = append(g, n)
	}
	return g
}

func TestDraw(t *testing.T) {
	for text, want := range map[string]string{
		"a b":              "●,,●,",
		"a b:a c:b":        "●,│,●,│,●,",
		"a b:a c:a d:bc":   "●,│,├─●,│ │,● │,│ │,●─╯,",
		"a b c d:abc":      "●,│,│ ●,│ │,│ │ ●,│ │ │,●─┴─╯,",
		"a b c:a d:ab e:c": "●,│,│ ●,│ │,├─│─●,│ │ │,●─╯ │,    │,    ●,",
	} {
		var rows []string
		for _, row := range graph(text).Draw() {
			rows = append(rows, row.Beside, row.Below)
		}
		if got := strings.Join(rows, ","); got != want {
			t.Errorf("%s is drawn as\n%s\nand should be\n%s", text, strings.Join(rows, "\n"), strings.ReplaceAll(want, ",", "\n"))
		}
	}
}

func TestTooWideToDraw(t *testing.T) {
	for width, drawn := range map[int]bool{maxLanes: true, maxLanes + 1: false} {
		jobs, last := "", "last:"
		for i := range width {
			jobs, last = fmt.Sprintf("%s%c ", jobs, 'a'+i), fmt.Sprintf("%s%c", last, 'a'+i)
		}
		if rows := graph(jobs + last).Draw(); (rows != nil) != drawn {
			t.Errorf("%d jobs side by side give %d rows", width, len(rows))
		}
	}
}

func TestWaits(t *testing.T) {
	got := Waits([]client.Dependency{
		{Job: 1, For: client.WaitEnd}, {Job: 2, Name: "b"}, {Name: "c", For: client.WaitEach, Outputs: true}, {Job: 4, For: client.WaitSuccess},
		{Job: 5, For: client.WaitEachEnd},
	})
	if want := "after 2 (b), 4; after-each c, with outputs; after-any 1; after-each-any 5"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestDot(t *testing.T) {
	got := Graph{
		{ID: 7, Name: `say "a\n" &`, State: client.Failed, Tasks: 2},
		{ID: 9, After: []client.Dependency{{Job: 7, For: client.WaitEnd}}},
	}.Dot()
	const want = `digraph jobs {
  node [shape=box];
  n0 [label="7 (say \"a\\n\" &amp;)\n2 tasks\nfailed", color=red];
  n1 [label="9"];
  n0 -> n1 [label=" after-any", style=dashed];
}
`
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
