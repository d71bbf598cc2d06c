//go:build unix

package main

// #include <stddef.h>
import "C"

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"sheaf/internal/drmaa"
)

// This file submits jobs, follows them, and reads how they ended.

//export drmaa_run_job
func drmaa_run_job(id *C.char, length C.size_t, template unsafe.Pointer, diagnosis *C.char, size C.size_t) C.int {
	return tell(id, length, diagnosis, size, inSession(func(s *drmaa.Session) (string, error) {
		t, err := find[drmaa.Template](template)
		if err != nil {
			return "", err
		}
		return s.Run(t, environment())
	}))
}

//export drmaa_run_bulk_jobs
func drmaa_run_bulk_jobs(ids *unsafe.Pointer, template unsafe.Pointer, first, last, step C.int, diagnosis *C.char, size C.size_t) C.int {
	return give(ids, diagnosis, size, inSession(func(s *drmaa.Session) (unsafe.Pointer, error) {
		t, err := find[drmaa.Template](template)
		if err != nil {
			return nil, err
		}
		return holdList(s.RunBulk(t, environment(), int64(first), int64(last), int64(step)))
	}))
}

// act is answer for a function of the session that has no result.
func act(diagnosis *C.char, size C.size_t, do func(*drmaa.Session) error) C.int {
	return give(new(bool), diagnosis, size, inSession(func(s *drmaa.Session) (bool, error) { return true, do(s) }))
}

//export drmaa_control
func drmaa_control(id *C.char, action C.int, diagnosis *C.char, size C.size_t) C.int {
	return act(diagnosis, size, func(s *drmaa.Session) error { return s.Control(C.GoString(id), drmaa.Action(action)) })
}

//export drmaa_job_ps
func drmaa_job_ps(id *C.char, state *C.int, diagnosis *C.char, size C.size_t) C.int {
	return give(state, diagnosis, size, inSession(func(s *drmaa.Session) (C.int, error) {
		state, err := s.State(C.GoString(id))
		return C.int(state), err
	}))
}

//export drmaa_synchronize
func drmaa_synchronize(ids **C.char, timeout C.long, dispose C.int, diagnosis *C.char, size C.size_t) C.int {
	return act(diagnosis, size, func(s *drmaa.Session) error { return s.Synchronize(vector(ids), int64(timeout), dispose != 0) })
}

//export drmaa_wait
func drmaa_wait(id, ended *C.char, length C.size_t, status *C.int, timeout C.long, usage *unsafe.Pointer, diagnosis *C.char, size C.size_t) C.int {
	return act(diagnosis, size, func(s *drmaa.Session) error {
		end, err := s.Wait(C.GoString(id), int64(timeout))
		if err != nil {
			return err
		}
		if put(ended, length, end.ID); status != nil {
			*status = C.int(end.Status)
		}
		if usage != nil {
			*usage = hold(&list{texts: end.Usage})
		}
		return nil
	})
}

func whether(answer *C.int, yes bool, diagnosis *C.char, size C.size_t) C.int {
	return give(answer, diagnosis, size, func() (C.int, error) { return map[bool]C.int{true: 1}[yes], nil })
}

//export drmaa_wifexited
func drmaa_wifexited(answer *C.int, status C.int, diagnosis *C.char, size C.size_t) C.int {
	return whether(answer, drmaa.Status(status).Exited(), diagnosis, size)
}

//export drmaa_wifsignaled
func drmaa_wifsignaled(answer *C.int, status C.int, diagnosis *C.char, size C.size_t) C.int {
	return whether(answer, drmaa.Status(status).Signalled(), diagnosis, size)
}

//export drmaa_wifaborted
func drmaa_wifaborted(answer *C.int, status C.int, diagnosis *C.char, size C.size_t) C.int {
	return whether(answer, drmaa.Status(status).Aborted(), diagnosis, size)
}

// drmaa_wcoredump says no, since Sheaf does not note that.
//
//export drmaa_wcoredump
func drmaa_wcoredump(answer *C.int, _ C.int, diagnosis *C.char, size C.size_t) C.int {
	return whether(answer, false, diagnosis, size)
}

// drmaa_wexitstatus gives what a shell would for a job that did not exit, since some callers do not ask first.
//
//export drmaa_wexitstatus
func drmaa_wexitstatus(code *C.int, status C.int, diagnosis *C.char, size C.size_t) C.int {
	return give(code, diagnosis, size, func() (C.int, error) {
		switch s := drmaa.Status(status); {
		case s.Exited():
			return C.int(s.Code()), nil
		case s.Signalled():
			return C.int(128 + s.Code()), nil
		}
		return 126, nil
	})
}

//export drmaa_wtermsig
func drmaa_wtermsig(name *C.char, length C.size_t, status C.int, diagnosis *C.char, size C.size_t) C.int {
	return tell(name, length, diagnosis, size, func() (string, error) {
		if s := drmaa.Status(status); s.Signalled() {
			return unix.SignalName(syscall.Signal(s.Code())), nil
		}
		return "", nil
	})
}
