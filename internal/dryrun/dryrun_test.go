package dryrun

import (
	"iter"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/spec"
)

func each(items []string, shell bool, command ...string) Job {
	return Job{
		Command: command, Shell: shell, Sources: spec.Sources{{List: "items", Rows: int64(len(items))}},
		Lists: map[string]iter.Seq[[]string]{"items": slices.Chunk(items, 1)},
	}
}

func shown(t *testing.T, job Job) string {
	t.Helper()
	var out strings.Builder
	if err := job.Write(&out); err != nil {
		t.Fatalf("%q: %v", job.Command, err)
	}
	return out.String()
}

func TestWrite(t *testing.T) {
	batched := each([]string{"a", "b c", "d"}, false, "rm", "{}")
	batched.Batch = 2
	for want, job := range map[string]Job{
		"true\n":                               {Command: []string{"true"}},
		"'a=b' c=d ''\n":                       {Command: []string{"a=b", "c=d", ""}},
		"flac a.wav a\nflac 'b c.wav' 'b c'\n": each([]string{"a.wav", "b c.wav"}, false, "flac", "{}", "{.}"),
		"wc < a > a.n\nwc < 'b c' > 'b c'.n\n": each([]string{"a", "b c"}, true, "wc < {} > {}.n"),
		"echo $'\\033[2J\\n'\n":                each([]string{"\x1b[2J\n"}, false, "echo", "{}"),
		"( cd a && make )\n":                   each([]string{"a"}, true, "cd {} && make"),
		"(\nmake a\nmake check\n)\n":           each([]string{"a"}, true, "make {}\nmake check"),
		"rm a 'b c'\nrm d\n":                   batched,
		"e 08 x 1\ne 08 y 2\ne 10 x 3\ne 10 y 4\n": {Command: []string{"e", "{}", "{p}", "{#}"}, Sources: spec.Sources{
			{Range: &spec.Range{First: 8, Last: 10, Step: 2}, Width: 2}, {Names: []string{"p"}, Values: []string{"x", "y"}},
		}},
	} {
		if got := shown(t, job); got != want {
			t.Errorf("\n got %q\nwant %q", got, want)
		}
	}
}

var awkward = []string{
	"plain", "2", "two words", "it's", `"quoted"`, `back\slash`, "$HOME", "`echo x`", "$(echo x)", "*", "~", "#x", "a;b", "a=b", "if", "-n",
	"{a,b}", "a,b", "!!", "é 日本", "", " ",
}

// A shell that is given the lines must do just what the tasks' own arguments do.
func TestLinesMeanWhatTheTasksRun(t *testing.T) {
	// Not every sh reads $'...', which POSIX has had only since 2024.
	for shell, items := range map[string][]string{"sh": awkward, "bash": append([]string{"a\nb", "\t\r", "\x1b[0m'\\", "caf\xe9", "\u202e1"}, awkward...)} {
		t.Run(shell, func(t *testing.T) {
			for _, program := range []string{shell, "/bin/sh"} {
				if _, err := exec.LookPath(program); err != nil {
					t.Skip(err)
				}
			}
			for _, job := range []Job{
				each(items, false, "printf", "[%s]", "{}", "x{}y"),
				each(items, true, "printf [%s] {} x{}y"),
				each(items, true, `printf '[%s]' "in {} quotes" {}`),
				each(items, true, "printf [%s] {}>f; cat f"),
				each(items, true, "printf [%s] {}; exit # early"),
				each(items, true, "v={}\nprintf [%s] \"$v\" # a comment"),
			} {
				command, _, err := job.Compile()
				if err != nil {
					t.Fatal(err)
				}
				want := ""
				for index, values := range job.tasks {
					var args []string
					for _, arg := range command {
						args = append(args, arg.Expand(index, values))
					}
					want += output(t, args...)
				}
				if lines := shown(t, job); output(t, shell, "-c", lines) != want {
					t.Errorf("these lines do not print %q:\n%s", want, lines)
				}
			}
		})
	}
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Dir = t.TempDir()
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", args, err, out)
	}
	return string(out)
}
