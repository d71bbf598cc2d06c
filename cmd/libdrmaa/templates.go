//go:build unix

package main

// #include <stdlib.h>
import "C"

import (
	"strings"
	"sync"
	"unsafe"

	"sheaf/internal/drmaa"
)

// This file has what callers hold: templates and lists. C may not keep Go's pointers, so each is known
// by the address of a byte of C's.

var held sync.Map

func hold(value any) unsafe.Pointer {
	handle := C.malloc(1)
	held.Store(uintptr(handle), value)
	return handle
}

func find[T any](handle unsafe.Pointer) (*T, error) {
	value, _ := held.Load(uintptr(handle))
	if found, ok := value.(*T); ok {
		return found, nil
	}
	return nil, drmaa.Fail(drmaa.InvalidArgument, "a template or a list is NULL, or has been released")
}

func release(handle unsafe.Pointer) {
	if _, found := held.LoadAndDelete(uintptr(handle)); found {
		C.free(handle)
	}
}

//export drmaa_allocate_job_template
func drmaa_allocate_job_template(template *unsafe.Pointer, diagnosis *C.char, size C.size_t) C.int {
	return give(template, diagnosis, size, inSession(func(*drmaa.Session) (unsafe.Pointer, error) { return hold(&drmaa.Template{}), nil }))
}

//export drmaa_delete_job_template
func drmaa_delete_job_template(template unsafe.Pointer, diagnosis *C.char, size C.size_t) C.int {
	return answer(diagnosis, size, func() error {
		_, err := find[drmaa.Template](template)
		if err == nil {
			release(template)
		}
		return err
	})
}

func set(template unsafe.Pointer, name *C.char, isVector bool, values ...string) error {
	t, err := find[drmaa.Template](template)
	if err != nil {
		return err
	}
	return t.Set(C.GoString(name), isVector, values...)
}

func get(template unsafe.Pointer, name *C.char, isVector bool) ([]string, error) {
	t, err := find[drmaa.Template](template)
	if err != nil {
		return nil, err
	}
	return t.Get(C.GoString(name), isVector)
}

//export drmaa_set_attribute
func drmaa_set_attribute(template unsafe.Pointer, name, value, diagnosis *C.char, size C.size_t) C.int {
	return answer(diagnosis, size, func() error { return set(template, name, false, C.GoString(value)) })
}

//export drmaa_set_vector_attribute
func drmaa_set_vector_attribute(template unsafe.Pointer, name *C.char, values **C.char, diagnosis *C.char, size C.size_t) C.int {
	return answer(diagnosis, size, func() error { return set(template, name, true, vector(values)...) })
}

//export drmaa_get_attribute
func drmaa_get_attribute(template unsafe.Pointer, name, value *C.char, length C.size_t, diagnosis *C.char, size C.size_t) C.int {
	return tell(value, length, diagnosis, size, func() (string, error) {
		values, err := get(template, name, false)
		return strings.Join(values, ""), err
	})
}

//export drmaa_get_vector_attribute
func drmaa_get_vector_attribute(template unsafe.Pointer, name *C.char, values *unsafe.Pointer, diagnosis *C.char, size C.size_t) C.int {
	return give(values, diagnosis, size, func() (unsafe.Pointer, error) { return holdList(get(template, name, true)) })
}

//export drmaa_get_attribute_names
func drmaa_get_attribute_names(names *unsafe.Pointer, diagnosis *C.char, size C.size_t) C.int {
	return give(names, diagnosis, size, func() (unsafe.Pointer, error) { return holdList(drmaa.Names(false), nil) })
}

//export drmaa_get_vector_attribute_names
func drmaa_get_vector_attribute_names(names *unsafe.Pointer, diagnosis *C.char, size C.size_t) C.int {
	return give(names, diagnosis, size, func() (unsafe.Pointer, error) { return holdList(drmaa.Names(true), nil) })
}

// list is names, values or ids, which are all alike.
type list struct {
	texts []string
	next  int
}

func holdList(texts []string, err error) (unsafe.Pointer, error) {
	if err != nil {
		return nil, err
	}
	return hold(&list{texts: texts}), nil
}

func next(handle unsafe.Pointer, text *C.char, length C.size_t) C.int {
	return tell(text, length, nil, 0, func() (string, error) {
		l, err := find[list](handle)
		if err != nil {
			return "", err
		} else if l.next == len(l.texts) {
			return "", drmaa.Fail(drmaa.NoMoreElements, "the list has ended")
		}
		l.next++
		return l.texts[l.next-1], nil
	})
}

func count(handle unsafe.Pointer, n *C.int) C.int {
	return give(n, nil, 0, func() (C.int, error) {
		l, err := find[list](handle)
		if err != nil {
			return 0, err
		}
		return C.int(len(l.texts)), nil
	})
}

//export drmaa_get_next_attr_name
func drmaa_get_next_attr_name(l unsafe.Pointer, text *C.char, length C.size_t) C.int {
	return next(l, text, length)
}

//export drmaa_get_num_attr_names
func drmaa_get_num_attr_names(l unsafe.Pointer, n *C.int) C.int { return count(l, n) }

//export drmaa_release_attr_names
func drmaa_release_attr_names(l unsafe.Pointer) { release(l) }

//export drmaa_get_next_attr_value
func drmaa_get_next_attr_value(l unsafe.Pointer, text *C.char, length C.size_t) C.int {
	return next(l, text, length)
}

//export drmaa_get_num_attr_values
func drmaa_get_num_attr_values(l unsafe.Pointer, n *C.int) C.int { return count(l, n) }

//export drmaa_release_attr_values
func drmaa_release_attr_values(l unsafe.Pointer) { release(l) }

//export drmaa_get_next_job_id
func drmaa_get_next_job_id(l unsafe.Pointer, text *C.char, length C.size_t) C.int {
	return next(l, text, length)
}

//export drmaa_get_num_job_ids
func drmaa_get_num_job_ids(l unsafe.Pointer, n *C.int) C.int { return count(l, n) }

//export drmaa_release_job_ids
func drmaa_release_job_ids(l unsafe.Pointer) { release(l) }
