package petri

import (
	"encoding/xml"
	"fmt"
	"strings"
)

// arc joins a place and a transition, by name.
type arc struct {
	from, to string
	// limit is an inhibitor's, and 0 for an ordinary arc.
	limit int
}

func (n *net) arcs() []arc {
	var arcs []arc
	for _, t := range n.transitions {
		for _, p := range t.in {
			arcs = append(arcs, arc{from: n.places[p], to: t.name})
		}
		for _, p := range t.out {
			arcs = append(arcs, arc{from: t.name, to: n.places[p]})
		}
		for _, i := range t.inhibitors {
			arcs = append(arcs, arc{from: n.places[i.place], to: t.name, limit: i.limit})
		}
	}
	return arcs
}

// guard writes a transition's guard, if it has one.
func (n *net) guard(t transition) string {
	if len(t.fewest) == 0 {
		return ""
	}
	var names []string
	for _, p := range t.fewest {
		names = append(names, n.places[p])
	}
	return "least " + strings.Join(names, " + ")
}

// Graphviz draws the net in the DOT language: places are round, timed transitions white
// and immediate ones black, and an inhibitor arc ends in a ring.
func (m *Model) Graphviz() []byte {
	out := []byte("digraph sheaf {\n\trankdir=LR\n\tnode [fontname=Helvetica, fontsize=10]\n\tedge [fontname=Helvetica, fontsize=10]\n")
	for _, name := range m.net.places {
		out = fmt.Appendf(out, "\t%s [shape=circle, margin=0, label=%q]\n", name, strings.Replace(name, "_", "\n", 1))
	}
	for _, t := range m.net.transitions {
		if t.rate > 0 {
			out = fmt.Appendf(out, "\t%s [shape=box, label=%q]\n", t.name, fmt.Sprintf("%s\nrate %g", t.name, t.rate))
			continue
		}
		label := strings.TrimSpace(fmt.Sprintf("%s\npriority %d, weight %g\n%s", t.name, t.priority, t.weight, m.net.guard(t)))
		out = fmt.Appendf(out, "\t%s [shape=box, style=filled, fillcolor=black, fontcolor=white, label=%q]\n", t.name, label)
	}
	for _, a := range m.net.arcs() {
		out = fmt.Appendf(out, "\t%s -> %s", a.from, a.to)
		if a.limit > 0 {
			out = fmt.Appendf(out, " [arrowhead=odot, style=dashed, color=firebrick, fontcolor=firebrick, weight=0, label=%d]", a.limit)
		}
		out = append(out, '\n')
	}
	return append(out, "}\n"...)
}

type pnmlDocument struct {
	XMLName xml.Name `xml:"http://www.pnml.org/version-2009/grammar/pnml pnml"`
	Net     struct {
		ID   string `xml:"id,attr"`
		Type string `xml:"type,attr"`
		Page struct {
			ID          string     `xml:"id,attr"`
			Places      []pnmlNode `xml:"place"`
			Transitions []pnmlNode `xml:"transition"`
			Arcs        []pnmlArc  `xml:"arc"`
		} `xml:"page"`
	} `xml:"net"`
}

type pnmlNode struct {
	ID     string      `xml:"id,attr"`
	Name   string      `xml:"name>text"`
	Timing *pnmlTiming `xml:"toolspecific"`
}

type pnmlTiming struct {
	Tool     string  `xml:"tool,attr"`
	Version  string  `xml:"version,attr"`
	Rate     float64 `xml:"rate,omitempty"`
	Priority int     `xml:"priority,omitempty"`
	Weight   float64 `xml:"weight,omitempty"`
	Guard    string  `xml:"guard,omitempty"`
}

type pnmlArc struct {
	ID          string    `xml:"id,attr"`
	Source      string    `xml:"source,attr"`
	Target      string    `xml:"target,attr"`
	Inscription int       `xml:"inscription>text"`
	Type        *pnmlType `xml:"type"`
}

type pnmlType struct {
	Value string `xml:"value,attr"`
}

// PNML writes the net as a place/transition net. That grammar has neither time nor
// inhibitors, so the first goes in toolspecific elements and the second in an arc's type.
func (m *Model) PNML() ([]byte, error) {
	var doc pnmlDocument
	doc.Net.ID, doc.Net.Type = "sheaf", "http://www.pnml.org/version-2009/grammar/ptnet"
	page := &doc.Net.Page
	page.ID = "page"
	for _, name := range m.net.places {
		page.Places = append(page.Places, pnmlNode{ID: name, Name: name})
	}
	for _, t := range m.net.transitions {
		timing := &pnmlTiming{Tool: "sheaf", Version: "1", Rate: t.rate, Priority: t.priority, Weight: t.weight, Guard: m.net.guard(t)}
		page.Transitions = append(page.Transitions, pnmlNode{ID: t.name, Name: t.name, Timing: timing})
	}
	for i, a := range m.net.arcs() {
		element := pnmlArc{ID: fmt.Sprintf("arc_%d", i), Source: a.from, Target: a.to, Inscription: 1}
		if a.limit > 0 {
			element.Inscription, element.Type = a.limit, &pnmlType{"inhibitor"}
		}
		page.Arcs = append(page.Arcs, element)
	}
	body, err := xml.MarshalIndent(doc, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("writing PNML: %w", err)
	}
	return fmt.Appendf(nil, "%s%s\n", xml.Header, body), nil
}
