package request

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sheaf/internal/home"
	"sheaf/internal/script"
	"sheaf/internal/spec"
)

// This file makes a job's environment, and its starter: the script that Sheaf runs, which adds what differs from
// task to task and then becomes the user's. The starter forks nothing, since it is paid for by every task.

// limitsVariable has the starter's commands that qalter can change.
const limitsVariable = "SGE_LIMITS"

var (
	// notPassed matches what -V leaves out beside secrets: what belongs to a job that this one is submitted from.
	notPassed = regexp.MustCompile(`^(SHEAF_(NODES?|HOSTFILE|LAUNCHER)|PE|PE_HOSTFILE|JOB_SCRIPT|)=`)
	shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)
)

// given has the variables that the user asked for.
func (r *Request) given() (env []string) {
	for _, name := range []string{"PATH", "SHEAF_HOME"} { // with these, a job can submit others
		if value := r.Origin.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if r.AllVariables {
		env = append(env, slices.DeleteFunc(slices.Clone(r.Origin.Env), func(pair string) bool {
			return notPassed.MatchString(pair) || home.Secret(pair) || !strings.Contains(pair, "=")
		})...)
	}
	return slices.Concat(env, r.resolve(r.Variables), r.resolve(r.Env))
}

// resolve gives the caller's values to the variables that have none.
func (r *Request) resolve(variables []string) (env []string) {
	for _, variable := range variables {
		if !strings.Contains(variable, "=") {
			variable += "=" + r.Origin.Getenv(variable)
		}
		env = append(env, variable)
	}
	return env
}

func (r *Request) nameVariables() []string {
	return []string{"JOB_NAME=" + r.Name, "REQNAME=" + r.Name, "REQUEST=" + r.Name, "SGE_ACCOUNT=" + cmp.Or(r.Account, "sge")}
}

func (r *Request) needVariables(n *needs) []string {
	hosts := strconv.Itoa(max(n.Nodes, 1))
	return []string{"PE=" + r.PE, fmt.Sprint("NSLOTS=", n.slots()), "NHOSTS=" + hosts, "NQUEUES=" + hosts, limitsVariable + "=" + n.limits()}
}

func (r *Request) environment(n *needs) []string {
	o, first, last, step := &r.Origin, "undefined", "undefined", "undefined"
	if t := r.Tasks; t != nil {
		first, last, step = fmt.Sprint(t.First), fmt.Sprint(t.Last), fmt.Sprint(t.Step)
	}
	return slices.Concat(r.given(), r.nameVariables(), r.needVariables(n), []string{
		"SGE_TASK_FIRST=" + first, "SGE_TASK_LAST=" + last, "SGE_TASK_STEPSIZE=" + step,
		"SGE_O_HOME=" + o.Home, "SGE_O_HOST=" + o.Host, "SGE_O_LOGNAME=" + o.User, "SGE_O_PATH=" + o.Path, "SGE_O_SHELL=" + o.Shell, "SGE_O_WORKDIR=" + o.Dir,
		"SGE_ROOT=" + cmp.Or(o.Root, os.TempDir()), "SGE_CELL=" + o.cell(), "SGE_CWD_PATH=" + r.workDir(), brace + "={",
	})
}

// Quote makes one word for the shell of any text.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// prologue lifts the limit of the stack, as Fortran programs expect of Grid Engine. Open MPI would take a parallel
// job's host file for the sign of a real one, and is told to go its usual way.
const prologue = `ulimit -S -s unlimited 2>/dev/null
set -a
JOB_ID=$SHEAF_JOB HOSTNAME=$SHEAF_HOSTNAME TMP=$TMPDIR QUEUE=$SHEAF_QUEUE RESTARTED=1
[ "$SHEAF_ATTEMPT" != 1 ] || RESTARTED=0
[ "$QUEUE" != default ] || QUEUE=all.q
if [ -z "$PE" ]; then unset PE; else
	PE_HOSTFILE=$TMPDIR/.pe_hostfile OMPI_MCA_plm_rsh_disable_qrsh=1
	if [ -z "$SHEAF_HOSTFILE" ]; then echo "$HOSTNAME $NSLOTS $QUEUE@$HOSTNAME UNDEFINED"; else
		OMPI_MCA_ras=^gridengine PRTE_MCA_ras=^gridengine
		while read -r _host _; do echo "$_host $SHEAF_CPUS $QUEUE@$_host UNDEFINED"; done <"$SHEAF_HOSTFILE"
		unset _host
	fi >"$PE_HOSTFILE"
fi
`

// starter is one compound command, so the shell has read all of it before it writes the user's script over it.
func (r *Request) starter(env []string, interactive bool) string {
	var s strings.Builder
	s.WriteString("{\n" + prologue + "case $SHEAF_PLATFORM in\n")
	for _, a := range architectures {
		fmt.Fprintf(&s, "%s) ARC=%s;;\n", a.platform, a.names[0])
	}
	s.WriteString("*) ARC=$SHEAF_PLATFORM;;\nesac\nSGE_ARCH=$ARC SGE_TASK_ID=")
	s.WriteString(map[bool]string{true: "$SHEAF_TASK\n", false: "undefined\n"}[r.Tasks != nil])
	program, rest := r.invocation()
	if r.logsIn() {
		s.WriteString("SGE_PATH=$PATH\n")
	}
	if !interactive {
		fmt.Fprintf(&s, "ENVIRONMENT=BATCH TERM=${TERM-} SGE_STDOUT_PATH=$SHEAF_STDOUT SGE_STDERR_PATH=$SHEAF_STDERR SGE_STDIN_PATH=%s SHELL=%s\n",
			r.input(), Quote(cmp.Or(r.Shell, spec.ShellPath)))
		const check = "%s || { printf 'qsub: cannot %s %%s\\n' %s >&2; exit %d; }\n"
		fmt.Fprintf(&s, check, "command -v "+program+" >/dev/null", "find the program", program, ExitError)
		fmt.Fprintf(&s, check, `[ -r "$SGE_STDIN_PATH" ]`, "read the input file", `"$SGE_STDIN_PATH"`, ExitError)
	}
	if !r.Binary {
		fmt.Fprintf(&s, "JOB_SCRIPT=$0\nprintf %%s %s >\"$0\" || exit %d\n", Quote(r.Script), ExitError)
	}
	fmt.Fprintf(&s, "eval \"$%s\"\nunset %[1]s %s\nexec ", limitsVariable, brace)
	// Some shells drop variables with other names, such as the functions that bash exports for `module`.
	if odd := slices.DeleteFunc(slices.Clone(env), shellName.MatchString); len(odd) > 0 {
		s.WriteString("/usr/bin/env -- " + quoteAll(odd) + " ")
		if strings.Contains(program, "=") { // env would take it for one more variable
			s.WriteString("/usr/bin/nice -n 0 ")
		}
	}
	if s.WriteString(program + " " + rest); r.Stdin != "" {
		s.WriteString(" <" + r.input())
	}
	return s.String() + "\n}\n"
}

// input is the path of stdin, as a word for the starter.
func (r *Request) input() string {
	path := Quote(r.absolute(r.expandKnown(cmp.Or(r.Stdin, "/dev/null"))))
	return strings.NewReplacer("$JOB_ID", `'"$JOB_ID"'`, "$TASK_ID", `'"$SHEAF_TASK"'`, "$HOSTNAME", `'"$HOSTNAME"'`).Replace(path)
}

// keepPath puts the job's PATH back in front of the one that a login has made.
const keepPath = `PATH=$SGE_PATH:$PATH; unset SGE_PATH; `

// logsIn reports whether the job has a login shell. Scripts that name their shell expect what that
// reads, such as the definition of `module`.
func (r *Request) logsIn() bool {
	return slices.Contains([]string{"sh", "bash", "ksh"}, path.Base(r.Shell)) && len(r.Command) > 0 && (!r.Binary || !r.NoShell)
}

// invocation is the user's command, as words for the starter. The first is its program.
func (r *Request) invocation() (program, rest string) {
	shell, line := cmp.Or(r.Shell, spec.ShellPath), strings.Join(r.Command, " ")
	switch {
	case len(r.Command) == 0:
		return `"$(command -v ` + Quote(cmp.Or(r.Shell, r.Origin.Shell, "bash")) + ` || echo /bin/sh)"`, "-l"
	case r.Binary && r.NoShell:
		return Quote(r.Command[0]), quoteAll(r.Command[1:])
	case r.Binary && r.logsIn():
		return Quote(shell), "-l -c " + Quote(keepPath+line)
	case r.Binary:
		return Quote(shell), "-c " + Quote(line)
	}
	words := []string{shell}
	if r.logsIn() {
		words = append(words, "-l", "-c", keepPath+`. "$0"`)
	} else if r.Shell == "" {
		words = script.Interpreter(r.Script)
	}
	return Quote(words[0]), quoteAll(words[1:]) + ` "$0" ` + quoteAll(r.Command[1:])
}

// local matches the variables that describe a process's own host.
var local = regexp.MustCompile(`^(SHEAF_\w+|HOSTNAME|TMP|TMPDIR|PWD|CUDA_VISIBLE_DEVICES)=`)

// Exports is shell that gives a command on another of the job's hosts the job's id, and the variables of -V and -v.
func (r *Request) Exports() string {
	env := slices.DeleteFunc(append(r.given(), "JOB_ID="+r.Origin.Getenv("JOB_ID")), func(pair string) bool {
		return local.MatchString(pair) || !shellName.MatchString(pair)
	})
	return "export " + quoteAll(env) + "; "
}
