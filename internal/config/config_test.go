package config

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"sheaf/policy"
)

const sample = `# Tuning
reflective:
  balance: 3
  queue-room: 1
triggers:
  - when: load > 10
    while: load > 5
    use: fcfs
    because: there is a crowd
  - when: |
      user == "zoë"
      and tasks > 100
    while: tasks > 10
    use: reflective
`

func load(t *testing.T, text string) ([]policy.Policy, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "grid.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path, policy.Builtin())
	if err != nil {
		return nil, err
	}
	return c.Policies, nil
}

func choose(policies []policy.Policy, name string, s policy.Situation) string {
	chosen, reason := policies[slices.IndexFunc(policies, func(p policy.Policy) bool { return p.Name == name })].Trigger.Choose(s)
	return chosen + ": " + reason
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestTriggersChooseHoweverTheFileIsSaved(t *testing.T) {
	const usual, zoes = "queue: there is only one", `reflective: the grid's trigger 'user == "zoë" and tasks > 100' holds`
	zoe := policy.Job{User: "zoë"}
	for form, text := range map[string]string{
		"plain": sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "BOM": "\ufeff" + sample, "markers": "---\n" + sample + "---\n",
		"UTF-16LE": inUTF16(sample, binary.LittleEndian), "UTF-16BE": inUTF16(sample, binary.BigEndian),
	} {
		policies, err := load(t, text)
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		for _, c := range []struct {
			name      string
			situation policy.Situation
			want      string
		}{
			{"auto", policy.Situation{Load: 11, Job: zoe, Tasks: 101}, "fcfs: there is a crowd"},
			{"auto", policy.Situation{Load: 7}, usual},
			{"auto", policy.Situation{Load: 7, Current: "fcfs"}, "fcfs"},
			{"auto", policy.Situation{Load: 5, Current: "fcfs"}, usual},
			{"auto", policy.Situation{Job: zoe, Tasks: 101}, zoes},
			{"auto", policy.Situation{Job: zoe, Tasks: 50}, usual},
			{"auto", policy.Situation{Job: zoe, Tasks: 50, Current: "system"}, zoes},
			{"reflective", policy.Situation{Backlog: 11, Forecast: 4}, "application"},
			{"reflective", policy.Situation{Backlog: 12, Forecast: 4}, "system"},
		} {
			if got := choose(policies, c.name, c.situation); !strings.HasPrefix(got, c.want) {
				t.Errorf("%s: %s chose %q for %+v, want %q", form, c.name, got, c.situation, c.want)
			}
		}
	}
}

func TestAFileThatSaysNothingChangesNothing(t *testing.T) {
	s := policy.Situation{Backlog: 4, Forecast: 4}
	for _, text := range []string{"", "\n\n", "\ufeff", "# to come\r\n", "---\n", "version: 1\nreflective:\ntriggers:\n"} {
		policies, err := load(t, text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for _, name := range []string{"auto", "reflective"} {
			if got, want := choose(policies, name, s), choose(policy.Builtin(), name, s); got != want {
				t.Errorf("%q: %s chose %q, want %q", text, name, got, want)
			}
		}
	}
}

func TestErrorsNameTheLineInPlainWords(t *testing.T) {
	trigger := func(when, use string) string { return fmt.Sprintf("triggers:\n  - when: %s\n    use: %s\n", when, use) }
	for text, want := range map[string]string{
		"\nreflectve:\n":                     "line 2: the key reflectve is unknown here",
		"reflective:\n  balance: 1,5\n":      "line 2: balance is \"1,5\", and must be a number",
		"reflective:\n  balance: 0\n":        "line 2: balance must be more than 0",
		"reflective:\n  max-match: .nan\n":   "line 2: max-match is \".nan\"",
		"reflective:\n  queue-room: 2.5\n":   "line 2: queue-room must be a whole number",
		"reflective:\n  queue-room: .nan\n":  "line 2: queue-room must be a whole number",
		"reflective:\n\tbalance: 1\n":        "with spaces and not tabs",
		"triggers:\n  when: load > 1\n":      "line 2: triggers is a list",
		"triggers:\n  - when: load > 1\n":    "line 2: trigger 1 needs both when and use",
		trigger("lode > 1", "fit"):           "line 2: the condition 'lode > 1' is wrong: unknown name lode",
		trigger("load", "fit"):               "line 2: the condition 'load' is wrong",
		trigger("load > 1", "fastest"):       `line 3: a trigger cannot use "fastest"`,
		trigger("load > 1", "auto"):          `line 3: a trigger cannot use "auto"`,
		trigger("load > 1", "easy"):          `line 3: a trigger cannot use "easy"`,
		"version: 1\n---\n---\nversion: 1\n": "line 3: a second document",
		"version: 1\n---\na: b\n\tc: d\n":    "line ",
		"version: 2\nnovelty: 1\n":           "newer",
		strings.Repeat("#", maxBytes+1):      "over the limit of 1 MiB",
		"triggers:\n" + strings.Repeat("  - {when: sized, use: fit}\n", maxTriggers+1): "limit of 100 triggers",
	} {
		_, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), "grid.yaml: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q: got the error %v, want %q", text, err, want)
		}
	}
}

// Either would take a billion steps if it were expanded.
func TestAliasBombsAreRefused(t *testing.T) {
	for _, level := range []string{"  - &a%d {when: [%s]}\n", "  - &a%d {<<: [%s]}\n"} {
		text := "triggers:\n  - &a0 {when: sized, use: fit}\n"
		for i := range 9 {
			text += fmt.Sprintf(level, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
		}
		if _, err := load(t, text); err == nil {
			t.Errorf("accepted:\n%s", text)
		}
	}
}

func TestAConditionThatCannotBeEvaluatedDoesNotHold(t *testing.T) {
	for _, when := range []string{"tasks % workers == 0", "(0..tasks)[5] == 5"} {
		policies, err := load(t, fmt.Sprintf("triggers: [{when: '%s', use: fcfs}]", when))
		if err != nil {
			t.Fatal(err)
		}
		if got := choose(policies, "auto", policy.Situation{Tasks: 1e9}); !strings.HasPrefix(got, "queue") {
			t.Errorf("%s: chose %q", when, got)
		}
	}
}

func TestErrorsListEveryFact(t *testing.T) {
	var want []string
	for field := range reflect.TypeFor[facts]().Fields() {
		want = append(want, field.Tag.Get("expr"))
	}
	if got := strings.Split(strings.Replace(names, " and ", ", ", 1), ", "); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
