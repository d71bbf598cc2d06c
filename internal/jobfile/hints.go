package jobfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// synonyms are what other tools call Sheaf's keys.
var synonyms = map[string]string{
	"run": "command", "cmd": "command", "script": "command", "args": "command",
	"needs": "after", "depends": "after", "depends-on": "after", "dependencies": "after",
	"environment": "env", "timeout": "time-limit", "matrix": "param", "steps": "jobs", "tasks": "jobs",
}

func (k Keys) unknown(key *yaml.Node, top bool) error {
	names := append(slices.Sorted(maps.Keys(k)), "command")
	if top {
		names = append(names, "jobs", "version")
	}
	word := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key.Value, "-")), "_", "-")
	near := synonyms[word]
	if !slices.Contains(names, near) {
		near = nearest(word, names)
	}
	if near != "" {
		return at(key.Line, "there is no key %.60q: did you mean %s?", key.Value, near)
	}
	return at(key.Line, "there is no key %.60q: a job has command, and the flags of `sheaf run --help` without their dashes", key.Value)
}

// nearest returns the name that a word is most likely a slip for, or "".
func nearest(word string, names []string) (best string) {
	const longest = 100
	least := min(1+len(word)/5, 3) + 1
	for _, name := range names {
		if max(len(word), len(name)) > longest {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(name)); d < least && d < len(name) {
			best, least = name, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours between two words.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

var syntaxHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`(:|^\s*-)\s+(\{[^:]*$|\[.*\{)`), `a placeholder at the start of a value, or between [ and ], needs quotes around its whole text, as in "{.}.txt"`},
	{regexp.MustCompile("(:|^\\s*-|[\\[,])\\s*[*@`%&]"), "a value that begins with *, &, @, % or ` needs quotes"},
	{regexp.MustCompile(`:\s+".*\\`), "a backslash is special between double quotes, so use single ones"},
	{regexp.MustCompile(`:\s+(['"\[].*['"\]]\s*\S|[^'"\[{].*:(\s|$))`), "put the whole value in quotes, or write | and then the value on an indented line"},
	{regexp.MustCompile(`^`), "check the indentation, the quotes and the space after each colon, here and on the line above"},
}

func syntaxHint(line string) string {
	for _, h := range syntaxHints {
		if h.line.MatchString(line) {
			return h.hint
		}
	}
	return ""
}
