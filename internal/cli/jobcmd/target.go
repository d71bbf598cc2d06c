package jobcmd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

// target is JOB or JOB.TASKS.
type target struct {
	job   int64
	tasks string
}

func (t target) String() string {
	if t.tasks == "" {
		return fmt.Sprintf("job %d", t.job)
	}
	return fmt.Sprintf("job %d.%s", t.job, t.tasks)
}

func parseTargets(args []string) ([]target, error) {
	targets := make([]target, len(args))
	for i, arg := range args {
		id, tasks, some := strings.Cut(arg, ".")
		job, err := strconv.ParseUint(id, 10, 63)
		if err != nil || some && tasks == "" {
			return nil, kit.Usage("%q is not a job: write its id, such as 12, or some of its tasks, such as 12.5-9", arg)
		}
		targets[i] = target{int64(job), tasks}
	}
	return targets, nil
}

// needsJob checks for a first argument, with a better message than a count.
func needsJob(more cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("which job? Give its id; `sheaf status` lists them")
		}
		return more(command, args)
	}
}
