//go:build unix

package probe

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestMachineIsMeasured(t *testing.T) {
	m, v := Machine(), Vitals(t.TempDir())
	if m.Capacity.CPUs < 1 || m.Capacity.Memory < v.FreeMemory || v.FreeMemory <= 0 || v.FreeDisk <= 0 || m.Benchmark <= 0 || m.Host != Host() {
		t.Errorf("%+v, %+v", m, v)
	}
}

func TestGPUs(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte("#!/bin/sh\necho 'Big One'; echo 'Small One'\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	for visible, want := range map[string][]string{"unset": {"0", "1"}, "3,GPU-ab": {"3", "GPU-ab"}, "": nil, "-1": nil} {
		if t.Setenv("CUDA_VISIBLE_DEVICES", visible); visible == "unset" {
			_ = os.Unsetenv("CUDA_VISIBLE_DEVICES")
		}
		if devices, model := GPUs(t.Context()); !slices.Equal(devices, want) || model != "Big One" {
			t.Errorf("with %q: %q of %q, want %q", visible, devices, model, want)
		}
	}
}
