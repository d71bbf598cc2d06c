package pilot

import (
	"context"
	"fmt"
	"strings"

	"sheaf/internal/pilot/fleet"
)

// maxID bounds what a command may call a pilot.
const maxID = 256

// Commands is any other system, as shell commands. They are told about a pilot in variables, so
// that no value is ever read as shell.
type Commands struct {
	// Submit gets the script on its stdin, and may print an id as its last line.
	Submit string
	// List prints a line for each job that waits or runs, with its id or its pilot's name first. It may be empty, and so may Cancel.
	List, Cancel string
}

func (Commands) String() string { return "command" }

// preamble keeps a log if the pilot sees the directory for it.
func (Commands) preamble(r *request) string {
	if r.EmbedToken {
		return ""
	}
	return fmt.Sprintf("[ ! -d %s ] || exec >>%s 2>&1", quote(r.Dir), quote(r.file(r.name, logSuffix)))
}

func shell(ctx context.Context, flag, command, stdin string, env ...string) (string, error) {
	out, err := invocation{args: []string{"sh", "-c", command}, stdin: stdin, env: env}.run(ctx)
	if err != nil {
		return "", fmt.Errorf("%s: %s", flag, strings.TrimPrefix(err.Error(), "sh: "))
	}
	return out, nil
}

func (c Commands) submit(ctx context.Context, r *request, script string) (string, error) {
	out, err := shell(ctx, "--submit", c.Submit, script, "SHEAF_PILOT="+r.name,
		fmt.Sprint("SHEAF_PILOT_SLOTS=", r.Worker.Slots), fmt.Sprintf("SHEAF_PILOT_SECONDS=%.0f", r.TimeLimit.Seconds()))
	if id := lastLine(out); len(id) <= maxID && !tokens.MatchString(id) {
		return id, err
	}
	return "", err
}

func (c Commands) list(ctx context.Context) (jobs []fleet.Job, err error) {
	if c.List == "" {
		return nil, errNoList
	}
	out, err := shell(ctx, "--list", c.List, "")
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) > 0 { // there is no telling which of the two it is
			jobs = append(jobs, fleet.Job{ID: words[0]}, fleet.Job{Name: words[0]})
		}
	}
	return jobs, err
}

func (c Commands) cancel(ctx context.Context, job fleet.Job) error {
	if c.Cancel == "" {
		return nil
	}
	_, err := shell(ctx, "--cancel", c.Cancel, "", "SHEAF_PILOT="+job.Name, "SHEAF_PILOT_ID="+job.ID)
	return err
}
