//go:build unix

// Libdrmaa is the C binding of DRMAA 1.0, which drmaa.h declares. Build it with
//
//	go build -buildmode=c-shared -o libdrmaa.so ./cmd/libdrmaa
//
// This file has the session, and what crosses between C and Go.
package main

/*
#include <stdlib.h>
extern char **environ;
static char **environment(void) { return environ; }
*/
import "C"

import (
	"os"
	"strings"
	"sync"
	"unsafe"

	"sheaf/internal/drmaa"
)

func main() {}

var process struct {
	sync.Mutex
	session *drmaa.Session
}

// loadedIn is the process whose threads the Go runtime has.
var loadedIn = os.Getpid()

// put copies as much of a text into a caller's buffer as fits.
func put(buffer *C.char, size C.size_t, text string) {
	if buffer != nil && size > 0 {
		to := unsafe.Slice((*byte)(unsafe.Pointer(buffer)), min(uint64(size), uint64(len(text)+1)))
		to[copy(to[:len(to)-1], text)] = 0
	}
}

// vector reads a list of strings that ends with NULL.
func vector(list **C.char) (texts []string) {
	for ; list != nil && *list != nil; list = (**C.char)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(*list))) {
		texts = append(texts, C.GoString(*list))
	}
	return texts
}

// environment is the process's as it is now. Go's own is a copy from when the library was loaded.
func environment() []string { return vector(C.environment()) }

// answer returns the code of what a function does, and tells the caller of an error. A bug must not end their program.
func answer(diagnosis *C.char, size C.size_t, do func() error) (code C.int) {
	var err error
	defer func() {
		if cause := recover(); cause != nil {
			err = drmaa.Fail(drmaa.Internal, "libdrmaa met a bug: %v", cause)
		}
		if code = C.int(drmaa.CodeOf(err)); err != nil {
			put(diagnosis, size, err.Error())
		}
	}()
	err = do()
	return 0
}

var errNull = drmaa.Fail(drmaa.InvalidArgument, "an argument is NULL")

// give is answer for a function that has one result.
func give[T any](to *T, diagnosis *C.char, size C.size_t, find func() (T, error)) C.int {
	return answer(diagnosis, size, func() error {
		if to == nil {
			return errNull
		}
		value, err := find()
		if err == nil {
			*to = value
		}
		return err
	})
}

// tell is answer for a function whose result is a text.
func tell(to *C.char, length C.size_t, diagnosis *C.char, size C.size_t, find func() (string, error)) C.int {
	return answer(diagnosis, size, func() error {
		if to == nil {
			return errNull
		}
		text, err := find()
		if err == nil {
			put(to, length, text)
		}
		return err
	})
}

var errForked = drmaa.Fail(drmaa.InitFailed, "this process was forked after libdrmaa had been loaded, and lacks its threads: load it after the fork")

func session() (*drmaa.Session, error) {
	if os.Getpid() != loadedIn {
		return nil, errForked
	}
	process.Lock()
	defer process.Unlock()
	if process.session == nil {
		return nil, drmaa.Fail(drmaa.NoActiveSession, "there is no session: call drmaa_init")
	}
	return process.session, nil
}

// inSession makes a function of the session one that looks for it first.
func inSession[T any](do func(*drmaa.Session) (T, error)) func() (T, error) {
	return func() (result T, err error) {
		s, err := session()
		if err != nil {
			return result, err
		}
		return do(s)
	}
}

//export drmaa_init
func drmaa_init(contact, diagnosis *C.char, size C.size_t) C.int {
	return answer(diagnosis, size, func() (err error) {
		if os.Getpid() != loadedIn {
			return errForked
		}
		process.Lock()
		defer process.Unlock()
		if process.session != nil {
			return drmaa.Fail(drmaa.AlreadyActiveSession, "this process has a session already")
		}
		for _, pair := range environment() {
			if home, found := strings.CutPrefix(pair, "SHEAF_HOME="); found && home != os.Getenv("SHEAF_HOME") {
				_ = os.Setenv("SHEAF_HOME", home) // it has just been read from there
			}
		}
		process.session, err = drmaa.Open(C.GoString(contact))
		return err
	})
}

//export drmaa_exit
func drmaa_exit(diagnosis *C.char, size C.size_t) C.int {
	return answer(diagnosis, size, func() error {
		s, err := session()
		if err == nil {
			process.Lock()
			defer process.Unlock()
			s.Close()
			process.session = nil
		}
		return err
	})
}

//export drmaa_version
func drmaa_version(major, minor *C.uint, diagnosis *C.char, size C.size_t) C.int {
	return give(major, diagnosis, size, func() (C.uint, error) {
		if minor == nil {
			return 0, errNull
		}
		*minor = 0
		return 1, nil
	})
}

//export drmaa_get_contact
func drmaa_get_contact(contact *C.char, length C.size_t, diagnosis *C.char, size C.size_t) C.int {
	return tell(contact, length, diagnosis, size, func() (string, error) {
		if s, _ := session(); s != nil {
			return s.Contact(), nil
		}
		return "", nil // which is the default
	})
}

//export drmaa_get_DRM_system
func drmaa_get_DRM_system(system *C.char, length C.size_t, diagnosis *C.char, size C.size_t) C.int {
	return tell(system, length, diagnosis, size, func() (string, error) { return drmaa.System, nil })
}

//export drmaa_get_DRMAA_implementation
func drmaa_get_DRMAA_implementation(name *C.char, length C.size_t, diagnosis *C.char, size C.size_t) C.int {
	return tell(name, length, diagnosis, size, func() (string, error) { return drmaa.Implementation, nil })
}

// meanings are kept for good, since callers do not free them.
var meanings sync.Map

//export drmaa_strerror
func drmaa_strerror(code C.int) *C.char {
	text := drmaa.Code(code).String()
	meaning, _ := meanings.LoadOrStore(text, sync.OnceValue(func() *C.char { return C.CString(text) }))
	return meaning.(func() *C.char)()
}
