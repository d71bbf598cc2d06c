package petri

import (
	"bytes"
	"encoding/xml"
	"os/exec"
	"testing"
)

var exported = Params{Arrival: []float64{4, 1}, Service: []float64{5, 3}, Room: 3, Policy: Reflective, BA: 1}

func TestPNMLJoinsPlacesToTransitions(t *testing.T) {
	text, err := build(t, exported).PNML()
	if err != nil {
		t.Fatal(err)
	}
	var doc pnmlDocument
	if err := xml.Unmarshal(text, &doc); err != nil {
		t.Fatal(err)
	}
	page, kinds := doc.Net.Page, map[string]string{}
	for kind, nodes := range map[string][]pnmlNode{"p": page.Places, "t": page.Transitions} {
		for _, node := range nodes {
			kinds[node.ID] += kind
		}
	}
	inhibitors := 0
	for _, a := range page.Arcs {
		if ends := kinds[a.Source] + ">" + kinds[a.Target]; ends != "p>t" && (ends != "t>p" || a.Type != nil) {
			t.Errorf("%+v joins %s", a, ends)
		}
		if a.Type != nil {
			inhibitors++
		}
	}
	if len(page.Places) != 7 || len(page.Transitions) != 16 || inhibitors != 14 {
		t.Errorf("%d places, %d transitions, %d inhibitors", len(page.Places), len(page.Transitions), inhibitors)
	}
}

func TestGraphvizAcceptsTheDrawing(t *testing.T) {
	if _, err := exec.LookPath("dot"); err != nil {
		t.Skip("Graphviz is not installed")
	}
	m := build(t, exported)
	dot := exec.CommandContext(t.Context(), "dot", "-Tplain")
	dot.Stdin = bytes.NewReader(m.Graphviz())
	out, err := dot.CombinedOutput()
	if err != nil || bytes.Count(out, []byte("\nnode ")) != 7+16 || bytes.Count(out, []byte("\nedge ")) != len(m.net.arcs()) {
		t.Errorf("%v\n%s", err, out)
	}
}
