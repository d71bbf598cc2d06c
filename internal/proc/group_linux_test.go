package proc

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
)

// Scripts end their children with `kill 0`, which must reach neither the keeper nor the worker.
func TestCommandLeadsAProcessGroup(t *testing.T) {
	pool, dir := newPool(t), t.TempDir()
	keepers := map[string]bool{}
	for _, nice := range []int{0, 5, 0} {
		var out bytes.Buffer
		run := command(dir, "sh", "-c", `set -- $(cat /proc/$$/stat); echo $1 $4 $5 $6; kill -9 0`)
		run.Nice = nice
		exit, err := pool.Run(t.Context(), run, [2]io.Writer{&out, io.Discard})
		ids := strings.Fields(out.String())
		if err != nil || exit.Signal != "SIGKILL" || len(ids) != 4 {
			t.Fatalf("got %+v, %v, and %q", exit, err, &out)
		}
		pid, keeper, group, session := ids[0], ids[1], ids[2], ids[3]
		if keepers[keeper] = true; group != pid || nice > 0 && session != pid || nice == 0 && session != keeper {
			t.Errorf("with niceness %d, process %s of keeper %s is in group %s and session %s", nice, pid, keeper, group, session)
		}
	}
	if len(keepers) != 1 {
		t.Errorf("the keepers were %v", keepers)
	}
}

// The keeper's own input does not block, which few programs could cope with.
func TestCommandsStreamsBlock(t *testing.T) {
	var out bytes.Buffer
	script := `for fd in 0 1 2; do while read -r key flags; do [ $key != flags: ] || echo $((flags & 04000)); done </proc/$$/fdinfo/$fd; done`
	_, err := newPool(t).Run(t.Context(), command(t.TempDir(), "sh", "-c", script), [2]io.Writer{&out, &out})
	if err != nil || out.String() != "0\n0\n0\n" {
		t.Errorf("O_NONBLOCK is %q: %v", &out, err)
	}
}

func TestProgramForAnotherMachineIsNoScript(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/foreign", []byte("\xcf\xfa\xed\xfe\x0c\x00\x00\x01\nexit 0\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	exit, err := newPool(t).Run(t.Context(), command(dir, "./foreign"), [2]io.Writer{io.Discard, io.Discard})
	if err != nil || exit.Code != 126 || !strings.Contains(exit.StartError, "exec format error") {
		t.Errorf("got %+v, %v", exit, err)
	}
}
