package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxBatch is the most tasks that one attempt covers.
	MaxBatch = 4096
	// MaxBatchBytes bounds their items, and is a quarter of what macOS allows a command.
	MaxBatchBytes = 256 << 10
)

// Batch says how many tasks go into one process.
type Batch struct {
	// Size is that number or, with Auto, the most.
	Size int  `cbor:"1,keyasint"`
	Auto bool `cbor:"2,keyasint,omitempty"`
	// ItemBytes is the most that one task adds to the command.
	ItemBytes int `cbor:"3,keyasint,omitempty"`
}

// ParseBatch reads "auto" or a number.
func ParseBatch(text string) (*Batch, error) {
	if text == "auto" {
		return &Batch{Size: MaxBatch, Auto: true}, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxBatch {
		return nil, fmt.Errorf("--batch is %q, and must be auto or a number from 1 to %d", text, MaxBatch)
	}
	return &Batch{Size: n}, nil
}

// Call is the argument of one task of a resident program: the bytes, or the start of a blob.
type Call struct {
	Data []byte `cbor:"1,keyasint,omitempty"`
	Blob string `cbor:"2,keyasint,omitempty"`
	Size int64  `cbor:"3,keyasint,omitempty"`
}

// Len is the number of bytes in the argument.
func (c Call) Len() int64 { return int64(len(c.Data)) + c.Size }

var errNoItems = errors.New("with --batch, the command needs an argument that is exactly {}, which becomes all the items of a batch")

// CompileBatch is Compile for a command that gets several tasks at once.
func CompileBatch(typed []string, shell bool, sources Sources) (command []Template, err error) {
	s := newScope(sources)
	if shell {
		script, err := s.parse(strings.Join(typed, " "))
		if err != nil {
			return nil, err
		}
		return batchScript(script)
	}
	for _, arg := range typed {
		t, err := s.parse(arg)
		if err != nil {
			return nil, err
		}
		if t.Varies() && (len(t) > 1 || command == nil) {
			return nil, fmt.Errorf("with --batch, a placeholder must be a whole argument after the program's name, and cannot stand in %q; "+
				"a script can loop over \"$@\"", arg)
		}
		command = append(command, t)
	}
	if !slices.ContainsFunc(command, Template.Varies) {
		return nil, errNoItems
	}
	return command, nil
}

// batchScript makes the items a script's own arguments, and each placeholder "$@".
func batchScript(t Template) ([]Template, error) {
	if !t.Varies() {
		return nil, errNoItems
	}
	places, err := locate(t)
	if err != nil {
		return nil, err
	}
	var script strings.Builder
	item := t[slices.IndexFunc(t, func(p Part) bool { return !p.literal() })]
	for i, part := range t {
		if part.literal() {
			script.WriteString(part.Text)
			continue
		}
		const breaks = " \t\n;&|()"
		before, after := script.String(), ";"
		if i+1 < len(t) {
			after = t[i+1].Text
		}
		if places[0].quoting != unquoted || part.Index != item.Index || part.Cut != item.Cut || !slices.Equal(part.Columns, item.Columns) ||
			before == "" || after == "" || !strings.ContainsAny(before[len(before)-1:], breaks) || !strings.ContainsAny(after[:1], breaks+"<>`") {
			return nil, errors.New("with --batch and --shell, the script can have one kind of placeholder, as a word of its own outside quotes; " +
				"write `for item in {}; do ...; done` to use it otherwise")
		}
		if places[0].single {
			return nil, errors.New("with --batch and --shell, a placeholder is the script's arguments, so it cannot stand in a function, " +
				"in a redirection, or after `shift` or `set --`: write `for item in {}; do ...; done` first, or pass it to the function")
		}
		script.WriteString(`"$@"`)
		places = places[1:]
	}
	return []Template{Literal(ShellPath), Literal("-c"), Literal(script.String()), Literal("sh"), {item}}, nil
}

// ExpandBatch gives the arguments of a process for some tasks, of which there must be one. Each
// template that varies is repeated for all of them.
func ExpandBatch(command []Template, tasks int, task func(i int) (index int64, values []string)) (args []string) {
	for _, t := range command {
		for i := 0; i == 0 || i < tasks && t.Varies(); i++ {
			args = append(args, t.Expand(task(i)))
		}
	}
	return args
}
