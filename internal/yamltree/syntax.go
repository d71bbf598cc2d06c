package yamltree

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

var decoderError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// explain gives a syntax error its line and its likely remedy.
func (f Format) explain(data []byte, err error) error {
	parts := decoderError.FindStringSubmatch(err.Error())
	lines := bytes.SplitAfter(data, []byte("\n"))
	// The decoder names no line, or the one where the enclosing block begins. The line at fault is
	// the first with which the file fails in the same way.
	named, _ := strconv.Atoi(parts[1])
	from := min(max(named, 1), len(lines)) - 1
	at := from + sort.Search(len(lines)-1-from, func(i int) bool {
		_, again := decode(bytes.Join(lines[:from+i+1], nil))
		return again != nil && again.Error() == err.Error()
	})
	line, hint := string(lines[at]), ""
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case !utf8.ValidString(line):
		return fmt.Errorf("line %d: it is not UTF-8: save the file in that encoding", at+1)
	case strings.Contains(indent, "\t"):
		hint = ", which is indented with spaces and not tabs"
	case strings.Contains(line, "\u00a0") || at > 0 && bytes.Contains(lines[at-1], []byte(":\u00a0")):
		hint = ": this line or the one above has a no-break space, as text copied from a page may: type a plain one"
	case strings.HasPrefix(line[len(indent):], "```"):
		hint = ": remove the lines of ``` around it"
	case f.Hint != nil:
		if hint = f.Hint(line); hint != "" {
			hint = ": " + hint
		}
	}
	return fmt.Errorf("line %d: %s (it is not valid YAML%s)", at+1, parts[2], hint)
}
