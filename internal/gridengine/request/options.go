package request

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sheaf/internal/spec"
)

// Option is one use of an option, with its arguments.
type Option struct {
	Name string
	Args []string
}

// rule says how many arguments an option takes, and what it does.
type rule struct {
	args  int
	apply func(r *Request, args []string) error
}

func flag(set func(*Request)) rule {
	return rule{0, func(r *Request, _ []string) error { set(r); return nil }}
}

func text(field func(*Request) *string) rule {
	return rule{1, func(r *Request, args []string) error { *field(r) = args[0]; return nil }}
}

func valued(set func(*Request, string) error) rule {
	return rule{1, func(r *Request, args []string) error { return set(r, args[0]) }}
}

// errArgument is completed with the option.
var errArgument = misused(statusArgument, "invalid option argument")

func yesNo(set func(r *Request, yes bool)) rule {
	return valued(func(r *Request, word string) error {
		yes, known := map[string]bool{"y": true, "yes": true, "n": false, "no": false}[strings.ToLower(word)]
		if set(r, yes); !known {
			return errArgument
		}
		return nil
	})
}

func letter(yes bool) string { return map[bool]string{true: "y", false: "n"}[yes] }

func ignored(args int) rule { return rule{args, func(*Request, []string) error { return nil }} }

// refused has the options that would change a job's result, and what there is instead.
var refused = map[string]string{
	"-a":       "submit the job with -h, and release it with qrls at that time",
	"-ar":      "Sheaf has no advance reservations",
	"-c":       "use `sheaf submit --snapshot`",
	"-ckpt":    "use `sheaf submit --snapshot`",
	"-display": "pass it with -v DISPLAY",
	"-jsv":     "Sheaf runs no submission verifiers",
	"-masterq": "a parallel job's first worker cannot be chosen",
}

var rules = map[string]rule{
	"-A":           text(func(r *Request) *string { return &r.Account }),
	"-C":           text(func(r *Request) *string { return &r.prefix }),
	"-N":           valued((*Request).setName),
	"-P":           text(func(r *Request) *string { return &r.Project }),
	"-S":           valued(func(r *Request, v string) (err error) { r.Shell, err = parsePath(v); return err }),
	"-V":           flag(func(r *Request) { r.AllVariables = true }),
	"-b":           yesNo(func(r *Request, yes bool) { r.Binary = yes }),
	"-clear":       flag(func(r *Request) { *r = *New(r.Origin) }),
	"-cwd":         flag(func(r *Request) { r.Dir = r.Origin.Dir }),
	"-dl":          valued((*Request).setDeadline),
	"-e":           valued(func(r *Request, v string) (err error) { r.Stderr, err = parsePath(v); return err }),
	"-h":           flag(func(r *Request) { r.Hold = true }),
	"-hard":        flag(func(r *Request) { r.soft = false }),
	"-hold_jid":    valued(func(r *Request, v string) error { r.After = append(r.After, List(v)...); return nil }),
	"-hold_jid_ad": valued(func(r *Request, v string) error { r.AfterEach = append(r.AfterEach, List(v)...); return nil }),
	"-i":           valued(func(r *Request, v string) (err error) { r.Stdin, err = parsePath(v); return err }),
	"-inherit":     flag(func(r *Request) { r.Inherit = true }),
	"-j":           yesNo(func(r *Request, yes bool) { r.Join = yes }),
	"-l":           valued(func(r *Request, v string) error { r.wishes().add(v); return nil }),
	"-noshell":     flag(func(r *Request) { r.NoShell = true }),
	"-nostdin":     flag(func(r *Request) { r.Stdin = "/dev/null" }),
	"-notify":      flag(func(r *Request) { r.Notify = true }),
	"-now":         yesNo(func(r *Request, yes bool) { r.Now = letter(yes) }),
	"-o":           valued(func(r *Request, v string) (err error) { r.Stdout, err = parsePath(v); return err }),
	"-p":           valued((*Request).setPriority),
	"-pe":          {2, (*Request).setPE},
	"-pty":         yesNo(func(r *Request, yes bool) { r.Terminal = letter(yes) }),
	"-q": valued(func(r *Request, v string) error {
		r.wishes().Queues = append(r.wishes().Queues, List(v)...)
		return nil
	}),
	"-r":      yesNo(func(r *Request, yes bool) { r.Rerun = letter(yes) }),
	"-shell":  yesNo(func(r *Request, yes bool) { r.NoShell = !yes }),
	"-soft":   flag(func(r *Request) { r.soft = true }),
	"-sync":   yesNo(func(r *Request, yes bool) { r.Sync = yes }),
	"-t":      valued(func(r *Request, v string) (err error) { r.Tasks, err = ParseRange(v); return err }),
	"-tc":     valued((*Request).setConcurrency),
	"-terse":  flag(func(r *Request) { r.Terse = true }),
	"-v":      valued((*Request).addVariables),
	"-verify": flag(func(r *Request) { r.Verify = true }),
	"-w":      valued((*Request).setValidation),
	"-wd":     valued((*Request).setDir),

	// These change nothing of what a job does.
	"-ac": ignored(1), "-dc": ignored(1), "-sc": ignored(1), "-binding": ignored(1), "-bamount": ignored(1), "-bunit": ignored(1),
	"-js": ignored(1), "-M": ignored(1), "-m": ignored(1), "-R": ignored(1), "-verbose": ignored(0),

	"-@": {args: 1}, // Split replaces it
}

