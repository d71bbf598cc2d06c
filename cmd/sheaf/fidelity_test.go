//go:build linux

package main

import (
	"slices"
	"strings"
	"testing"
)

func TestWorkerEnvironmentDoesNotLeak(t *testing.T) {
	g := startGrid(t)
	worker := g.command("worker", "start", "--name", "pilot", "--slots", "2", "--env", "SITE=b2")
	worker.Env = append(worker.Env, "SHEAF_JOIN="+g.token("worker"),
		"DUMMY_SECRET=hush", "JOB_ID=77", "SGE_TASK_ID=78", "SHEAF_TASK=79", "LC_TIME=C")
	g.launch(worker)
	environment := func(flags ...string) []string {
		run := g.command(slices.Concat([]string{"run", "--range", "5-5", "--cpus", "2"}, flags, []string{"--", "env"})...)
		run.Env = append(run.Env, "ASKED=private-value", "UNASKED=no", "SHEAF_JOB=80", "SHEAF_JOIN=token", "SHEAF_SERVER_JOIN=hush", "SHEAF_NATS=hush")
		return strings.Split(strings.TrimSpace(g.launch(run).exits(0).stdout()), "\n")
	}
	has := func(env []string, pairs ...string) {
		t.Helper()
		for _, pair := range pairs {
			if !slices.Contains(env, pair) {
				t.Errorf("%s is not in %q", pair, env)
			}
		}
	}

	env := environment("--env", "ASKED", "--env", "SHEAF_TASK=81")
	has(env, "SHEAF_JOB=1", "SHEAF_TASK=5", "SHEAF_ITEM=5", "SHEAF_ATTEMPT=1", "SHEAF_WORKER=pilot", "SHEAF_CPUS=2",
		"SITE=b2", "LC_TIME=C", "ASKED=private-value", "HOME="+g.root, "PWD="+g.dir)
	allowed := []string{"PATH", "HOME", "PWD", "LC_TIME", "SITE", "ASKED", "CUDA_VISIBLE_DEVICES"}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		ours := strings.HasPrefix(name, "SHEAF_") && name != "SHEAF_JOIN" && name != "SHEAF_HOME"
		if !ours && !slices.Contains(allowed, name) {
			t.Errorf("%s leaked", pair)
		}
	}

	env = environment("--env-all")
	has(env, "UNASKED=no", "SHEAF_JOB=2")
	if all := strings.Join(env, "\n"); strings.Contains(all, "SHEAF_JOIN") || strings.Contains(all, "hush") {
		t.Errorf("--env-all carried a secret:\n%s", all)
	}
	for _, listing := range [][]string{{"status"}, {"status", "1"}, {"status", "1", "--json"}, {"tasks", "1", "--json"}} {
		if text := g.ok(listing...); strings.Contains(text, "private-value") {
			t.Errorf("%s shows a variable's value:\n%s", listing, text)
		}
	}
}

func TestBinaryOutputIsExact(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	// A short log travels inside its result, and a long one as a file.
	short, long := string(all), strings.Repeat(string(all), 6000)
	g.write("1", short)
	g.write("2", long)
	for _, flags := range [][]string{{"run"}, {"run", "--local"}} {
		run := g.run(append(flags, sh("cat {}; cat {} >&2", "--range", "1-2", "--keep-order", "--quiet")...)...).exits(0)
		equal(t, "stdout", run.stdout(), short+long)
		equal(t, "stderr", run.stderr(), short+long)
	}
	equal(t, "the logs", g.ok("logs", "1"), short+long)
	equal(t, "the logs of stderr", g.ok("logs", "1", "--stderr"), short+long)
	equal(t, "live output", g.ok("run", "--", "cat", "2"), long)
}

func TestAwkwardValuesArriveExactly(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	values := []string{"two  words", "it's", `"quoted"`, "$(echo x)", "`echo x`", "a\nb", "\xff", "*", `back\slash`, "{}", "{#}", "-n", "\x1b[31m"}
	g.write("items", strings.Join(values, "\x00"))
	want := "<" + strings.Join(values, "><") + ">"
	for _, command := range [][]string{
		{"--", "printf", "<%s>", "{}"},
		{"--shell", "--", "printf '<%s>' {}"},
		{"--shell", "--", `printf %s "<{}>"`},
		{"--shell", "--", `printf %s '<{}>'`},
		sh(`printf '<%s>' "$SHEAF_ITEM"`),
	} {
		got := g.ok(append([]string{"run", "--each", "items", "--null", "--keep-order"}, command...)...)
		equal(t, strings.Join(command, " "), got, want)
	}
	for i, task := range g.tasks("1") {
		equal(t, "the item in JSON", string(task.Item), values[i])
	}
	if table := g.ok("tasks", "1"); strings.ContainsRune(table, '\x1b') || strings.Count(table, "\n") != len(values)+1 {
		t.Errorf("the table is not inert: %q", table)
	}

	// A list cannot hold an empty item, but a parameter can.
	params := []string{"run", "--param", "v=,\xff", "--keep-order"}
	equal(t, "arguments", g.ok(append(params, "--", "printf", "<%s>", "{v}", "", "\xfe")...), "<><><\xfe><\xff><><\xfe>")
	equal(t, "shell words", g.ok(append(params, "--shell", "--", "printf '<%s>' {v} end")...), "<><end><\xff><end>")
}
