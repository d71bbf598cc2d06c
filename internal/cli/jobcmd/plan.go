package jobcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/internal/cli/kit"
	"sheaf/internal/jobfile"
)

const fileHelp = `With -f, a YAML file has the same flags as keys, and the command. Several jobs make a
workflow, whose other keys are defaults. Flags beside -f override the file.

  jobs:
    square:
      range: 1-100
      command: echo $(({} * {})) > {}.txt
      output: "{}.txt"
    sum:
      input-from: square
      command: cat *.txt | awk '{s += $1} END {print s}'`

// planFlags are the flags that say what to submit: one job's, or a file.
type planFlags struct {
	job    jobFlags
	file   string
	dryRun bool
	// given has each use of a flag of job, to repeat for the jobs of a file.
	given []jobfile.Setting
}

// recorded is a flag that notes its uses.
type recorded struct {
	pflag.Value
	name string
	to   *[]jobfile.Setting
}

func (r recorded) Set(text string) error {
	*r.to = append(*r.to, jobfile.Setting{Key: r.name, Value: text})
	return r.Value.Set(text)
}

func (f *planFlags) addTo(a *app, command *cobra.Command, shows bool) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false) // flags after the command's name are the command's
	if f.job.addTo(flags); shows {
		f.job.show.addTo(flags)
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Value, flag.DefValue = recorded{flag.Value, flag.Name, &f.given}, strings.TrimSuffix(flag.DefValue, "[]")
	})
	a.completeJobFlags(command)
	flags.StringVarP(&f.file, "file", "f", "", "read the job, or a workflow of jobs, from the YAML `FILE` (- is stdin)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print each task's command, and run nothing")
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 && f.file == "" {
			return errors.New("there is no command to run: put it after --, or name a file with -f")
		} else if len(args) > 0 && f.file != "" {
			return fmt.Errorf("-f takes the command from its file, so %q is one argument too many", args[0])
		}
		return nil
	}
}

// newJobFlags returns the flags of one job of a file.
func newJobFlags() (*jobFlags, *pflag.FlagSet) {
	f, flags := &jobFlags{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	f.addTo(flags)
	f.show.addTo(flags)
	return f, flags
}

// fileKeys derives a file's keys from the flags of run.
func fileKeys() jobfile.Keys {
	keys := jobfile.Keys{}
	(&app{&kit.App{}}).runCommand().Flags().VisitAll(func(flag *pflag.Flag) { keys[flag.Name] = jobfile.FlagOnly })
	_, flags := newJobFlags()
	flags.VisitAll(func(flag *pflag.Flag) {
		switch form, _ := pflag.UnquoteUsage(flag); {
		case strings.Contains(form, "="):
			keys[flag.Name] = jobfile.Pairs
		case flag.Value.Type() == "stringArray" || flag.Value.Type() == "stringSlice":
			keys[flag.Name] = jobfile.List
		case flag.Value.Type() == "bool":
			keys[flag.Name] = jobfile.Switch
		default:
			keys[flag.Name] = jobfile.Single
		}
	})
	return keys
}

// plan is the jobs that a command would submit, checked as far as that needs no grid.
type plan struct {
	// file is empty unless they come from one.
	file     string
	workflow bool
	// drafts are in the file's order. order has each after those that it waits for.
	drafts, order []*draft
}

func (f *planFlags) plan(command []string, files tables) (*plan, error) {
	for _, s := range f.given {
		if slices.Contains(dependencyFlags, s.Key) && (f.file == "" && !jobfile.IsID(s.Value) || strings.Trim(s.Value, "0") == "") {
			return nil, kit.Usage("--%s %q: that is not a job: write its id, such as 12", s.Key, s.Value)
		}
	}
	if len(command) == 1 && isJobFile(command[0]) {
		return nil, kit.Usage("%s is no program: for a job file, write -f %[1]s", command[0])
	}
	if f.file == "" {
		d, err := f.job.prepare(command, files)
		return &plan{drafts: []*draft{d}, order: []*draft{d}}, err
	}
	file, err := readFile(f.file, func(r io.Reader) (*jobfile.File, error) { return jobfile.Read(r, fileKeys(), f.given) })
	if err != nil {
		return nil, err
	}
	p, drafts := &plan{file: fileName(f.file), workflow: file.Workflow}, map[*jobfile.Job]*draft{}
	if p.workflow && f.job.spec.Name != "" {
		return nil, kit.Usage("--name is for one job, and those of a workflow are named in its file")
	}
	for _, job := range file.Jobs {
		files.expect(job)
	}
	stdin := "" // what reads it
	if f.file == "-" {
		stdin = "file"
	}
	for _, job := range file.Order {
		for _, s := range job.Settings {
			if s.Value == "-" && (s.Key == "each" || s.Key == "table") {
				if stdin = cmp.Or(stdin, s.Key); stdin != s.Key {
					return nil, p.at(job, s.Line, kit.Usage("--%s and --%s cannot both read stdin", stdin, s.Key))
				}
			}
		}
		if drafts[job], err = p.prepare(job, files, drafts[job.SourcesOf]); err != nil {
			return nil, err
		}
		p.order = append(p.order, drafts[job])
	}
	for _, job := range file.Jobs {
		p.drafts = append(p.drafts, drafts[job])
	}
	return p, nil
}

// isJobFile reports whether a command is a YAML file that cannot be run.
func isJobFile(path string) bool {
	if extension := filepath.Ext(path); extension != ".yaml" && extension != ".yml" {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 == 0
}

// prepare gives a job's settings to a new set of flags. It takes the sources of like, if that is set.
func (p *plan) prepare(job *jobfile.Job, files tables, like *draft) (*draft, error) {
	f, flags := newJobFlags()
	f.spec.Name, f.spec.Shell = job.Name, job.Script
	for _, s := range job.Settings {
		err := flags.Lookup(s.Key).Value.Set(s.Value)
		if _, ok := errors.AsType[*strconv.NumError](err); ok {
			err = errors.New("write a whole number")
		}
		if err != nil {
			return nil, p.at(job, s.Line, kit.Usage("%s is %.60q: %w", s.Key, s.Value, err))
		} else if s.Items != nil {
			f.sources.given[len(f.sources.given)-1].items = s.Items
		}
	}
	if job.Script && !f.spec.Shell {
		return nil, p.at(job, job.CommandLine, kit.Usage("a command that is one text needs the shell: without it, write a list such as [echo, hello]"))
	} else if !job.Script && f.spec.Shell {
		return nil, p.at(job, job.CommandLine, kit.Usage("a command that is a list runs without a shell: write it as one text, or leave out `shell`"))
	}
	d, err := f.prepare(job.Command, files)
	if err != nil {
		return nil, p.locate(&draft{from: job}, err)
	}
	if d.from = job; like != nil {
		d.sources = like.sources
	}
	return d, nil
}

// showKeys lists the keys in a file that only run heeds.
func (p *plan) showKeys() (keys []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	(&showFlags{}).addTo(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if slices.ContainsFunc(p.drafts, func(d *draft) bool {
			return d.from != nil && slices.ContainsFunc(d.from.Settings, func(s jobfile.Setting) bool { return s.Key == flag.Name })
		}) {
			keys = append(keys, flag.Name)
		}
	})
	return keys
}
