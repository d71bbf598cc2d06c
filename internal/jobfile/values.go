package jobfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// job reads the keys of one job, or the defaults.
func (k Keys) job(name string, line int, n *yaml.Node) (*Job, error) {
	job := &Job{Name: name, Line: line, own: map[string]bool{}}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		var settings []Setting
		var err error
		switch kind, known := k[key.Value]; {
		case key.Value == "command":
			err = job.readCommand(key, value)
		case !known:
			err = k.unknown(key, name == "")
		case kind == FlagOnly:
			err = at(key.Line, "%s is no property of a job: give it on the command line, as --%[1]s", key.Value)
		case kind == Switch:
			settings, err = readSwitch(key, value)
		case kind == Pairs && value.Kind == yaml.MappingNode:
			settings, err = readPairs(key.Value, value)
		case kind == Pairs && value.Value == "{}":
		case kind == Single && value.Kind == yaml.SequenceNode:
			err = at(key.Line, "%s takes one value, and not a list", key.Value)
		default:
			settings, err = readTexts(key.Value, value)
		}
		if err != nil {
			return nil, err
		}
		job.Settings, job.own[key.Value] = append(job.Settings, settings...), true
	}
	return job, nil
}

func (j *Job) readCommand(key, value *yaml.Node) error {
	args, err := readTexts("command", value)
	if err != nil {
		return err
	} else if len(args) == 0 || strings.TrimSpace(args[0].Value) == "" {
		return at(key.Line, "the command is empty")
	}
	j.Command, j.Script, j.CommandLine = values(args), value.Kind == yaml.ScalarNode, key.Line
	if j.Script {
		j.Command[0] = strings.TrimRight(j.Command[0], "\n")
	}
	return nil
}

func values(settings []Setting) []string {
	texts := make([]string, len(settings))
	for i, s := range settings {
		texts[i] = s.Value
	}
	return texts
}

func blank(n *yaml.Node) bool { return n.Tag == "!!null" && n.Value == "" }

// readTexts reads one text or a list of them, as they were typed: 010, no and null are texts too.
func readTexts(key string, n *yaml.Node) (settings []Setting, _ error) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	for _, item := range items {
		switch {
		case blank(item):
			return nil, at(item.Line, "%s has no value (a # begins a comment, unless it is in quotes)", key)
		case item.Kind == yaml.MappingNode:
			return nil, at(item.Line, "%s takes text, and YAML reads this as keys with values: put it in quotes, or check the indentation", key)
		case item.Kind != yaml.ScalarNode:
			return nil, at(item.Line, "%s takes text, and YAML reads this as a list: put it in quotes", key)
		}
		settings = append(settings, Setting{Key: key, Value: item.Value, Line: item.Line})
	}
	return settings, nil
}

func readSwitch(key, value *yaml.Node) ([]Setting, error) {
	switch strings.ToLower(value.Value) {
	case "true", "yes", "on":
		return []Setting{{Key: key.Value, Value: "true", Line: key.Line}}, nil
	case "false", "no", "off":
		return []Setting{{Key: key.Value, Value: "false", Line: key.Line}}, nil
	}
	return nil, at(key.Line, "%s must be true or false", key.Value)
}

func readPairs(key string, n *yaml.Node) (settings []Setting, _ error) {
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := pair[0], pair[1]
		s := Setting{Key: key, Value: name.Value, Line: name.Line}
		switch {
		case strings.Contains(name.Value, "="):
			return nil, at(s.Line, "%s has a name with = in it: write NAME: VALUE", key)
		case blank(value) && key == "env": // the submitter's value
			settings = append(settings, s)
			continue
		case blank(value) && n.Style&yaml.FlowStyle != 0:
			return nil, at(s.Line, "%s %s has no value: between braces, several values need brackets, as in {rate: [1, 2]}", key, name.Value)
		case value.Kind == yaml.SequenceNode && key != "param":
			return nil, at(s.Line, "%s %s takes one value, and not a list", key, name.Value)
		}
		items, err := readTexts(key+" "+name.Value, value)
		if err != nil {
			return nil, err
		} else if len(items) == 0 {
			return nil, at(s.Line, "%s %s has no values", key, name.Value)
		}
		if s.Value += "=" + strings.Join(values(items), ","); value.Kind == yaml.SequenceNode {
			s.Items = values(items)
		}
		settings = append(settings, s)
	}
	return settings, nil
}

// mendBraces turns {}, {name} and {{name}}, which YAML reads as maps, back into their text.
func mendBraces(n *yaml.Node) {
	if n.Kind != yaml.MappingNode || n.Style&yaml.FlowStyle == 0 || len(n.Content) > 2 {
		return
	}
	inner := ""
	if len(n.Content) == 2 {
		key := n.Content[0]
		if mendBraces(key); key.Kind != yaml.ScalarNode || key.Style != 0 || !blank(n.Content[1]) {
			return
		}
		inner = key.Value
	}
	n.Kind, n.Style, n.Tag, n.Value, n.Content = yaml.ScalarNode, 0, "!!str", "{"+inner+"}", nil
}