// Split takes the options from the start of some words, and returns the rest.
func Split(words []string) (options []Option, rest []string, err error) {
	return split(words, &includes{})
}

func split(words []string, files *includes) (options []Option, rest []string, err error) {
	for len(words) > 0 && strings.HasPrefix(words[0], "-") && words[0] != "-" {
		name := words[0]
		rule, known := rules[name]
		switch words = words[1:]; {
		case name == "--":
			return options, words, nil
		case refused[name] != "":
			return nil, nil, misused(statusOption, "the option %s is not supported: %s", name, refused[name])
		case !known:
			return nil, nil, misused(statusOption, "invalid option argument %q", name)
		case name == "-binding" && len(words) > 0 && slices.Contains([]string{"env", "pe", "set"}, words[0]):
			rule.args++
		}
		if len(words) < rule.args {
			return nil, nil, misused(statusOption, "%s option must have argument", name)
		}
		more := []Option{{name, words[:rule.args]}}
		if name == "-@" {
			if more, err = files.read(words[0]); err != nil {
				return nil, nil, err
			}
		}
		options, words = append(options, more...), words[rule.args:]
	}
	return options, words, nil
}

// Apply takes the options of one source, such as the script or the command line. Later ones win.
func (r *Request) Apply(options []Option) error {
	r.soft = false
	for _, o := range options {
		if err := rules[o.Name].apply(r, o.Args); err == errArgument { //nolint:errorlint // it is never wrapped
			return misused(statusArgument, "invalid option argument %q", o.Name+" "+strings.Join(o.Args, " "))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) wishes() *Wishes {
	if r.soft {
		return &r.Soft
	}
	return &r.Hard
}

// List splits at commas and spaces.
func List(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
}

const maxName = spec.MaxNameBytes

func blank(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }

// setName is -N.
func (r *Request) setName(name string) error {
	if i := strings.IndexAny(name, `/:@\*?`); i >= 0 {
		return misused(statusOption, "argument to -N option must not contain %c ", name[i])
	} else if name == "" || name != Printable(name) {
		return misused(statusOption, "argument to -N option must be one word, of at most %d bytes", maxName)
	} else if name[0] >= '0' && name[0] <= '9' {
		return Rejected("denied: %q is not a valid object name (cannot start with a digit)", name)
	}
	r.Name = name
	return nil
}

// setDir is -wd.
func (r *Request) setDir(dir string) error {
	if dir = r.expandKnown(dir); !filepath.IsAbs(dir) {
		dir = filepath.Join(r.Origin.Dir, dir)
	}
	r.Dir = dir
	return nil
}

var (
	hostPrefix = regexp.MustCompile(`^(?::|[\w.-]+:([/~$]))`)
	hostList   = regexp.MustCompile(`,[\w.-]*:[/~$]|^[\w.-]*:[^,]*,[\w.-]*:`)
)

// parsePath reads [HOST:]PATH. The host means nothing, since a job's paths are the same on all its workers.
func parsePath(text string) (string, error) {
	if hostList.MatchString(text) {
		return "", misused(statusArgument, "a path for each host is not supported: give one, which may have $HOSTNAME, in place of %q", text)
	}
	return hostPrefix.ReplaceAllString(text, "$1"), nil
}

func (r *Request) setPriority(text string) (err error) {
	if r.Priority, err = strconv.Atoi(text); err != nil || r.Priority < -1023 || r.Priority > 1024 {
		return misused(statusArgument, "invalid priority %q.  Must be an integer from -1023 to 1024", text)
	}
	return nil
}

func (r *Request) setConcurrency(text string) (err error) {
	if r.Concurrency, err = strconv.Atoi(text); err != nil || r.Concurrency < 0 {
		return errArgument
	}
	return nil
}

func (r *Request) setValidation(level string) error {
	if r.Validate = level; !slices.Contains([]string{"e", "w", "n", "v", "p"}, level) {
		return errArgument
	}
	return nil
}

func (r *Request) setPE(args []string) error {
	r.PE, r.Slots = args[0], args[1]
	_, err := parseSlots(r.Slots)
	return err
}

func (r *Request) setDeadline(text string) (err error) {
	r.Deadline, err = ParseDate(text, time.Now())
	return err
}

// assignment is one entry of -v. A value in quotes may have commas.
var assignment = regexp.MustCompile(`^\s*([^=,]*)(?:(=)(?:"([^"]*)"|((?:'[^']*'|"'")+)|([^,]*)))?(?:,|$)`)

func (r *Request) addVariables(list string) error {
	for list != "" {
		m := assignment.FindStringSubmatch(list)
		if m == nil || m[1] == "" && m[2] != "" {
			return errArgument
		}
		if list = list[len(m[0]):]; m[1] != "" {
			// A shell's quoting writes a quote as '"'"'.
			single := strings.NewReplacer(`"'"`, "'", "'", "").Replace(m[4])
			r.Variables = append(r.Variables, m[1]+m[2]+m[3]+single+m[5])
		}
	}
	return nil
}
