package drmaa

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"sheaf/internal/gridengine/request"
)

// Template describes jobs to submit. Its zero value is empty, and it is safe for concurrent use.
type Template struct {
	mu     sync.Mutex
	values map[string][]string
}

// attribute says whether one is a vector, and what options of qsub its value comes to.
type attribute struct {
	vector  bool
	options func(values []string) ([]request.Option, error)
}

func option(name string, args ...string) []request.Option {
	return []request.Option{{Name: name, Args: args}}
}

func scalar(options func(string) ([]request.Option, error)) attribute {
	return attribute{options: func(values []string) ([]request.Option, error) { return options(values[0]) }}
}

func choice(meanings map[string][]request.Option) attribute {
	return scalar(func(value string) ([]request.Option, error) {
		options, known := meanings[value]
		if !known {
			return nil, Fail(InvalidValue, "%q is none of %s", value, strings.Join(slices.Sorted(maps.Keys(meanings)), ", "))
		}
		return options, nil
	})
}

const (
	home    = "$drmaa_hd_ph$"
	workDir = "$drmaa_wd_ph$"
	index   = "$drmaa_incr_ph$"
)

// path is a file of the form [HOST]:PATH, in which a relative path starts at the working directory.
func path(name string) attribute {
	return scalar(func(value string) ([]request.Option, error) {
		if host, rest, found := strings.Cut(value, ":"); found && !strings.Contains(host, "/") {
			value = rest
		}
		return option(name, ":"+strings.NewReplacer(home, "$HOME/", workDir, "./", index, "$TASK_ID").Replace(value)), nil
	})
}

func none([]string) ([]request.Option, error) { return nil, nil }

func unsupported(instead string) attribute {
	return scalar(func(string) ([]request.Option, error) {
		return nil, Fail(InvalidValue, "it is not supported: %s", instead)
	})
}

// The attributes that are no options, and the one that all others override.
const (
	command   = "drmaa_remote_command"
	arguments = "drmaa_v_argv"
	variables = "drmaa_v_env"
	name      = "drmaa_job_name"
	native    = "drmaa_native_specification"
)

var attributes = map[string]attribute{
	command: {options: none}, name: {options: none}, arguments: {true, none}, variables: {true, none},
	native:              scalar(request.SplitLine),
	"drmaa_js_state":    choice(map[string][]request.Option{"drmaa_hold": option("-h"), "drmaa_active": nil}),
	"drmaa_join_files":  choice(map[string][]request.Option{"y": option("-j", "y"), "n": option("-j", "n")}),
	"drmaa_input_path":  path("-i"),
	"drmaa_output_path": path("-o"),
	"drmaa_error_path":  path("-e"),
	"drmaa_wd": scalar(func(dir string) ([]request.Option, error) {
		if strings.Contains(dir, index) {
			return nil, Fail(InvalidValue, "all the tasks of a job start in one directory, so it cannot have %s", index)
		}
		return option("-wd", strings.Replace(dir, home, "$HOME/", 1)), nil
	}),
	"drmaa_wct_hlimit":      limit("h_rt"),
	"drmaa_wct_slimit":      limit("s_rt"),
	"drmaa_duration_hlimit": limit("h_rt"),
	"drmaa_duration_slimit": limit("s_rt"),
	"drmaa_start_time":      unsupported("submit the job held, and release it at that time"),
	"drmaa_job_category":    unsupported("put its options into " + native),
	// Sheaf sends no mail.
	"drmaa_block_email": {options: none}, "drmaa_v_email": {true, none},
}

// limit is a time of the form [[H:]M:]S.
func limit(resource string) attribute {
	return scalar(func(value string) ([]request.Option, error) {
		if strings.Count(value, ":") == 1 {
			value = "0:" + value
		}
		if _, err := (request.Resource{Name: resource, Value: value}).Number(); err != nil {
			return nil, Fail(InvalidFormat, "%q is not a time: write [[H:]M:]S", value)
		}
		return option("-l", resource+"="+value), nil
	})
}

// Names lists the attributes that are vectors, or the others.
func Names(vectors bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(attributes)), func(name string) bool { return attributes[name].vector != vectors })
}

func lookUp(name string, vector bool) (attribute, error) {
	a, known := attributes[name]
	if !known || a.vector != vector {
		return a, Fail(InvalidArgument, "there is no %s attribute %q", map[bool]string{true: "vector", false: "scalar"}[vector], name)
	}
	return a, nil
}

// Set gives an attribute its values, of which a scalar has one. An empty scalar is not set.
func (t *Template) Set(name string, vector bool, values ...string) error {
	a, err := lookUp(name, vector)
	if err != nil {
		return err
	}
	if !vector && values[0] == "" {
		values = nil
	} else if _, err := a.options(values); err != nil {
		code := CodeOf(err)
		if code == Denied {
			code = InvalidValue
		}
		return Fail(code, "%s: %v", name, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[string][]string{}
	}
	t.values[name] = values
	return nil
}

// Get returns no values for an attribute that is not set.
func (t *Template) Get(name string, vector bool) ([]string, error) {
	_, err := lookUp(name, vector)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.values[name], err
}

// assumed makes a job a program that is run as it is, as in Grid Engine's library.
var assumed = slices.Concat(option("-b", "y"), option("-shell", "n"))

// request is a job of the template, which is an array if it has tasks.
func (t *Template) request(origin request.Origin, tasks *request.Range) (*request.Request, error) {
	t.mu.Lock()
	values := maps.Clone(t.values)
	t.mu.Unlock()
	if values[command] == nil {
		return nil, Fail(Denied, "the job template has no %s", command)
	}
	var given []request.Option
	for _, name := range append([]string{native}, slices.DeleteFunc(Names(false), func(name string) bool { return name == native })...) {
		if values[name] != nil {
			options, _ := attributes[name].options(values[name]) // it was checked when it was set
			given = slices.Concat(given, option("-hard"), options)
		}
	}
	r, err := request.Load(origin, assumed, given, slices.Concat(values[command], values[arguments]), strings.NewReader(""))
	switch {
	case err != nil:
		return nil, err
	case tasks == nil && r.Tasks != nil:
		return nil, Fail(ConflictingValues, "an array is submitted with drmaa_run_bulk_jobs, and not with -t")
	case r.Sync || r.Verify || r.Inherit || r.Validate == "v" || r.Validate == "p":
		return nil, Fail(InvalidValue, "-sync, -verify, -inherit, -w v and -w p are not for DRMAA")
	}
	if r.Tasks = tasks; values[name] != nil {
		r.Name = request.Printable(strings.ReplaceAll(values[name][0], "/", "_"))
	}
	r.Env = values[variables]
	return r, nil
}
