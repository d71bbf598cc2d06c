package request

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr"

	"sheaf/internal/script"
)

// This file reads options from scripts and from files.

// maxIncludes bounds the files of -@, which may name each other.
const maxIncludes = 32

// includes counts the files of options that have been read.
type includes struct{ count int }

func (files *includes) read(path string) ([]Option, error) {
	if files.count++; files.count > maxIncludes {
		return nil, misused(statusOption, "-@ can read %d files, and %s is one more", maxIncludes, path)
	}
	text, err := readFile(path)
	if err != nil {
		return nil, misused(statusNoScript, "%v", err)
	}
	options, err := optionsIn(text, "", files)
	if refusal, ok := errors.AsType[*Error](err); ok {
		return nil, misused(refusal.Status, "%s: %s", path, refusal.Text)
	}
	return options, err
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		cause := errors.Unwrap(err).Error()
		return "", fmt.Errorf("error opening %s: %s", path, strings.ToUpper(cause[:1])+cause[1:])
	}
	defer file.Close()
	text, err := script.Read(file)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	} else if errors.Is(err, script.ErrBinary) {
		err = fmt.Errorf("%w: use -b y", err)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// optionsIn reads the lines that start with a prefix.
func optionsIn(text, prefix string, files *includes) (options []Option, err error) {
	for line := range strings.Lines(text) {
		line, marked := strings.CutPrefix(line, prefix)
		// Such as "#$HOME/bin/tool" is a command that has been commented out.
		if first, _ := utf8.DecodeRuneInString(line); !marked || prefix != "" && first != '-' && !unicode.IsSpace(first) {
			continue
		}
		more, err := splitLine(line, files)
		if options = append(options, more...); err != nil {
			return nil, err
		}
	}
	return options, nil
}

// SplitLine reads options as they stand in a directive.
func SplitLine(line string) ([]Option, error) { return splitLine(line, &includes{}) }

var (
	word       = regexp.MustCompile(`^[\s\pZ]*((?:"[^"]*"|'[^']*'|[^\s\pZ"'])*)`)
	quoted     = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	arithmetic = regexp.MustCompile(`\$\(\([0-9 *+-]{1,100}\)\)`)
)

func splitLine(line string, files *includes) ([]Option, error) {
	// The templates of clustermq leave a product for a shell, which never sees it.
	rest := arithmetic.ReplaceAllStringFunc(line, func(sum string) string {
		if value, err := expr.Eval(sum[1:], nil); err == nil {
			return fmt.Sprint(value)
		}
		return sum
	})
	var words []string
	for {
		m := word.FindStringSubmatch(rest)
		if rest = rest[len(m[0]):]; strings.HasPrefix(m[1], "#") || m[1] == "" && rest == "" {
			break
		} else if rest != "" && (rest[0] == '"' || rest[0] == '\'') {
			return nil, misused(statusOption, "unmatched quote in %q", strings.TrimSpace(line))
		}
		// The quotes within a list of variables keep its values whole.
		if len(words) == 0 || words[len(words)-1] != "-v" || m[1][0] == '"' || m[1][0] == '\'' {
			m[1] = quoted.ReplaceAllString(m[1], "$1$2")
		}
		words = append(words, m[1])
	}
	options, words, err := split(words, files)
	if len(words) > 0 {
		return nil, misused(statusOption, "invalid option argument %q", words[0])
	}
	return options, err
}

// defaults reads the files of options that apply to every job: the site's, the user's and the directory's.
func (o *Origin) defaults() (sources [][]Option, err error) {
	paths := []string{filepath.Join(o.Home, ".sge_request"), filepath.Join(o.Dir, ".sge_request")}
	if o.Root != "" {
		paths = slices.Insert(paths, 0, filepath.Join(o.Root, o.cell(), "common", "sge_request"))
	}
	for _, path := range slices.Compact(paths) {
		if _, err := os.Stat(path); err == nil {
			options, err := new(includes).read(path)
			if sources = append(sources, options); err != nil {
				return nil, err
			}
		}
	}
	return sources, nil
}

// Load makes a request of its sources, of which each overrides those before it: the assumed options, the
// files of defaults, the script's directives, and the given options. Without a command, or
// with "-", the script is stdin's.
func Load(o Origin, assumed, given []Option, command []string, stdin io.Reader) (*Request, error) {
	defaults, err := o.defaults()
	if err != nil {
		return nil, err
	}
	build := func(directives []Option) (*Request, error) {
		r := New(o)
		for _, options := range slices.Concat([][]Option{assumed}, defaults, [][]Option{directives, given}) {
			if err := r.Apply(options); err != nil {
				return nil, err
			}
		}
		r.Command = command
		return r, nil
	}
	r, err := build(nil)
	if err != nil || r.Binary {
		return r, err
	}
	if len(command) == 0 || command[0] == "-" {
		command = append([]string{"STDIN"}, command[min(len(command), 1):]...)
	} else {
		stdin = nil
	}
	text, directives, err := readScript(command[0], stdin, r.prefix)
	if err != nil {
		return nil, err
	}
	if r, err = build(directives); err == nil {
		r.Script, r.Binary = text, false
	}
	return r, err
}

// readScript reads stdin if that is set, and otherwise a file.
func readScript(path string, stdin io.Reader, prefix string) (text string, directives []Option, err error) {
	status := statusNoScript
	if stdin == nil {
		text, err = readFile(path)
	} else if text, err = script.Read(stdin); err == nil && text == "" {
		status, err = statusNoInput, errors.New("no input read from stdin")
	}
	if err == nil && prefix != "" {
		status = statusOption
		directives, err = optionsIn(text, prefix, &includes{})
	}
	if err != nil {
		return "", nil, &Error{Status: status, Text: "Unable to read script file because of error: " + err.Error()}
	}
	return text, directives, nil
}
