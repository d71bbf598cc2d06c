package jobcmd

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file is for those who bring the habits of xargs and GNU parallel.

// warnOfHabits points out a command that will run, but only once, since its items are not where Sheaf looks.
func (a *app) warnOfHabits(f *planFlags, command []string) {
	if len(f.job.sources.given) > 0 {
		return
	}
	item := slices.IndexFunc(command, func(arg string) bool { return slices.Contains([]string{"{}", "{.}", "{/}", "{//}", "{/.}"}, arg) })
	switch stdin, err := os.Stdin.Stat(); {
	case slices.Contains(command, ":::") || slices.Contains(command, "::::"):
		a.Warn("::: is GNU parallel's, and here only an argument: for a task for each value, use --param NAME=a,b or --each FILE")
	case item >= 0 && err == nil && (stdin.Mode()&os.ModeNamedPipe != 0 || stdin.Mode().IsRegular()):
		a.Warn("%s has no value, since the job has no source: for a task for each line of stdin, add --each -", command[item])
	}
}

// hintAtFlag adds Sheaf's flags to the refusal of -j and -P.
func hintAtFlag(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && slices.Contains([]string{"j", "P", "jobs"}, unknown.GetSpecifiedName()) {
		return fmt.Errorf("%w; to run N tasks at once, use --max-running N, or on this machine --slots N", err)
	}
	return err
}
