//go:build unix

package spec

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Each script prints <VALUE>. The dots keep command substitution from eating
// the value's own newlines.
var scripts = []string{
	`printf '<%s>' {}`,
	`printf %s "<{}>"`,
	`printf %s '<{}>'`,
	`printf %s \<{}'>'`,
	`x=; printf %s "<$x{}>"`,
	`x={}; printf '<%s>' "$x"`,
	`f() { printf '<%s>' {}; }; set -- a b; IFS=a; f c`,
	`printf %s "$(printf '<%s>' {})"`,
	`printf %s "$(printf %s "<{}>")"`,
	"printf %s \"`printf '<%s>' {}`\"",
	"printf %s \"`printf %s '<{}>'`\"",
	"printf %s \"`printf %s \\\"<{}>\\\"`\"",
	"x=`printf %s \"\\`printf '<%s>' {}\\`\"`; printf %s \"$x\"",
	`printf %s "<${unset:-{}}>"`,
	`printf %s \<${unset:-{}}\>`,
	`printf %s "<${unset:-"{}"}>"`,
	`x="${unset:-'<{}>'}"; x=${x#?}; printf %s "${x%?}"`,
	`x={}.{}; printf %s "<${x#{}.}>"`,
	`x={}.{}; printf %s "<${x#'{}'.}>"`,
	`x={}.{}; printf %s "<${x%%.{}}>"`,
	"x=$(cat <<END\n<{}>\nEND\n); printf %s \"$x\"",
	"x=$(cat <<-END\n\t$(printf '<%s>' {})\n\tEND\n); printf %s \"$x\"",
	`case {}. in {}.) printf '<%s>' {};; esac # it's {}`,
	": é\xff '\\'; printf \\\n'<%s>' {}",
}

func TestShellDeliversAnyValue(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"'", `"`, `\`, "`", "$(echo x)", "$HOME", "*", "?", "[a]", " ", "\t", "\n", "\r", ";", "&", "|", "#", "~", "!", "-n",
		"{}", "}", "%s", "a", ".", "é", "\xff", "\x01", "\x81", "\nEND\n",
	})
	shells, dir := []string{ShellPath}, t.TempDir()
	if bash, err := exec.LookPath("bash"); err == nil && runtime.GOOS == "linux" {
		shells = append(shells, bash) // which is /bin/sh on many machines
	}
	deliver := func(t rapid.TB, shell, script, value string) {
		command, _, err := Compile([]string{script}, true, list)
		if err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		run := exec.Command(shell)
		run.Args, run.Dir, run.Env = nil, dir, []string{"PATH=/usr/bin:/bin"}
		for _, arg := range command {
			run.Args = append(run.Args, arg.Expand(1, []string{value}))
		}
		if out, err := run.CombinedOutput(); err != nil || string(out) != "<"+value+">" {
			t.Errorf("%s: %s of %q: got %q, %v", shell, script, value, out, err)
		}
	}
	for _, script := range scripts {
		for _, shell := range shells {
			deliver(t, shell, script, "[a]  * '\"\\ $(echo x) `echo y`\n")
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		deliver(t, ShellPath, rapid.SampledFrom(scripts).Draw(t, "script"), strings.Join(rapid.SliceOf(pieces).Draw(t, "value"), ""))
	})
}

func TestShellRefusesWhatItCannotQuote(t *testing.T) {
	for script, want := range map[string]string{
		`echo $(({} + 1))`:       "arithmetic",
		`echo $(("{}"))`:         "arithmetic",
		`echo ${x:{}}`:           "arithmetic",
		`echo "${x:1:{}}"`:       "arithmetic",
		`echo ${x[{}]}`:          "arithmetic",
		`x[{}]=1`:                "arithmetic",
		`x=([{}]=1)`:             "arithmetic",
		`[[ {} -gt 1 ]]`:         "arithmetic",
		`echo $'{}'`:             "cannot be quoted safely",
		"cat <<'END'\n{}\nEND":   "cannot be quoted safely",
		"cat <<\\END\n{}\nEND\n": "cannot be quoted safely",
		`echo \{}`:               "backslash",
		`echo ${{}}`:             "takes no value",
		`echo "{}`:               "does not parse",
	} {
		if _, _, err := Compile([]string{script}, true, list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
	if _, _, err := Compile([]string{"echo $(({} + {#}))"}, true, Sources{{Range: &Range{1, 2, 1}}}); err != nil {
		t.Errorf("numbers in arithmetic: %v", err)
	}
}

// Each level of nesting visits every placeholder inside it, so only a limit keeps
// the work linear.
func TestShellRefusesDeepNesting(t *testing.T) {
	script := strings.Repeat(`"$(`, 5000) + strings.Repeat("{} ", 5000) + strings.Repeat(`)"`, 5000)
	if _, _, err := Compile([]string{script}, true, list); err == nil || !strings.Contains(err.Error(), "put the script in a file") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkCompile should show the same bytes per second at both sizes.
func BenchmarkCompile(b *testing.B) {
	for _, unit := range []string{"{} ", `"{}";`, `\\{}`, "x{y", "a {}|"} {
		for _, size := range []int{MaxCommandBytes / 32, MaxCommandBytes / 2} {
			b.Run(fmt.Sprintf("%s/%d", unit, size), func(b *testing.B) {
				typed := []string{strings.Repeat(unit, size/len(unit)) + "a {}"}
				b.SetBytes(int64(size))
				for b.Loop() {
					if _, _, err := Compile(typed, true, list); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestBatchScriptKeepsItsArguments(t *testing.T) {
	for script, refused := range map[string]bool{
		"go() { for f in {}; do :; done; }; go": true, "set -- -v; echo {}": true, "shift; echo {}": true, "echo hi > {}": true,
		`go() { shift; echo "$@"; }; go x {} >log`: false, "set -eu -o noglob; echo {}": false, `set -- -v {}; shift; echo "$@"`: false,
	} {
		if _, err := CompileBatch([]string{script}, true, list); (err != nil) != refused {
			t.Errorf("%s: %v", script, err)
		}
	}
}
