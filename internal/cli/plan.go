package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/jobfile"
	"sheaf/internal/jobgraph"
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
	(&app{}).runCommand().Flags().VisitAll(func(flag *pflag.Flag) { keys[flag.Name] = jobfile.FlagOnly })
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

func (f *planFlags) plan(command []string) (*plan, error) {
	for _, s := range f.given {
		if slices.Contains(dependencyFlags, s.Key) && (f.file == "" && !jobfile.IsID(s.Value) || strings.Trim(s.Value, "0") == "") {
			return nil, usage("--%s %q: that is not a job: write its id, such as 12", s.Key, s.Value)
		}
	}
	if len(command) == 1 && isJobFile(command[0]) {
		return nil, usage("%s is no program: for a job file, write -f %[1]s", command[0])
	}
	if f.file == "" {
		d, err := f.job.prepare(command, tables{})
		return &plan{drafts: []*draft{d}, order: []*draft{d}}, err
	}
	file, err := readFile(f.file, func(r io.Reader) (*jobfile.File, error) { return jobfile.Read(r, fileKeys(), f.given) })
	if err != nil {
		return nil, err
	}
	p, files, drafts := &plan{file: fileName(f.file), workflow: file.Workflow}, tables{}, map[*jobfile.Job]*draft{}
	if p.workflow && f.job.spec.Name != "" {
		return nil, usage("--name is for one job, and those of a workflow are named in its file")
	}
	stdin := "" // what reads it
	if f.file == "-" {
		stdin = "file"
	}
	for _, job := range file.Order {
		for _, s := range job.Settings {
			if s.Value == "-" && (s.Key == "each" || s.Key == "table") {
				if stdin = cmp.Or(stdin, s.Key); stdin != s.Key {
					return nil, p.at(job, s.Line, usage("--%s and --%s cannot both read stdin", stdin, s.Key))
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
			return nil, p.at(job, s.Line, usage("%s is %.60q: %w", s.Key, s.Value, err))
		} else if s.Items != nil {
			f.sources.given[len(f.sources.given)-1].items = s.Items
		}
	}
	if job.Script && !f.spec.Shell {
		return nil, p.at(job, job.CommandLine, usage("a command that is one text needs the shell: without it, write a list such as [echo, hello]"))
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

// at puts a file, a line and a job before an error. Line 0 is a flag's, and becomes the job's.
func (p *plan) at(job *jobfile.Job, line int, err error) error {
	if job.Name != "" {
		err = fmt.Errorf("%s: %w", job, err)
	}
	return fmt.Errorf("%s: line %d: %w", p.file, cmp.Or(line, job.Line), err)
}

// locate adds to an error about a job the line that it seems to be about, or else the job's.
func (p *plan) locate(d *draft, err error) error {
	if err == nil || d.from == nil {
		return err
	}
	text, line, best := err.Error(), 0, 0
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" :,;\"()", r) })
	consider := func(key, value string, at int) {
		score := 0
		if i := slices.IndexFunc(words, func(w string) bool { return strings.TrimPrefix(w, "--") == key }); i >= 0 && (i < 3 || words[i] != key) {
			score = 2
		}
		quoted := strings.Contains(text, "'"+value+"'") || len(value) > 5 && strings.Contains(text, value)
		if quoted || slices.Contains(words, value) && !jobfile.IsID(value) || strings.Contains(text, "job "+value+" ") {
			score++
		}
		if score > best {
			line, best = at, score
		}
	}
	for _, s := range d.from.Settings {
		consider(s.Key, s.Value, s.Line)
	}
	consider("command", d.from.Command[0], d.from.CommandLine)
	return p.at(d.from, line, err)
}

// fail is an error about the first of some keys that a job has.
func (p *plan) fail(d *draft, keys []string, err error) error {
	if d.from == nil {
		return err
	}
	line := 0
	if i := slices.IndexFunc(d.from.Settings, func(s jobfile.Setting) bool { return slices.Contains(keys, s.Key) }); i >= 0 {
		line = d.from.Settings[i].Line
	}
	return p.at(d.from, line, err)
}

// checkPrivate refuses what a private grid cannot do.
func (p *plan) checkPrivate(resume bool) error {
	if resume && len(p.drafts) > 1 {
		return usage("--resume keeps one job, and %s has %d: to go on after a failure, run it on a grid "+
			"(`sheaf server start --slots N` makes one of this machine) and use `sheaf retry`", p.file, len(p.drafts))
	}
	for _, d := range p.drafts {
		if d.spec.Hold || len(d.spec.HoldOn) > 0 {
			return p.fail(d, []string{"hold", "hold-on"}, usage("nothing could release a held task, since this runs on a private grid: "+
				"`sheaf server start --slots N` makes a lasting one of this machine"))
		}
		for _, after := range d.spec.After {
			if after.Name == "" {
				return p.fail(d, []string{jobgraph.Flag(after.For), "input-from"}, usage("there is no job %d to wait for, since this runs on a "+
					"private grid that has no earlier jobs: log in to the grid that has it, or put both jobs in one file for -f", after.Job))
			}
		}
	}
	return nil
}

// checkDeliveries decides whose outputs run delivers, and finds out that it can: those that no other job
// takes, and those of a job with an into of its own.
func (p *plan) checkDeliveries() error {
	taken := map[string]bool{}
	for _, d := range p.drafts {
		for _, after := range d.spec.After {
			taken[after.Name] = taken[after.Name] || after.Outputs && after.Name != ""
		}
	}
	checked, owners := map[string]bool{}, map[string]*draft{}
	for _, d := range p.drafts {
		asked, into := !p.workflow || d.from.Gives("into"), filepath.Clean(d.show.into)
		d.deliver = len(d.spec.Outputs) > 0 && (asked || !taken[d.spec.Name])
		if d.deliver && !checked[into] || !d.deliver && asked {
			if err := checkInto(d.show.into, d.deliver); err != nil {
				return p.fail(d, []string{"into"}, err)
			}
			checked[into] = checked[into] || d.deliver
		}
		for _, output := range d.spec.Outputs {
			path := filepath.Join(into, string(output))
			if other := owners[path]; d.deliver && other != nil && other != d && reflect.DeepEqual(other.sources, d.sources) {
				return p.fail(d, []string{"output"}, usage("%s delivers %s too: give one of them another output, or an into of its own", other.from, path))
			} else if d.deliver {
				owners[path] = d
			}
		}
	}
	if d := p.drafts[0]; len(owners) == 0 && d.show.into != "" {
		return p.fail(d, []string{"into"}, usage("--into has nothing to deliver: that takes an output which no other job uses, or an into under the job"))
	}
	return nil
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

// splitEnvironment returns the variables for a private grid's worker, which has the caller's already and
// stores none. The values that a file spells out differ from job to job, and go with the jobs.
func (p *plan) splitEnvironment() (common []string) {
	if p.file == "" {
		return p.drafts[0].env
	}
	for i, d := range p.drafts {
		for _, s := range d.from.Settings {
			switch {
			case s.Key != "env" || !strings.Contains(s.Value, "="):
			case s.Line > 0:
				d.spec.Env = append(d.spec.Env, client.Text(s.Value))
			case i == 0:
				common = append(common, s.Value)
			}
		}
	}
	return common
}
